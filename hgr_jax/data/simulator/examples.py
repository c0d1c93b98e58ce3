"""Synthetic recordings, clips and data sets."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from hgr_jax.data.simulator import idle, natural
from hgr_jax.data.simulator.gestures import GESTURES, LABELS
from hgr_jax.data.simulator.hand import POSE, joint_positions
from hgr_jax.data.simulator.motion import Move, after, duration, frame_at, play
from hgr_jax.data.simulator.sensor import observe, side_of
from hgr_jax.data.simulator.subjects import Sitting, Subject, random_sitting, random_subject
from hgr_jax.data.types import Clip, Dataset, Recording
from hgr_jax.errors import HgrError
from hgr_jax.events import Event
from hgr_jax.skeletons import Skeleton, get_skeleton

_GESTURES_PER_RECORDING = 8
_SHORTEST_GAP = 0.7
_LONGEST_CLIP_PADDING = 0.25
_MOST = 1_000_000  # Examples in a split.

_Example = TypeVar("_Example", Recording, Clip)


@dataclasses.dataclass(frozen=True)
class _Sensor:
    skeleton: Skeleton
    fps: float
    noise: float = 1.0

    def __post_init__(self) -> None:
        # Any slower, and the shortest swipe could fall between two frames.
        _check_range("fps", self.fps, 5, 1000)
        _check_range("noise", self.noise, 0, 10)

    def film(
        self, rng: np.random.Generator, sitting: Sitting, state: np.ndarray, moves: Sequence[Move], frames: range
    ) -> np.ndarray:
        states = play(state, moves, frames, self.fps) + idle.sway(rng, sitting, len(frames), self.fps)
        states[:, POSE] += sitting.subject.accent
        return observe(rng, joint_positions(sitting.subject.hand, states), self.skeleton, sitting, self.fps, self.noise)


def simulate_recording(
    seed: int,
    skeleton: str | Skeleton = "mediapipe",
    *,
    fps: float = 30.0,
    gestures: int = _GESTURES_PER_RECORDING,
    labels: Sequence[str] = LABELS,
    hand: str | None = None,
    noise: float = 1.0,
) -> Recording:
    """A synthetic stream of gestures amid idle movement.

    Args:
        seed: Decides the subject and all that they do.
        gestures: How many events there are.
        labels: The gestures to draw from. None comes up again before all have had a turn.
        hand: "left" or "right". By default the seed decides.
        noise: Multiplies the sensor's errors and its rate of lost frames. 0 gives a perfect sensor.
    """
    _check_range("gestures", gestures, 0, 10_000)
    _check_labels(labels)
    rng, subject = _start(seed, hand)
    sensor = _Sensor(get_skeleton(skeleton), fps, noise)
    frames, events = _stream(rng, subject, sensor, _deal(rng, labels, gestures))
    return Recording(f"simulated_{seed}", frames, events, f"subject_{seed}")


def simulate_clip(
    seed: int,
    label: str,
    skeleton: str | Skeleton = "mediapipe",
    *,
    fps: float = 30.0,
    hand: str | None = None,
    noise: float = 1.0,
) -> Clip:
    """One synthetic gesture, with up to a quarter of a second on either side. See `simulate_recording` for options."""
    _check_labels([label])
    rng, subject = _start(seed, hand)
    frames = _excerpt(rng, subject, _Sensor(get_skeleton(skeleton), fps, noise), label)
    return Clip(f"simulated_{seed}", frames, label, f"subject_{seed}")


def simulate_idle(
    seed: int,
    seconds: float,
    skeleton: str | Skeleton = "mediapipe",
    *,
    fps: float = 30.0,
    hand: str | None = None,
    noise: float = 1.0,
) -> np.ndarray:
    """Synthetic `[time, joint, xyz]` frames with no gesture in them. See `simulate_recording` for options."""
    sensor = _Sensor(get_skeleton(skeleton), fps, noise)
    _check_range("seconds", seconds, 1 / fps, 36_000)
    rng, subject = _start(seed, hand)
    sitting = random_sitting(rng, subject)
    state, moves = idle.opening(rng, sitting)
    moves += idle.idle_moves(rng, sitting, after(state, moves), seconds - duration(moves))
    return sensor.film(rng, sitting, state, moves, range(round(seconds * fps)))


def simulate_natural(
    seed: int,
    skeleton: str | Skeleton = "mediapipe",
    *,
    fps: float = 30.0,
    seconds: float = 30.0,
    labels: Sequence[str] = LABELS,
    others: float = 0.33,
    hand: str | None = None,
) -> Recording:
    """A stream as people really make them before a webcam, of at least `seconds`.

    Args:
        labels: The gestures to draw from, which may be none.
        others: The share of deliberate poses and movements that are no gesture.
    """
    _check_range("others", others, 0, 1)
    _check_range("seconds", seconds, 1, 3600)
    _check_labels(labels or LABELS)
    _check_seed(seed)
    sensor, rng = _Sensor(get_skeleton(skeleton), fps), np.random.default_rng([seed, 1])
    sitting = natural.random_person(rng, None if hand is None else side_of(hand))
    script = natural.write_script(rng, sitting, labels, seconds, others)
    return Recording(f"natural_{seed}", *natural.film(rng, sitting, script, sensor.skeleton, fps), f"person_{seed}")


def natural_recordings(
    skeleton: str | Skeleton = "mediapipe", *, train: int = 1500, test: int = 60, fps: float = 30.0, seed: int = 0
) -> Dataset:
    """Recordings of `simulate_natural`, each by another person."""
    _check_counts(seed, train, test)
    splits = (
        tuple(simulate_natural((2 * seed + split) * _MOST + number, skeleton, fps=fps) for number in range(count))
        for split, count in enumerate((train, test))
    )
    return Dataset("simulated_natural", get_skeleton(skeleton), fps, LABELS, next(splits), next(splits))


def simulated_recordings(
    skeleton: str | Skeleton = "mediapipe", *, train: int = 160, test: int = 30, fps: float = 30.0, seed: int = 0
) -> Dataset:
    """Synthetic recordings of eight gestures each. A subject makes three, and so performs every gesture twice."""
    sensor = _Sensor(get_skeleton(skeleton), fps)

    def make(rng: np.random.Generator, subject: Subject, labels: Sequence[str], name: str, who: str) -> Recording:
        return Recording(name, *_stream(rng, subject, sensor, labels), who)

    splits = _splits(make, seed, train, test, gestures=_GESTURES_PER_RECORDING)
    return Dataset("simulated", sensor.skeleton, fps, LABELS, *splits)


def simulated_clips(
    skeleton: str | Skeleton = "mediapipe", *, train: int = 600, test: int = 180, fps: float = 30.0, seed: int = 0
) -> Dataset:
    """Synthetic clips. A subject performs every gesture once."""
    sensor = _Sensor(get_skeleton(skeleton), fps)

    def make(rng: np.random.Generator, subject: Subject, labels: Sequence[str], name: str, who: str) -> Clip:
        return Clip(name, _excerpt(rng, subject, sensor, labels[0]), labels[0], who)

    splits = _splits(make, seed, train, test, gestures=1)
    return Dataset("simulated_clips", sensor.skeleton, fps, LABELS, *splits)


def _splits(
    make: Callable[[np.random.Generator, Subject, Sequence[str], str, str], _Example],
    seed: int,
    train: int,
    test: int,
    gestures: int,
) -> tuple[tuple[_Example, ...], tuple[_Example, ...]]:
    """Examples of that many gestures each. A subject makes as few as it takes to use all labels equally."""
    _check_counts(seed, train, test)
    per_subject = math.lcm(gestures, len(LABELS)) // gestures

    def split(key: int, name: str, count: int) -> tuple[_Example, ...]:
        examples = []
        for number, first in enumerate(range(0, count, per_subject)):
            # Each subject has a generator of their own, so the size of a split changes no example.
            rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(key, gestures, number)))
            subject, labels = random_subject(rng), _deal(rng, LABELS, per_subject * gestures)
            for turn in range(min(per_subject, count - first)):
                share = labels[turn * gestures : (turn + 1) * gestures]
                examples.append(make(rng, subject, share, f"{name}_{first + turn:04d}", f"{name}_subject_{number:03d}"))
        return tuple(examples)

    return split(0, "train", train), split(1, "test", test)


def _stream(
    rng: np.random.Generator, subject: Subject, sensor: _Sensor, labels: Sequence[str]
) -> tuple[np.ndarray, tuple[Event, ...]]:
    sitting = random_sitting(rng, subject)
    first_state, moves = idle.opening(rng, sitting)
    state, now, last_end = after(first_state, moves), duration(moves), 0.0
    events = []
    for label in labels:
        # A wait below zero leaves only the recovery and the preparation between two gestures.
        wait = idle.idle_moves(rng, sitting, state, rng.exponential(1.0) - 0.45)
        performance = GESTURES[label](rng, sitting, after(state, wait))
        start, end = performance.bounds
        gap = now + duration(wait) + start - last_end
        wait.append(Move(max(0.0, _SHORTEST_GAP + 1 / sensor.fps + rng.uniform(0, 0.3) - gap)))
        now += duration(wait)
        last_end = now + end
        events.append(Event(label, frame_at(now + start, sensor.fps), frame_at(last_end, sensor.fps)))
        moves += wait + performance.moves
        state, now = after(state, wait + performance.moves), now + duration(performance.moves)
    ending = rng.uniform(1, 2)
    moves += idle.idle_moves(rng, sitting, state, ending)
    return sensor.film(rng, sitting, first_state, moves, range(frame_at(now + ending, sensor.fps))), tuple(events)


def _excerpt(rng: np.random.Generator, subject: Subject, sensor: _Sensor, label: str) -> np.ndarray:
    sitting = random_sitting(rng, subject)
    state = idle.resting_state(rng, sitting)
    performance = GESTURES[label](rng, sitting, state)
    start, end = performance.bounds
    before, beyond = rng.uniform(0, _LONGEST_CLIP_PADDING, 2)
    frames = range(frame_at(start - before, sensor.fps), frame_at(end + beyond, sensor.fps))
    return sensor.film(rng, sitting, state, performance.moves, frames)


def _start(seed: int, hand: str | None) -> tuple[np.random.Generator, Subject]:
    _check_seed(seed)
    rng = np.random.default_rng(seed)
    return rng, random_subject(rng, None if hand is None else side_of(hand))


def _deal(rng: np.random.Generator, labels: Sequence[str], count: int) -> list[str]:
    """Labels from one shuffled deck after another, which keeps the classes balanced."""
    decks = math.ceil(count / len(labels))
    return [labels[place] for _ in range(decks) for place in rng.permutation(len(labels))][:count]


def _check_labels(labels: Sequence[str]) -> None:
    unknown = [label for label in labels if label not in GESTURES]
    if unknown or not labels:
        fault = f"has no gesture named {unknown[0]!r}" if unknown else "needs at least one label"
        raise HgrError(f"The simulator {fault}. Choose from: {', '.join(LABELS)}.")


def _check_counts(seed: int, train: int, test: int) -> None:
    _check_seed(seed)
    _check_range("train", train, 0, _MOST)
    _check_range("test", test, 0, _MOST)


def _check_seed(seed: int) -> None:
    _check_range("seed", seed, 0, math.inf)


def _check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise HgrError(f"The simulator cannot use {name}={value}. Choose a value from {low:g} to {high:g}.")
