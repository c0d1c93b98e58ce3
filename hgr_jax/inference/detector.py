"""Detectors: events from a whole recording or from one frame at a time."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from hgr_jax.data.clock import Clock, check_fps
from hgr_jax.data.recordings import as_frames, check_anatomy
from hgr_jax.errors import HgrError
from hgr_jax.events import Event, gap_frames
from hgr_jax.inference.adapter import Adapter
from hgr_jax.inference.model import Model, adapt_clips, label_matrix, stack_embeddings
from hgr_jax.inference.runner import BLOCK, Runner
from hgr_jax.methods.base import Variables
from hgr_jax.methods.detection import DetectorMethod, Mode, Output
from hgr_jax.metrics.curves import Candidate
from hgr_jax.skeletons import Skeleton, get_skeleton

_CHUNK = 16 * BLOCK  # Frames resampled at once: few enough that the clock still remembers the first of them.


class Detector(Model[DetectorMethod]):
    """A trained detector. `apply`, `init_state` and `step` are pure, for use under `jit`, `vmap`, `scan` and `grad`."""

    def __init__(self, method: DetectorMethod, variables: Variables) -> None:
        super().__init__(method, variables)
        self.fps, self.init_state, self.step = method.task.fps, method.init_state, method.step

    def apply(self, variables: Variables, frames: jax.Array) -> Any:
        """The networks' raw outputs for `[time, joint, xyz]`. The hand is followed through gaps as in a stream."""
        return self.method.apply_track(variables, self.method.follow(frames))

    def stream(
        self,
        *,
        fps: float | None = None,
        hand: str | None = None,
        skeleton: str | Skeleton | None = None,
        early: bool = False,
    ) -> "Stream":
        """Starts a stream. The first three options describe its frames where they differ from the training data's.

        With `early`, each gesture is reported as soon as it is recognised, and not again when it is over.
        """
        return Stream(self._compiled(Runner, Mode(early)), Adapter(self.method, skeleton, hand), self.fps, fps)

    def detect(
        self,
        frames: ArrayLike,
        *,
        times: ArrayLike | None = None,
        fps: float | None = None,
        hand: str | None = None,
        skeleton: str | Skeleton | None = None,
        early: bool = False,
    ) -> list[Event]:
        """The events of a recording `[time, joint, xyz]`: exactly those of pushing each frame and flushing."""
        stream = self.stream(fps=fps, hand=hand, skeleton=skeleton, early=early)
        return stream.extend(self._checked(frames, skeleton), times=times) + stream.flush()

    def candidates(
        self,
        frames: ArrayLike,
        *,
        fps: float | None = None,
        hand: str | None = None,
        skeleton: str | Skeleton | None = None,
        early: bool = False,
    ) -> list[Candidate]:
        """What `detect` would give at every threshold, from one pass."""
        runner = self._compiled(Runner, Mode(early, candidates=True))
        stream = _CandidateStream(runner, Adapter(self.method, skeleton, hand), self.fps, fps)
        stream.extend(self._checked(frames, skeleton))
        stream.flush()
        return stream.candidates

    @property
    def delay(self) -> float:
        """The seconds by which `probabilities` trails the hand."""
        return self.method.delay / self.fps

    def probabilities(
        self,
        frames: ArrayLike,
        *,
        times: ArrayLike | None = None,
        fps: float | None = None,
        hand: str | None = None,
        skeleton: str | Skeleton | None = None,
    ) -> np.ndarray:
        """`[frame, label + 1]`: the probability of each of `labels`, and last that of no gesture.

        A row is what a stream knows at that frame, which is about the moment `delay` seconds earlier. If there was no
        hand then, or has been none for longer than a gap, there is no gesture.
        """
        adapter = Adapter(self.method, skeleton, hand)
        frames = adapter(self._checked(frames, skeleton))
        ticks, numbers = self._at_own_rate(frames, times, fps)
        classes, _, _ = self._frame_outputs(ticks)
        labels = np.minimum(classes[:, :-1] @ label_matrix(adapter.answers, self.labels), 1)
        latest = np.searchsorted(numbers, np.arange(len(frames)), side="right") - 1
        return np.concatenate([labels, classes[:, -1:]], axis=1)[latest]

    def embed(
        self,
        clips: Iterable[ArrayLike],
        *,
        fps: float | None = None,
        hand: str | None = None,
        skeleton: str | Skeleton | None = None,
    ) -> np.ndarray:
        """`[clip, feature]`: the network's hidden values, averaged over the frames of each clip that show a hand."""
        rows = []
        for index, frames in enumerate(adapt_clips(clips, Adapter(self.method, skeleton, hand))):
            _, hidden, seen = self._frame_outputs(self._at_own_rate(frames, None, fps)[0])
            if not seen.any():
                raise HgrError(f"clip {index} has no frame with a whole hand. Leave it out or record it again.")
            rows.append(hidden[seen].mean(0))
        return stack_embeddings(rows)

    def _checked(self, frames: ArrayLike, skeleton: str | Skeleton | None) -> np.ndarray:
        """A whole recording shows whether its joints are in the skeleton's order. A single frame does not."""
        skeleton = get_skeleton(skeleton or self.skeleton)
        checked = as_frames(frames, skeleton)
        check_anatomy(checked, skeleton)
        return checked

    def _at_own_rate(self, frames: np.ndarray, times: ArrayLike | None, fps: float | None) -> tuple[np.ndarray, ...]:
        """The frames that a stream would step through, and at which of the user's frames each became known."""
        fps = self.fps if fps is None else check_fps(fps)
        if not len(frames) or (times is None and fps == self.fps):
            return frames, np.arange(len(frames))
        clock, seconds = Clock(self.fps), _seconds(times, range(len(frames)), fps)
        clock.check(seconds)
        return clock.resample(frames, seconds)

    def _frame_outputs(self, frames: np.ndarray) -> list[np.ndarray]:
        """Pads to a power of two, so that few lengths compile. No row depends on what follows it."""
        size = max(1 << (len(frames) - 1).bit_length(), BLOCK)
        outputs = self._compiled(_frame_outputs)(np.pad(frames, [(0, size - len(frames)), (0, 0), (0, 0)]))
        return [np.asarray(values)[: len(frames)] for values in outputs]


