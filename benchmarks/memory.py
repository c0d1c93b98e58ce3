"""Pushes a million synthetic frames through each detector, and counts compilations and resident memory. Linux only.

python benchmarks/memory.py
"""

import itertools
import resource
from pathlib import Path

import jax
from untrained import FRAMES, untrained_detector


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main():
    events = []
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))
    for name in ("streaming_shrec21", "two_model_shrec21"):
        detector = untrained_detector(name)
        stream, sizes = detector.stream(), []
        stream.push(FRAMES[0])
        before = sum("backend_compile" in event for event in events)
        events.clear()
        for count, frame in enumerate(itertools.islice(itertools.cycle(FRAMES), 1_000_000), 1):
            stream.push(frame)
            if count % 100_000 == 0:
                detector.detect(FRAMES[: count // 1000])  # A file of a new length.
                sizes.append(resident_megabytes())
        after = sum("backend_compile" in event for event in events)
        print(
            f"{name}: {before} compilations up to the first frame and {after} after it; "
            f"{sizes[0]:.1f} MB after 100,000 frames and {sizes[-1]:.1f} MB after a million",
            flush=True,
        )


if __name__ == "__main__":
    main()
