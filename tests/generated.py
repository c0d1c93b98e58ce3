"""Synthetic files in the official layouts of the benchmarks, with the official counts and short random movements.

    python tests/generated.py NAME FOLDER

Each writer returns the examples that its files stand for, by split. None of them asks a builder about the format.
"""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
import scipy.io
from PIL import Image

from hgr_jax.data.builders.fpha import Fpha
from hgr_jax.data.types import Clip, Picture, Recording
from hgr_jax.events import Event

SHREC22 = "ONE TWO THREE FOUR OK MENU LEFT RIGHT CIRCLE V CROSS GRAB PINCH DENY WAVE KNOB"
DHG = (
    "Grab,Tap,Expand,Pinch,Rotation CW,Rotation CCW,Swipe Right,Swipe Left,Swipe Up,Swipe Down,Swipe X,Swipe +,"
    "Swipe V,Shake"
)
LMDHG = (
    "POINTER ATTRAPER SECOUER_POING_LEVE ATTRAPER_MAIN_LEVEE SECOUER_BAS SECOUER C POINTER_MAIN_LEVEE ZOOM "
    "DEFILER_DOIGT LIGNE TRANCHER PIVOTER"
)
IPN = (
    "Point (one finger),Point (two fingers),Click (one finger),Click (two fingers),Throw Up,Throw Down,Throw Left,"
    "Throw Right,Open Twice,Double Click (one finger),Double Click (two fingers),Zoom In,Zoom Out,Grab"
)
SBU = "approaching,departing,kicking,pushing,shaking hands,hugging,exchanging,punching"
SBU_FOLDS = {
    "s01s02 s03s04 s05s02 s06s04": 55,
    "s02s03 s02s07 s03s05 s05s03": 52,
    "s01s03 s01s07 s07s01 s07s03": 56,
    "s02s01 s02s06 s03s02 s03s06": 54,
    "s04s02 s04s03 s04s06 s06s02 s06s03": 65,
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def movement(rng, length, joints, size=0.05):
    """A rigid cloud of joints that drifts. Its values are exact in float32 and short in text."""
    frames = rng.normal(4, 1, (joints, 3)) + rng.normal(0, 0.05, (length, 1, 3)).cumsum(0)
    return (np.round(frames * size * 1024) / 1024).astype(np.float32)


def table(frames, separator, *counters, end="\n"):
    rows = zip(*counters, frames.reshape(len(frames), -1).tolist(), strict=True)
    return "".join(separator.join(map(str, [*numbers, *values])) + end for *numbers, values in rows)


def shrec22(folder):
    rng, labels, splits = np.random.default_rng(0), itertools.cycle(SHREC22.split()), {"train": [], "test": []}
    for split, name, annotations in (
        ("train", "training_set", "training_set/annotations.txt"),
        ("test", "test_set", "test_annotations_fixed.txt"),
    ):
        lines = []
        for number in range(1, 145):
            frames = movement(rng, 50, 26)
            events = tuple(Event(next(labels), start, start + 7) for start in (3, 15, 27, 39))
            kept = np.arange(50) != (20 if number == 2 else -1)  # The frame column of recording 2 skips a number.
            seconds = rng.uniform(0.03, 0.07, 50).cumsum().round(4)
            text = table(frames[kept], ";", np.flatnonzero(kept), seconds[kept], end=";\n")
            write(folder / name / f"{number}.txt", text)
            frames[~kept] = np.nan
            lines.append(f"{number};{';'.join(f'{e.label};{e.start};{e.end}' for e in events)}{';' * (number % 2)}\r\n")
            splits[split].append(Recording(str(number), frames, events))
        write(folder / annotations, "".join(lines))
    return splits


def dhg(folder):
    rng, lines, clips = np.random.default_rng(0), [], []
    for g, f, s, e in itertools.product(range(1, 15), (1, 2), range(1, 21), range(1, 6)):
        name, frames, first = f"gesture_{g}/finger_{f}/subject_{s}/essai_{e}", movement(rng, 6, 22), e % 3
        write(folder / name / "skeleton_world.txt", table(frames, " "))
        lines.append(f"{g} {f} {s} {e} {first} {first + 3}\n")
        label = f"{DHG.split(',')[g - 1]} ({'one finger' if f == 1 else 'whole hand'})"
        clips.append(Clip(name, frames[first : first + 4], label, str(s)))
    write(folder / "informations_troncage_sequences.txt", "".join(lines))
    return {"train": clips}


def fpha(folder):
    rng, lines, splits = np.random.default_rng(0), [], {"train": [], "test": []}
    takes = itertools.product(range(1, 6), range(1, 7), enumerate(Fpha.LABELS))
    for split, header, count in (("train", "Training", 600), ("test", "Test", 575)):
        lines.append(f"{header} {count}\n")
        for take, subject, (index, action) in itertools.islice(takes, count):
            name, frames = f"Subject_{subject}/{action}/{take}", movement(rng, 6, 21, size=50)
            write(folder / "Hand_pose_annotation_v1" / name / "skeleton.txt", table(frames, " ", range(6), end=" \n"))
            lines.append(f"{name} {index}\n")
            splits[split].append(Clip(name, frames, action, str(subject)))
    write(folder / "Hand_pose_annotation_v1/Subject_2/close_milk/9/skeleton.txt", "")
    write(folder / "data_split_action_recognition.txt", "".join(lines))
    return splits


def cells(items):
    column = np.empty((len(items), 1), object)
    for row, item in enumerate(items):
        column[row, 0] = item
    return column


def write_lmdhg(path, frames, labels, spans):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = {"skeleton": cells(np.float64(frames)), "labels": cells(labels), "Anotations": np.uint16(spans)}
    scipy.io.savemat(path, content, do_compression=True)


def lmdhg_streams(folder):
    """The left hand is absent from the first half of each recording, and both are from its first frame."""
    rng, labels, splits = np.random.default_rng(0), itertools.cycle(LMDHG.split()), {"train": [], "test": []}
    for number, count in enumerate([12] * 30 + [11] * 5 + [13] * 14 + [12], 1):
        frames = movement(rng, 8 * count + 4, 46, size=50)
        frames[: len(frames) // 2, :23] = frames[0] = 0
        events = tuple(Event(next(labels), 8 * index + 3, 8 * index + 8) for index in range(count))
        rows = [row for e in events for row in (("REPOS", e.start - 2, e.start), (e.label, e.start + 1, e.end))]
        rows += [("CISEAUX", len(frames) - 3, len(frames) - 2), ("POINTER_PROLONGE", len(frames) - 1, len(frames))]
        write_lmdhg(folder / f"DataFile{number}.mat", frames, [row[0] for row in rows], [row[1:] for row in rows])
        splits["train" if number <= 35 else "test"].append(Recording(f"DataFile{number}", frames, events))
    return splits


def sbu(folder):
    rng, clips = np.random.default_rng(0), []
    for pairs, count in SBU_FOLDS.items():
        for take, label, pair in itertools.islice(itertools.product((1, 2), range(1, 9), pairs.split()), count):
            name, values = f"{pair}/{label:02}/{take:03}", movement(rng, 5, 30, size=0.125)
            write(folder / name / "skeleton_pos.txt", table(values, ",", range(55, 60), end="\r\n"))
            x, y, z = np.moveaxis(values, -1, 0)
            frames = np.stack([1280 - 2560 * x, 960 - 1920 * y, 10000 * z / 7.8125], -1)
            clips.append(Clip(name, frames, SBU.split(",")[label - 1], pair))
    return {"train": sorted(clips, key=lambda clip: clip.name)}


def cnr(folder):
    """Only two pictures, one of each size, with a half-transparent square on black."""
    pictures = []
    for label, scale in (("Catching-Hands-Up", 5), ("Zoom", 1)):
        drawn = np.zeros((216 * scale, 384 * scale, 4), np.uint8)
        drawn[..., 3] = 255
        drawn[10 * scale : 20 * scale, 30 * scale : 50 * scale] = (250, 100, 0, 102)
        name = f"{label}/20200218-131108.726975-{label}"
        (folder / label).mkdir(parents=True)
        Image.fromarray(drawn).save(folder / f"{name}.png")
        expected = np.zeros((216, 384, 3), np.uint8)
        expected[10:20, 30:50] = (100, 40, 0)
        pictures.append(Picture(name, expected, label))
    return {"train": pictures}


def ipn(folder):
    """The other hand comes first in frame 2, and alone in frame 3. Frame 4 has no hand."""
    rng, classes, splits = np.random.default_rng(0), itertools.cycle(range(1, 15)), {"train": [], "test": []}
    for number in range(200):
        subject, side = f"{('1CM1', '4CM11')[number // 100]}_{number // 4 % 25 + 1}", "RRL"[number // 4 % 3]
        video, (own, other) = f"{subject}_{side}_#{number + 1}", ("Right", "Left")[:: 1 if side == "R" else -1]
        landmarks = movement(rng, 8, 21, size=0.1)
        hands = [[{"handedness": own, "landmarks": dict(enumerate(frame))}] for frame in landmarks.tolist()]
        resting = {"handedness": other, "landmarks": dict(enumerate((1 - landmarks[0]).tolist()))}
        hands[1:4] = [resting, *hands[1]], [resting], []
        pictures = {f"{video}_{n:06}.jpg": {"pose_landmarks": {}, "hand_landmarks": h} for n, h in enumerate(hands, 1)}
        write(folder / "landmarks_gt" / f"{video}.json", json.dumps(pictures))
        first, second = next(classes), next(classes)
        write(folder / "temporal_annotations" / f"{video}.txt", f"{first}, 1, 2\n0, 3, 4\n{second}, 5, 8\n")
        frames = np.float32((landmarks * (640, 480, 640) + (0, 80, 0)) / 640)
        frames[2:4] = np.nan
        events = Event(IPN.split(",")[first - 1], 0, 2), Event(IPN.split(",")[second - 1], 4, 8)
        splits["train" if number < 148 else "test"].append(Recording(video, frames, events, subject))
    write(folder / "landmarks_mp_hands" / f"{video}.json", "{}")
    for split, recordings in splits.items():
        write(folder / "splits" / f"{split}_list.txt", "".join(f"{each.name}\n" for each in recordings))
    return splits


WRITERS = {writer.__name__: writer for writer in (shrec22, dhg, fpha, lmdhg_streams, sbu, cnr, ipn)}

if __name__ == "__main__":
    WRITERS[sys.argv[1]](Path(sys.argv[2]))
