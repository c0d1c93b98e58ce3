"""Runs `hgr train` or `hgr sweep` on this machine, in one process or several.

    python launch/local.py --processes 2 -- train streaming --workdir runs/two

The processes of a run are joined over loopback. Those of a sweep each take a share of its runs.
"""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence

import common

GRACE = 60.0
"""The seconds that a process has to save and exit, once it has been told to stop."""

Command = tuple[dict[str, str], list[str]]
"""Additions to the environment, and the arguments."""


def plan(command: list[str], processes: int, port: int, gpus: Sequence[str]) -> list[list[Command]]:
    """The stages, each of commands that run at once. Process I gets the Ith of `gpus`, where there are GPUs."""
    if processes == 1:
        return [[({}, command)]]
    if command[1] == "sweep":
        shards = [
            ({"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]}, [*command, f"--shard={index}/{processes}"])
            for index in range(processes)
        ]
        return [shards, [({}, command)]]
    joined = [*command, f"--coordinator=127.0.0.1:{port}", f"--processes={processes}"]
    return [[({"JAX_LOCAL_DEVICE_IDS": str(n)}, [*joined, f"--process-id={n}"]) for n in range(processes)]]


def run_together(commands: Sequence[Command], signals: list[int]) -> int:
    """Returns the status of the first to fail. A failure or a signal tells all the others to stop."""
    children: list[subprocess.Popen] = []
    try:
        for variables, command in commands:
            # In a session of its own a child misses the terminal's Ctrl-C, and so gets to save.
            children.append(subprocess.Popen(command, env=os.environ | variables, start_new_session=True))
        while not signals:
            statuses = [child.poll() for child in children]
            if failed := next(filter(None, statuses), None):
                return failed if failed > 0 else 128 - failed
            if None not in statuses:
                return 0
            time.sleep(0.05)
        return 128 + signals[0]
    finally:
        for child in children:
            child.terminate()
        deadline = time.monotonic() + GRACE
        for child in children:
            try:
                child.wait(deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                if sys.platform != "win32":  # There, `terminate` has already killed it.
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def main(arguments: Sequence[str]) -> int:
    parser = common.make_parser(__doc__)
    parser.add_argument("--processes", type=common.count, default=1, metavar="N", help="default: 1")
    common.add_program(parser)
    args = common.parse(parser, arguments, passes_on=False)
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(args.processes)))).split(",")
    stages = plan([args.hgr, *args.command], args.processes, _free_port(), gpus)
    if args.dry_run:
        for stage in stages:
            lines = [shlex.join(["env", *map("=".join, added.items()), *command]) for added, command in stage]
            print(" &\n".join([*lines, "wait"]) if len(lines) > 1 else shlex.join(stage[0][1]))
        return 0
    signals: list[int] = []
    common.on_stop(lambda number, _: signals.append(number))
    try:
        for stage in stages:
            if status := run_together(stage, signals):
                return status
    except OSError as error:
        common.say(f"{args.hgr} could not be started ({error.strerror}). Name the program with --hgr.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
