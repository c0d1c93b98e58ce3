"""Times the detectors beside a PyTorch localizer, on synthetic `leap` hands at 50 fps. Needs `pip install torch`.

    python benchmarks/detectors.py [MODEL ...]

Saved `leap` models make the decoding realistic. Without any, the SHREC'21 configs run with random weights.
"""

import functools
import itertools
import resource
import sys
import time

import jax
import numpy as np
import torch
from peers.torch_localizer import TorchLocalizer
from timing import describe_machine, report, side_by_side

import hgr_jax as hgr
from hgr_jax.data.simulator import simulated_recordings
from hgr_jax.experiments.datasets import make_task
from hgr_jax.methods import get_method
from hgr_jax.training.steps import Steps, data_mesh

DATASET = simulated_recordings("leap", train=16, test=3, fps=50.0)
FRAMES = np.concatenate([recording.frames for recording in DATASET.train])
WINDOW = torch.tensor(np.nan_to_num(FRAMES[None, :40]))


def untrained(name, **overrides):
    config = hgr.load_config(name, overrides)
    method = get_method(config.method)(config, make_task(config, DATASET))
    return hgr.Detector(method, jax.jit(method.init)(jax.random.key(0)))


def time_push(name, detector):
    """Ours: tracking, features, networks and decoding. The peer: features and its network, on a ready window."""
    stream, frames, peer = detector.stream(), itertools.cycle(FRAMES), TorchLocalizer().eval()
    with torch.inference_mode():
        report(
            f"push, {name}", *side_by_side(lambda: stream.push(next(frames)), lambda: peer(WINDOW).item(), calls=3000)
        )


def time_training(width):
    """Ours: sampling, augmentation, features, gradient and Adam. The peer is handed its 128 windows."""
    detector = untrained("two_model_shrec21", localizer_width=width)
    phase, per_call = detector.method.phases()[0], 8
    steps = Steps(phase, detector.method.pack(DATASET.train), len(DATASET.train), jax.random.key(0), data_mesh())
    state, order = steps.init(detector.variables, steps.data), steps.order(steps.key, 0, steps.per_epoch)
    rates = np.full(steps.per_epoch, 1e-3, np.float32)
    peer, windows, targets = TorchLocalizer(), torch.randn(128, 40, 20, 3), torch.ones(128)
    optimizer = torch.optim.Adam(peer.parameters())

    def ours():
        nonlocal state
        state = jax.block_until_ready(
            steps.train(state, steps.data, steps.key, order, rates, int(state.step) + per_call)
        )

    def theirs():
        for _ in range(per_call):
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(peer(windows), targets).backward()
            optimizer.step()

    report(
        f"localizer training step, width {width}", *(each / per_call for each in side_by_side(ours, theirs, calls=10))
    )


def time_files(name, detector):
    def run(frames):
        return jax.lax.scan(functools.partial(detector.step, detector.variables), detector.init_state(), frames)[1]

    cases = {"whole file": (len(FRAMES), lambda: detector.detect(FRAMES))}
    if detector.config.method == "streaming":
        batch, batched = np.stack([FRAMES[100 * n : 100 * n + 1000] for n in range(64)]), jax.jit(jax.vmap(run))
        cases["whole file from 25 fps"] = len(FRAMES), lambda: detector.detect(FRAMES[::2], fps=25)
        cases["64 streams under vmap"] = 64_000, lambda: jax.block_until_ready(batched(batch))
    for case, (count, function) in cases.items():
        (seconds,) = side_by_side(function, calls=3, rounds=1)
        print(f"{case + ', ' + name:<44} {count / np.median(seconds):9,.0f} frames a second", flush=True)


def watch_memory(name, detector):
    """Pushes a million frames, and new file lengths between them, and counts compilations after the first frame."""

    def resident_megabytes():
        with open("/proc/self/statm") as file:  # noqa: PTH123
            return int(file.read().split()[1]) * resource.getpagesize() / 1e6

    stream, sizes, compiled = detector.stream(), [], []
    stream.push(FRAMES[0])
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: compiled.append("compile" in event))
    began = time.perf_counter()
    for count, frame in enumerate(itertools.islice(itertools.cycle(FRAMES), 1_000_000), 1):
        stream.push(frame)
        if count % 100_000 == 0:
            detector.detect(FRAMES[: count // 1000])
            sizes.append(resident_megabytes())
    print(
        f"a million pushes, {name}: {time.perf_counter() - began:.0f} s, {sum(compiled)} compilations, "
        f"{sizes[0]:.1f} MB resident after 100,000 and {sizes[-1]:.1f} MB at the end",
        flush=True,
    )


def main():
    print(f"{describe_machine()}; torch {torch.__version__}. Times are medians, in ms.")
    detectors = list(map(hgr.load, sys.argv[1:])) or [
        untrained(f"{name}_shrec21") for name in ("two_model", "streaming")
    ]
    for detector in detectors:
        time_push(detector.config.method, detector)
        time_files(detector.config.method, detector)
    time_push("two_model at the peer's width", untrained("two_model_shrec21", localizer_width=128))
    for width in (hgr.load_config("two_model_shrec21").localizer_width, 128):
        time_training(width)
    for detector in detectors:
        watch_memory(detector.config.method, detector)


if __name__ == "__main__":
    main()
