"""The loops of `hgr record`: prompted takes from a camera, and skeleton files from a folder of videos."""

import collections
import logging
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from hgr_jax.apps.capture import Capture
from hgr_jax.apps.drawing import AMBER, GREEN, GREY, HEIGHT, RED, WHITE, Pen, draw_hand, scaled
from hgr_jax.apps.geometry import Sighting
from hgr_jax.apps.landmarks import NO_HAND, Landmarker
from hgr_jax.apps.screen import QUIT, Show
from hgr_jax.apps.sources import Shot, Source, open_source
from hgr_jax.apps.takes import Takes
from hgr_jax.data.benchmarks.sources import find_files
from hgr_jax.errors import HgrError
from hgr_jax.labels import BACKGROUND

_VIDEOS = r"(?is).+\.(mp4|m4v|mov|mkv|avi|webm|mpe?g|wmv|gif)"
_ONE_HAND = "Two hands moved, and one was kept. For both, record into a new folder with --two-handed."
_KEYS = "R redo    S skip this gesture    Space pause    Q quit"

_log = logging.getLogger(__name__)


class Prompter:
    """Asks for each gesture in turn until it has `count` takes. A take is saved the moment that it ends.

    Attributes:
        queue: The takes still to do, each as its label and its ordinal.
    """

    def __init__(self, takes: Takes, labels: Sequence[str], count: int, *, countdown: float, seconds: float) -> None:
        done = {label: takes.count(label) for label in labels}
        self.queue = collections.deque(
            (label, turn + 1) for turn in range(count) for label in labels if turn >= done[label]
        )
        self._takes, self._count, self._countdown, self._seconds = takes, count, countdown, seconds
        self._saved: list[tuple[tuple[str, int], Path]] = []
        self._capture: Capture | None = None
        self._go: float | None = None  # When the countdown ends.
        self._paused, self._notice = False, ""

    def push(self, shot: Shot, sightings: Sequence[Sighting]) -> None:
        if self._paused or not self.queue:
            return
        if self._go is None:
            self._go = shot.time + self._countdown
            _log.info("Get ready: %s.", self._title())
        if self._capture is None and shot.time >= self._go:
            self._capture = Capture(two_handed=self._takes.two_handed)
            _log.info("Go.")
        if self._capture:
            self._capture.push(shot, sightings)
            idle, late = self.queue[0][0] == BACKGROUND, shot.time - self._go >= self._seconds
            if late if idle else not self._capture.moving and (late or self._capture.has_moved):
                self._end(self._capture, idle)

    def press(self, key: str) -> None:
        if key == "r" and self._capture is None and self._saved:
            turn, path = self._saved.pop()
            path.unlink(missing_ok=True)
            self.queue.appendleft(turn)
            self._tell(f"Discarded the last take of {turn[0]}.")
        elif key == "s" and self.queue:
            self.queue = collections.deque(turn for turn in self.queue if turn[0] != self.queue[0][0])
        elif key == " ":
            self._paused = not self._paused
        if key in ("r", "s", " "):
            self._capture = self._go = None

    def draw(self, shot: Shot, sightings: Sequence[Sighting], pen: Pen) -> np.ndarray:
        picture = scaled(shot.picture)
        for frames in self._capture.trails() if self._capture else [[sighting.frame] for sighting in sightings]:
            draw_hand(picture, frames)
        if not self.queue or self._paused:
            pen.banner(picture, "Paused" if self.queue else "All done. Press Q.", 0, 32, GREEN)
        else:
            pen.banner(picture, self._title(), 0, 32, WHITE)
            left = self._countdown if self._go is None else self._go - shot.time
            cue = "Move idly, with no gesture" if self.queue[0][0] == BACKGROUND else "Go, then hold still"
            pen.banner(
                picture,
                cue if self._capture else f"Ready in {math.ceil(left)}",
                48,
                32,
                RED if self._capture else AMBER,
            )
        pen.banner(picture, self._notice if sightings else "No hand in view", HEIGHT - 54, 20, AMBER)
        pen.banner(picture, _KEYS, HEIGHT - 24, 16, GREY)
        return picture

    def _title(self) -> str:
        return f"{self.queue[0][0]} ({self.queue[0][1]} of {self._count})"

    def _end(self, capture: Capture, idle: bool) -> None:
        self._capture = self._go = None
        if not (moments := capture.idle() if idle else capture.gesture()):
            self._tell(f"No hand was seen, so that take is repeated. {NO_HAND}")
            return
        path = self._takes.save(self.queue[0][0], moments)
        self._saved.append((self.queue.popleft(), path))
        self._tell(f"Saved {path.relative_to(self._takes.root)}, {moments[-1].time - moments[0].time:.1f} s.")
        if capture.drops_a_hand and not idle:
            self._tell(_ONE_HAND, logging.WARNING)

    def _tell(self, notice: str, level: int = logging.INFO) -> None:
        self._notice = notice
        _log.log(level, "%s", notice)


def record(source: Source, landmarker: Landmarker, prompter: Prompter, pen: Pen, show: Show | None) -> None:
    """Runs until the user quits, or without a window until all takes are done. The last can thus be redone too."""
    for shot in source.shots:
        sightings = landmarker(shot)
        prompter.push(shot, sightings)
        key = show(prompter.draw(shot, sightings, pen)) if show else ""
        if key == QUIT or not (show or prompter.queue):
            return
        prompter.press(key)
    if prompter.queue:
        raise HgrError(f"{source.name} ended with takes still to do: {len(prompter.queue)}. Finished ones are kept.")


def convert(
    videos: Path,
    takes: Takes,
    landmarker: Callable[[], AbstractContextManager[Landmarker]],
    *,
    mirror: bool,
    rotate: int = 0,
) -> None:
    """Writes `<label>/<video>.npz` for each `<label>/<video>`. A video outside any label's folder is kept whole."""
    files = find_files(videos, _VIDEOS)
    if not files:
        raise HgrError(f"There is no video in {videos}. Name a folder with videos such as wave/1.mp4.")
    failures = 0
    for file in files:
        name = file.relative_to(videos)
        target = takes.root / f"{name}.npz"
        if target.exists():
            _log.info("%s exists, and is kept.", target)
            continue
        capture = Capture(two_handed=takes.two_handed)
        try:
            with open_source(str(file.absolute()), mirror=mirror, rotate=rotate) as source, landmarker() as find:
                for shot in source.shots:
                    capture.push(shot, find(shot))
            idle = BACKGROUND in (part.casefold() for part in name.parts)
            moments = capture.everything() if idle or len(name.parts) == 1 else capture.gesture()
            if not moments:
                raise HgrError(f"No hand was seen in {file}. {NO_HAND}")
        except HgrError as error:
            _log.warning("%s", error)
            failures += 1
            continue
        takes.save_as(target, moments)
        _log.info("Saved %s, %d frames.", target, len(moments))
        if capture.drops_a_hand and not idle:
            _log.warning("%s: %s", file, _ONE_HAND)
    if failures:
        raise HgrError(f"{failures} of {len(files)} videos could not be used. The others are in {takes.root}.")
