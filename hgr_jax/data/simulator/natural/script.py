"""What a hand does, in what order: it comes into view, performs or idles, and leaves."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from hgr_jax.data.simulator import idle, poses
from hgr_jax.data.simulator.gestures import GESTURES, Performance
from hgr_jax.data.simulator.hand import ANGLES, PITCH, POSE, POSITION, STATE_SIZE, YAW
from hgr_jax.data.simulator.motion import Move, after, change_of, duration, log_uniform
from hgr_jax.data.simulator.natural import distractions, holds, swipes
from hgr_jax.data.simulator.subjects import Sitting, sided

Act = Callable[[np.random.Generator, Sitting, np.ndarray], Performance]

_ACTS: dict[str, Act] = GESTURES | {
    **{label: functools.partial(holds.hold, label) for label in poses.HELD},
    "Swipe Left": functools.partial(swipes.swipe, 0, -1),
    "Swipe Right": functools.partial(swipes.swipe, 0, 1),
    "Swipe Up": functools.partial(swipes.swipe, 1, 1),
    "Swipe Down": functools.partial(swipes.swipe, 1, -1),
}
_OPPOSITES = {"Swipe Left": "Swipe Right", "Swipe Up": "Swipe Down"}
_OPPOSITES |= {other: one for one, other in _OPPOSITES.items()}
_UNLABELLED = (*[holds.other_sign] * 4, *[distractions.push] * 3, *[distractions.turn] * 2, distractions.wiggle)
_SWIPE_WEIGHT = 2.8  # Against any other gesture, since swipes differ most.
_REPEATED = 0.4
_WINDS_UP = 0.2
_LEAVES = 0.5  # After this share of the acts.
_REVERSAL_SECONDS = 0.95  # Sooner than this after a swipe, the opposite stroke is the way back.


@dataclasses.dataclass(eq=False)
class Script:
    """Moves from the state `first`.

    Attributes:
        events: The label, start and end of each gesture, in seconds.
        unseen: The start and end of each time that the hand is away, or not yet found again.
    """

    first: np.ndarray
    moves: list[Move] = dataclasses.field(default_factory=list)
    events: list[tuple[str, float, float]] = dataclasses.field(default_factory=list)
    unseen: list[tuple[float, float]] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        self.state, self.now = self.first, 0.0

    def add(self, moves: Sequence[Move]) -> None:
        self.moves += moves
        self.state, self.now = after(self.state, moves), self.now + duration(moves)

    def perform(self, label: str | None, performance: Performance) -> None:
        """Adds the core alone."""
        start, end = dataclasses.replace(performance, preparation=[]).bounds
        if label:
            self.events.append((label, self.now + start, self.now + end))
        self.add(performance.core)


def write_script(
    rng: np.random.Generator, sitting: Sitting, labels: Sequence[str], seconds: float, others: float
) -> Script:
    """At least that long, with gestures drawn from `labels`. The share `others` of the acts are no gesture."""
    script = Script(idle.resting_state(rng, sitting))
    odds = np.array([_SWIPE_WEIGHT if label.startswith("Swipe") else 1.0 for label in labels])
    away = rng.random() < _LEAVES
    while script.now < seconds:
        labelled = len(labels) and rng.random() > others
        label = labels[rng.choice(len(labels), p=odds / odds.sum())] if labelled else None
        act = _ACTS[label] if label else _UNLABELLED[rng.integers(len(_UNLABELLED))]
        if away:
            rest = idle.resting_state(rng, sitting)
            performance = act(rng, sitting, rest)
            _go_and_come(rng, sitting, script, rest, after(rest, performance.preparation))
        else:
            script.add(idle.idle_moves(rng, sitting, script.state, rng.exponential(0.8) - 0.4))
            performance = act(rng, sitting, script.state)
            script.add(performance.preparation)
        # A pose begins once it is formed. Before anything else the hand may wait, ready.
        held = performance.margin < 0
        waits = not held and rng.random() < (0.4 if away else 0.7)
        script.add([_pause(rng, 1.0 if away else 2.5)] * waits)
        if label in _OPPOSITES and rng.random() < _WINDS_UP:
            script.add([swipes.wind_up(rng, *performance.core)])
        script.perform(label, performance)
        while not held and rng.random() < _REPEATED * (1 if label else 0.7):
            if _OPPOSITES.get(label or "") in labels and rng.random() < 0.4:  # The way back, late and so a swipe.
                wait, back = performance.recovery
                label, performance = _OPPOSITES[label or ""], Performance([], [back], [wait, *performance.core])
                script.add([Move(_REVERSAL_SECONDS), _pause(rng, 1.2)])
            else:
                script.add([*performance.recovery, _pause(rng, 2.5)])
            script.perform(label, performance)
        away = rng.random() < _LEAVES + 0.2 * held
        if held:
            script.add([] if away and rng.random() < 0.7 else performance.recovery)
        elif rng.random() < 0.8:
            script.add(_flowing(rng, performance.recovery) if away else performance.recovery)
        else:
            script.add([_pause(rng, 0.5) if away else Move(_REVERSAL_SECONDS)])
    script.add(idle.idle_moves(rng, sitting, script.state, 1.0))
    return script


def _pause(rng: np.random.Generator, longest: float) -> Move:
    return Move(longest * rng.random() ** 1.7)


def _flowing(rng: np.random.Generator, moves: Sequence[Move]) -> list[Move]:
    """The same moves, with whatever follows beginning before they are done."""
    return [*moves[:-1], *(dataclasses.replace(move, blend=rng.uniform(0, 0.5)) for move in moves[-1:])]


def _go_and_come(
    rng: np.random.Generator, sitting: Sitting, script: Script, rest: np.ndarray, ready: np.ndarray
) -> None:
    """The hand leaves for a lap, a desk or a wheel, waits there, and comes back by way of `rest` to `ready`."""
    # In view all the way, a move between two hands that point at the camera would be a flick.
    hidden = rng.random() < 0.55 or max(ready[PITCH], script.state[PITCH]) > 60
    parked = _parked(rng, sitting, rest)
    stiff = hidden and rng.random() < 0.12  # Only its slowness tells this from a swipe.
    leave = parked - script.state
    moves = [idle.casual_move(rng, sitting, change_of(POSITION, leave[POSITION]))] if stiff else _reach(rng, leave)
    lost = script.now + rng.uniform(0.35, 1) * duration(moves)
    script.add(moves)
    if not hidden and rng.random() < 0.25:
        script.unseen.append((lost, lost + rng.uniform(0.05, 0.5)))
    if hidden:
        if rng.random() < 0.35:  # It may have taken its shape out of sight.
            parked[POSITION.stop :] += rng.uniform(0.6, 1) * (ready - parked)[POSITION.stop :]
        script.add([Move(0.45, parked - script.state)])
    else:
        script.add([Move(rng.uniform(0.3, 1.8), change_of(ANGLES, rng.normal(0, 5, 4)))])

    by = ready + change_of(POSITION, (rest - ready)[POSITION] * (rng.random() < 0.4))  # The rest is the wind-up.
    moves = _reach(rng, by - script.state)
    if hidden:
        script.unseen.append((lost, script.now + rng.uniform(0, 1.05) * duration(moves)))
    elif rng.random() < 0.3:
        script.unseen.append((script.now + rng.uniform(0, 0.15), script.now + rng.uniform(0.2, 0.9) * duration(moves)))
    if (ready - by).any():
        moves = [*_flowing(rng, moves), Move(rng.uniform(0.35, 0.7), ready - by)]
    script.add([*moves[:-1], dataclasses.replace(moves[-1], blend=rng.uniform(0, 0.45))])


def _reach(rng: np.random.Generator, change: np.ndarray) -> list[Move]:
    """A brisk change of place, on a bent path. The hand takes its new shape in the same time or sooner."""
    seconds, path = log_uniform(rng, 0.4, 1.0), change_of(POSITION, change[POSITION])
    bow = change_of(POSITION, rng.normal(0, 0.13 * np.linalg.norm(path), 3))
    shape = Move(seconds * rng.uniform(0.6, 1), change - path, blend=1.0)
    return [shape, Move(seconds, path, lambda progress: np.sin(np.pi * progress) * bow)]


def _parked(rng: np.random.Generator, sitting: Sitting, rest: np.ndarray) -> np.ndarray:
    """A hand at ease or loosely gripping, below or beside where it performs."""
    heading = rng.normal(-90, 28) if rng.random() < 0.5 else -90 + rng.choice([-1, 1]) * rng.normal(85, 15)
    way = np.array([np.cos(np.radians(heading)), np.sin(np.radians(heading)), rng.normal(0.1, 0.35)])
    state = np.empty(STATE_SIZE)
    state[POSITION] = rest[POSITION] + log_uniform(rng, 0.07, 0.4) * way
    state[ANGLES] = sided(sitting.subject, rng.normal([-20, -5, 68, -25], [28, 18, 20, 28]))
    state[YAW] += rng.uniform(0, 55) * way[0]  # A hand that reaches for something points at it.
    state[POSE] = poses.with_curls(poses.varied(rng, poses.RELAXED), rng.uniform([0, *[-0.1] * 4], 0.15))
    state[POSE] = poses.with_curls(state[POSE], np.array([0.3, 1, 1, 1, 1]) * rng.uniform(0.05, 0.8))
    return state