def _frame_outputs(method: DetectorMethod, variables: Variables) -> Callable[[np.ndarray], tuple[jax.Array, ...]]:
    """A function from frames to the classes' probabilities, the hidden values, and whether the hand was seen."""

    def run(frames: jax.Array) -> tuple[jax.Array, ...]:
        track, time = method.follow(frames), jnp.arange(len(frames))
        classes, hidden = map(jnp.float32, method.frame_outputs(variables, track))
        no_hand = track.absent | (time - method.delay < jax.lax.cummax(jnp.where(track.fresh, time, 0)))
        nothing = jax.nn.one_hot(method.background, method.background + 1, dtype=jnp.float32)
        return jnp.where(no_hand[:, None], nothing, classes), hidden, track.lost == 0

    return jax.jit(run)


def _seconds(times: ArrayLike | None, numbers: range, fps: float) -> np.ndarray:
    """The time of each of the frames with these numbers."""
    seconds = np.arange(numbers.start, numbers.stop) / fps if times is None else np.asarray(times, float)
    if seconds.shape != (len(numbers),):
        raise HgrError(f"There are {len(numbers)} frames, but the times have shape {seconds.shape}.")
    return seconds


class Stream:
    """One hand's frames as they come. Frames count from 0, in the user's own numbering.

    Attributes:
        current: The provisional label of the gesture under way, or None.
    """

    def __init__(self, runner: Runner, adapter: Adapter, model_fps: float, fps: float | None) -> None:
        self.current: str | None = None
        self._runner, self._adapter, self._model_fps = runner, adapter, model_fps
        self._fps = model_fps if fps is None else check_fps(fps)
        self._count = 0
        self._timed: bool | None = None
        self._restart()

    def _restart(self) -> None:
        self._state, self._origin = self._runner.start(), self._count
        self._clock: Clock | None = None

    def push(self, frame: ArrayLike | None, time: float | None = None) -> list[Event]:
        """Takes one frame `[joint, xyz]`, or None for a lost one, and returns the events that it decides.

        `time` is in seconds. Give it for every frame of a stream or for none.
        """
        frames: Any = np.full((1, self._adapter.skeleton.num_joints, 3), np.nan) if frame is None else [frame]
        return self.extend(frames, times=None if time is None else [time])

    def extend(self, frames: ArrayLike, *, times: ArrayLike | None = None) -> list[Event]:
        """Pushes several frames `[time, joint, xyz]` at once. Bad input leaves the stream as it was."""
        frames = self._adapter(frames)
        if not len(frames):
            return []
        timed = times is not None
        if self._timed not in (None, timed):
            raise HgrError("Give a time with every frame of a stream, or with none.")
        if timed or self._fps != self._model_fps:
            events = self._resample_and_step(frames, times)
        else:
            events = self._step(frames, range(self._count - self._origin, self._count - self._origin + len(frames)))
        self._count, self._timed = self._count + len(frames), timed
        return events

    def flush(self) -> list[Event]:
        """Ends a gesture that is still open, as if the hand had left. The stream may go on afterwards."""
        events = []
        if self._count > self._origin:
            lost = np.full((gap_frames(self._model_fps) + 1, *self._runner.frame_shape), np.nan, np.float32)
            events = self._step(lost, [self._count - self._origin - 1] * len(lost))
        self._restart()
        return events

    def _resample_and_step(self, frames: np.ndarray, times: ArrayLike | None) -> list[Event]:
        seconds = _seconds(times, range(self._count, self._count + len(frames)), self._fps)
        clock = self._clock or Clock(self._model_fps)
        clock.check(seconds)
        self._clock = clock
        chunks = (slice(start, start + _CHUNK) for start in range(0, len(frames), _CHUNK))
        return [event for chunk in chunks for event in self._step(*clock.resample(frames[chunk], seconds[chunk]))]

    def _step(self, frames: np.ndarray, numbers: "np.ndarray | range | list[int]") -> list[Event]:
        """Runs frames at the model's rate. `numbers` says at which of the user's frames each became known."""
        events = []
        for first in range(0, len(frames), BLOCK):
            self._state, rows = self._runner(self._state, frames[first : first + BLOCK])
            for index in (rows[:, 0] >= 0).nonzero()[0]:
                events.append(self._event(Output(*rows[index]), int(numbers[first + index])))
            current = rows[-1, -1]
            self.current = self._adapter.answers[current] if current >= 0 else None
        return events

    def _event(self, output: Output, decided: int) -> Event:
        start, end = int(output.start), int(output.end)
        if self._clock:
            start, end = self._clock.frame_number(start), self._clock.frame_number(end)
        start = min(start, decided)
        end = decided + 1 if self._runner.mode.early else max(min(end, decided + 1), start + 1)
        start, end, decided = (self._origin + number for number in (start, end, decided))
        return Event(self._adapter.answers[output.label], start, end, decided, float(output.score.view(np.float32)))


class _CandidateStream(Stream):
    """Keeps each event with the score of the one before it, if that was an early event of the same gesture."""

    def __init__(self, runner: Runner, adapter: Adapter, model_fps: float, fps: float | None) -> None:
        super().__init__(runner, adapter, model_fps, fps)
        self.candidates: list[Candidate] = []
        self._highest: dict[int, float] = {}  # By the gesture's start.

    def _event(self, output: Output, decided: int) -> Event:
        event = super()._event(output, decided)
        self.candidates.append(Candidate(event, self._highest.get(int(output.start), -1.0)))
        if self._runner.mode.early:
            self._highest = {int(output.start): event.score or 0.0}
        return event
