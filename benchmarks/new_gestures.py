"""Teaches a webcam detector one more gesture from three takes, through `hgr finetune`, and scores what follows.

python benchmarks/new_gestures.py WORKDIR WEBCAM_STREAMS NVGESTURE/test [--model MODEL] [--only NAME...]

A turn of the hand is learned from three of one person's takes in the streams, and looked for in that person's others.
An NVGesture class is learned from three well-tracked clips of the training part, and looked for in other people's.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from webcam import nvgesture

import hgr_jax as hgr
from hgr_jax.data.folders.rates import resample
from hgr_jax.data.webcam import read_cued_streams

TAKE_SECONDS = (-0.3, 2.2)  # From a cue.
CLASSES = ("OK", "Three", "Push", "Shake")


def cases(streams, clips):
    """For each name, its three takes and the others."""
    for person, label in (("a", "Turn Left"), ("b", "Turn Right")):
        takes = []
        for stream in (stream for stream in streams if stream.subject == person):
            for seconds in (seconds for own, seconds in stream.cues if own == label):
                inside = (stream.times > seconds + TAKE_SECONDS[0]) & (stream.times < seconds + TAKE_SECONDS[1])
                takes.append(resample(stream.frames[inside], stream.times[inside], 30.0)[0])
        yield label, *_three_apart(takes)
    for label in CLASSES:
        pool = [np.load(path) for path in sorted((clips.parent / "train" / label).glob("*.npy"))]
        takes, rest = _three_apart([each for each in pool if np.isfinite(each[20:60]).all()])
        takes = [
            take[22:60] for take in takes
        ]  # As `hgr record` would, this leaves out the way from the wheel and back.
        yield label, takes, rest if clips.name == "train" else [*map(np.load, sorted((clips / label).glob("*.npy")))]


def _three_apart(takes):
    chosen = np.linspace(0, len(takes), 7).astype(int)[1::2]
    return [takes[at] for at in chosen], [take for at, take in enumerate(takes) if at not in chosen]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("workdir", "streams", "clips"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", default="webcam")
    parser.add_argument("--only", nargs="+")
    args, overrides = parser.parse_known_args()
    source = hgr.load(args.model)

    def old_classes(detector):
        return np.mean([found == [own] for own, found in nvgesture(detector, args.clips) if own in source.labels])

    print(f"Old classes before: {old_classes(source):.1%}")
    for label, takes, others in cases(read_cued_streams(args.streams), args.clips):
        if args.only and label not in args.only:
            continue
        (folder := args.workdir / label / "takes" / label).mkdir(parents=True)
        for number, take in enumerate(takes):
            np.save(folder / str(number), take)
        run, began = args.workdir / label / "run", time.perf_counter()
        command = ["finetune", args.model, "--data", folder.parent, "--workdir", run, *overrides]
        subprocess.run([sys.executable, "-m", "hgr_jax", *command], check=True, capture_output=True)
        seconds, detector = time.perf_counter() - began, hgr.load(run / "model")
        found = [[event.label for event in detector.detect(take)] for take in others]
        print(
            f"{label:<11} {seconds:4.0f} s  found {sum(label in each for each in found)} of {len(found)}, "
            f"alone {sum(each == [label] for each in found)}; old classes {old_classes(detector):.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
