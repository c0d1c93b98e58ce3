"""Scores saved detectors under `strict` when their data set's recordings are changed as users' recordings are.

python benchmarks/robustness.py [--split validation] MODEL...
"""

import argparse
import collections
import dataclasses

import numpy as np

import hgr_jax as hgr
from hgr_jax.experiments.datasets import load_dataset, split_examples
from hgr_jax.labels import mirror_labels
from hgr_jax.metrics.events import score_events
from hgr_jax.metrics.labels import calibration_error
from hgr_jax.metrics.matching import match_strict

STATIC = {"ONE", "TWO", "THREE", "FOUR", "OK", "MENU", "Fist", "Point", "Victory", "Thumbs Up", "Shaka"}


def changed(recordings, frames, event=lambda event: event):
    return [hgr.Recording(each.name, frames(each.frames), tuple(map(event, each.events))) for each in recordings]


def lose_frames(frames, random):
    """Loses 5% of the frames, in runs of 1 to 5."""
    lost = np.zeros(len(frames), bool)
    while lost.mean() < 0.05:
        start = random.integers(len(frames))
        lost[start : start + random.integers(1, 6)] = True
    return np.where(lost[:, None, None], np.nan, frames)


def halved(event):
    return hgr.Event(event.label, (event.start + 1) // 2, (event.end + 1) // 2)


def joined(recordings):
    starts = np.cumsum([0] + [len(recording.frames) for recording in recordings]).tolist()
    events = [
        hgr.Event(event.label, start + event.start, start + event.end)
        for start, recording in zip(starts, recordings, strict=False)
        for event in recording.events
    ]
    return [hgr.Recording("all", np.concatenate([recording.frames for recording in recordings]), tuple(events))]


def resting_events(detector, recordings, random):
    """The events of ten minutes of rest with 1 mm of jitter, for each of ten hands taken from between gestures."""
    pauses = [recording.frames[recording.events[0].start // 2] for recording in recordings[:10]]
    shape = (round(600 * detector.fps), *pauses[0].shape)
    return [event for hand in pauses for event in detector.detect(hand + random.normal(0, 0.001, shape))]


def measure(detector, recordings):
    random = np.random.default_rng(0)
    images = zip(detector.labels, mirror_labels(detector.labels), strict=True)
    mirror = {label: detector.labels[image] for label, image in images}
    mirrored = changed(recordings, lambda x: x * (-1, 1, 1), lambda e: dataclasses.replace(e, label=mirror[e.label]))
    cases = {
        "as recorded": (recordings, {}),
        "moved by a metre": (changed(recordings, lambda x: x + 1), {}),
        "in millimetres": (changed(recordings, lambda x: x * 1000), {}),
        "5% of frames lost": (changed(recordings, lambda x: lose_frames(x, random)), {}),
        "half the frame rate": (changed(recordings, lambda x: x[::2], halved), {"fps": detector.fps / 2}),
        "1 mm of jitter": (changed(recordings, lambda x: x + random.normal(0, 0.001, x.shape)), {}),
        "mirrored, declared left": (mirrored, {"hand": "left"}),
        "joined into one stream": (joined(recordings), {}),
    }
    figures = {}
    for name, (examples, options) in cases.items():
        found = {each.name: detector.detect(each.frames, **options) for each in examples}
        figures[name] = score_events({each.name: each.events for each in examples}, found, "strict")["jaccard"]
    scored = []
    for recording in recordings:
        events = detector.detect(recording.frames)
        scored += [(event.score, event not in match_strict(recording.events, events).false_events) for event in events]
    figures["calibration error of the events"] = calibration_error(*zip(*scored, strict=True))
    resting = [event.label in STATIC for event in resting_events(detector, recordings, random)]
    return figures | {"dynamic events at rest": resting.count(False), "static events at rest": resting.count(True)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    table = collections.defaultdict(list)
    for detector in map(hgr.load, args.models):
        recordings = split_examples(detector.config, load_dataset(detector.config))[args.split]
        for name, value in measure(detector, recordings).items():
            table[name].append(value)
    for name, values in table.items():
        print(f"{name:<32} mean {np.mean(values):.4f}   " + "  ".join(f"{value:.4f}" for value in values))


if __name__ == "__main__":
    main()
