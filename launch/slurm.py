"""Submits `hgr train` or `hgr sweep` to Slurm, as a job that saves before its time limit and queues itself again.

    python launch/slurm.py --nodes 2 --gpus-per-node 4 --time=4:00:00 -- train streaming --workdir runs/slurm

Options that are not listed here, such as --time and --partition, go to sbatch.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence

import common

# Only the warning leads to a requeue. A cancelled job is stopped too, and must stay cancelled.
_SCRIPT = """\
#!/bin/bash
warned=
trap 'warned=1; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
if [ -n "$SLURM_CPUS_PER_TASK" ]; then export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK; fi

step() {{
    # A task that has saved and exited must not take down one that is still saving.
    srun --kill-on-bad-exit=0 --wait=0 "$@" &
    wait $!
    status=$?
    if [ -n "$warned" ]; then  # The warning ended that wait, and srun goes on.
        wait $!
        status=$?
        if [ "$status" -gt 128 ] && [ "${{SLURM_RESTART_COUNT:-0}}" -lt {restarts} ]; then
            scontrol requeue "$SLURM_JOB_ID"
        fi
    fi
    if [ "$status" -ne 0 ]; then exit "$status"; fi
}}

{steps}
"""
_AS_SHARD = 'exec "$@" --shard="$SLURM_PROCID/$SLURM_NTASKS"'


def plan(command: list[str], nodes: int, gpus: int) -> tuple[int, list[list[str]]]:
    """The tasks on each node, and the arguments of each `srun` in turn."""
    if nodes == 1:
        return 1, [command]
    if command[1] == "sweep":
        return 1, [["bash", "-c", _AS_SHARD, "shard", *command], ["--nodes=1", "--ntasks=1", *command]]
    return max(gpus, 1), [[*command, "--distributed"]]  # Under Slurm, JAX gives each joined process one GPU.


def main(arguments: Sequence[str]) -> int:
    parser = common.make_parser(__doc__)
    parser.add_argument("-N", "--nodes", type=common.count, default=1, metavar="N", help="default: 1")
    parser.add_argument("--gpus-per-node", type=common.count_from_zero, default=0, metavar="N", help="default: 0")
    parser.add_argument(
        "--grace", type=common.count, default=180, metavar="SECONDS", help="to save in, before the limit (default: 180)"
    )
    parser.add_argument("--restarts", type=common.count_from_zero, default=20, metavar="N", help="at most; default: 20")
    common.add_program(parser)
    args = common.parse(parser, arguments, passes_on=True)
    tasks, steps = plan([args.hgr, *args.command], args.nodes, args.gpus_per_node)
    script = _SCRIPT.format(restarts=args.restarts, steps="\n".join(shlex.join(["step", *step]) for step in steps))
    sbatch = ["sbatch", "--job-name=hgr", f"--nodes={args.nodes}", f"--ntasks-per-node={tasks}"]
    sbatch += [f"--gpus-per-node={args.gpus_per_node}"] if args.gpus_per_node else []
    sbatch += ["--requeue", "--open-mode=append", f"--signal=B:USR1@{args.grace}", *args.passed]
    if args.dry_run:
        end = "END"
        while end in script.splitlines():
            end += "_"
        print(f"{shlex.join(sbatch)} <<'{end}'\n{script}{end}")
        return 0
    try:
        return subprocess.run(sbatch, input=os.fsencode(script), check=False).returncode
    except FileNotFoundError:
        common.say("There is no sbatch here. Run this on the cluster's login node.")
        return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
