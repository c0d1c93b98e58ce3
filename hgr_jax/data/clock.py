"""From a user's frame rate, or their timestamps, to the rate that a model was trained at."""

import math

import numpy as np

from hgr_jax.errors import HgrError
from hgr_jax.events import GAP_SECONDS
from hgr_jax.skeletons import is_tracked

LOWEST_FPS = 4.0  # Any slower, and the time between two frames would be a gap that ends a gesture.
_REMEMBERED_SECONDS = 3600  # A gesture that lasts longer is reported from this far back.
_TRIAL_FRAMES = 16  # Times in another unit than seconds show within this many frames.
_SLACK = 1e-4  # Of a frame. A tick this close after a frame falls on it.


def check_fps(fps: float) -> float:
    if not LOWEST_FPS <= fps <= 10_000:
        raise HgrError(f"The frame rate must lie between {LOWEST_FPS:g} and 10000 frames a second, not {fps}.")
    return fps


class Clock:
    """Resamples a stream to `fps`, from past frames only. Its results do not depend on how the stream is cut up.

    Its own frames are *ticks*. Each is interpolated as soon as the user's frame after it has come.
    """

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._ticks = self._frames = 0
        self._last: tuple[np.ndarray, float, float] | None = None  # The last frame, its time and its place in ticks.
        self._first_pauses: list[float] = []
        self._numbers = np.zeros(math.ceil(_REMEMBERED_SECONDS * fps), np.int32)

    def check(self, times: np.ndarray) -> None:
        """Refuses times that cannot be the seconds of the next frames."""
        pauses = np.diff(times, prepend=self._last[1] if self._last else times[0])
        if not (forward := np.isfinite(pauses) & (pauses >= 0)).all():
            at = int(forward.argmin())
            raise HgrError(
                f"The time of frame {self._frames + at} is {times[at]}. Times are seconds and never go back."
            )
        first = [*self._first_pauses, *pauses[: _TRIAL_FRAMES - len(self._first_pauses)]]
        if len(first) == _TRIAL_FRAMES and not any(0 < pause <= 1 / LOWEST_FPS for pause in first):
            raise HgrError(
                f"The first frames are {np.median(first):g} s apart, so no hand can be followed. Give seconds."
            )
        self._first_pauses = first

    def resample(self, frames: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the ticks that these frames complete, and for each the number of the frame that completed it."""
        frame, time, place = self._last or (frames[0], times[0], 0.0)
        pauses = np.diff(times, prepend=time)
        # However long a pause is, a few lost ticks stand for it.
        places = np.append(place, np.minimum(pauses * self._fps, 2 * GAP_SECONDS * self._fps + 2)).cumsum()
        ticks = np.arange(self._ticks, math.floor(places[-1] + _SLACK) + 1)
        after = np.searchsorted(places[1:] + _SLACK, ticks)
        early = places[after + 1] - ticks
        share = np.where(early > _SLACK, early / np.maximum(pauses[after] * self._fps, _SLACK), 0.0)
        known = np.concatenate([frame[None], frames])
        with np.errstate(invalid="ignore", over="ignore"):
            # A marker must not be mixed with a hand. Two values rule one out quickly, as a push needs.
            if (doubtful := known[:, 0, 0] == known[:, -1, 0]).any():
                known[doubtful & ~is_tracked(known)] = np.nan
            late, before = known[after + 1], known[after]
            step = np.where(np.isfinite(before), before - late, 0.0)
            if not known.all():  # A hand of two that is out of view is zeros, and does not fly in from the origin.
                step *= before.any(-1, keepdims=True) & late.any(-1, keepdims=True)
            resampled = late + share.astype(np.float32)[:, None, None] * step
        resampled[(pauses[after] > GAP_SECONDS) & (early > _SLACK)] = np.nan
        numbers = self._frames + after
        self._numbers[ticks % len(self._numbers)] = numbers
        self._ticks, self._frames = self._ticks + len(ticks), self._frames + len(frames)
        self._last = frames[-1].copy(), times[-1], places[-1]
        return resampled, numbers

    def frame_number(self, tick: int) -> int:
        """The user's first frame at or after a tick."""
        if tick >= self._ticks:
            return self._frames
        return int(self._numbers[max(tick, self._ticks - len(self._numbers)) % len(self._numbers)])
