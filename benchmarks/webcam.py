"""Scores webcam detectors on real people.

python benchmarks/webcam.py nvgesture MODEL NVGESTURE/test
python benchmarks/webcam.py cues MODEL WEBCAM_STREAMS
python benchmarks/webcam.py people WORKDIR WEBCAM_STREAMS [KEY=VALUE ...]

`people` trains the recipe without each person of the streams in turn, and scores that person's cues.
"""

import argparse
import ast
import collections
from pathlib import Path

import numpy as np

import hgr_jax as hgr
from hgr_jax.data.webcam import read_cued_streams, webcam_recordings

UNTAUGHT = ("Three", "OK", "Push")
CUE_SECONDS = (-0.3, 2.7)  # The events that start in this time from a cue are its answer.


def nvgesture(detector, folder, early=False):
    """For each clip, its label and the labels of its events."""
    paths = [path for path in sorted(folder.glob("*/*.npy")) if path.parent.name in (*detector.labels, *UNTAUGHT)]
    return [(path.parent.name, [e.label for e in detector.detect(np.load(path), early=early)]) for path in paths]


def cues(detector, streams, early=False):
    """The same for each cue."""
    answers = []
    for stream in streams:
        events = detector.detect(stream.frames, times=stream.times, early=early)
        for label, seconds in stream.cues:
            own = [e.label for e in events if CUE_SECONDS[0] <= stream.times[e.start] - seconds < CUE_SECONDS[1]]
            answers.append((label, own))
    return answers


def report(title, answers, labels):
    """An answer is right if it is exactly its label, or nothing where the model lacks that label."""
    right = collections.defaultdict(list)
    for label, found in answers:
        for group in ("taught" if label in labels else "untaught", label):
            right[group].append(found == [label] * (label in labels))
    print(title)
    for group in sorted(right):
        print(f"  {group:<12} {sum(right[group]):4} of {len(right[group]):4}  {np.mean(right[group]):6.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("nvgesture", "cues", "people"))
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_args()
    overrides = {key: ast.literal_eval(value) for key, value in (pair.split("=") for pair in args.overrides)}

    def score(title, model, answer, data):
        detector = hgr.load(model)
        for early in (False, True):
            report(f"{title}, {'early' if early else 'final'} events", answer(detector, data, early), detector.labels)

    if args.what == "nvgesture":
        return score(args.data.name, args.model, nvgesture, args.data)
    streams = read_cued_streams(args.data)
    for person in sorted({stream.subject for stream in streams}):
        model = args.model
        if args.what == "people":
            others = webcam_recordings([stream for stream in streams if stream.subject != person])
            hgr.train(hgr.load_config("webcam", overrides), Path(args.model, person), dataset=others)
            model = Path(args.model, person, "model")
        score(f"Person {person}", model, cues, [stream for stream in streams if stream.subject == person])


if __name__ == "__main__":
    main()
