"""Pictures from a camera or a video file, each with its own number and time."""

import contextlib
import itertools
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hgr_jax.apps.native import quiet, require
from hgr_jax.data.clock import LOWEST_FPS
from hgr_jax.errors import HgrError

cv2 = require("cv2")

USUAL_FPS = 30.0
_CAMERAS = 100  # OpenCV reads a higher number as the choice of a driver.
_BUFFERED = 4  # Frames that a camera may have kept since it was opened.
_WIDEST = 1280  # Pixels. MediaPipe looks at 224 of them.
_WHOLE = 0.9  # A file's stated length is an estimate.


class Shot(NamedTuple):
    """One picture `[height, width, bgr]`.

    Attributes:
        number: Its frame number in the source, dropped frames included.
        time: Seconds on the source's clock.
        arrived: `time.perf_counter()` when it was read.
    """

    picture: np.ndarray
    number: int
    time: float
    arrived: float


class Source(NamedTuple):
    """An open camera or video. `fps` is the rate that it states; only each shot's time is to be trusted."""

    name: str
    fps: float
    is_camera: bool
    mirrored: bool
    shots: Iterator[Shot]


@contextlib.contextmanager
def open_source(name: str, *, mirror: bool = False, rotate: int = 0, paced: bool = False) -> Iterator[Source]:
    """Opens a camera by its number, or a video file. A `paced` video behaves like a camera: it plays in real time.

    Each picture is turned clockwise by `rotate` degrees, and then mirrored.
    """
    is_camera = name.isascii() and name.isdigit()
    capture = _open_camera(int(name)) if is_camera else _open_video(Path(name))
    try:
        stated = capture.get(cv2.CAP_PROP_FPS)
        fps = stated if 0 < stated <= 1000 else USUAL_FPS
        if fps < LOWEST_FPS and not is_camera:
            raise HgrError(f"{name} has {fps:g} frames a second. Film at {LOWEST_FPS:g} or more, and best at 30.")
        shots = _film(capture, name) if is_camera else _play(capture, name, fps)
        if is_camera or paced:
            shots = newest(shots if is_camera else _in_real_time(shots))
        with contextlib.closing(shots):
            prepared = (_prepared(shot, mirror, rotate) for shot in shots)
            yield Source(f"camera {name}" if is_camera else name, fps, is_camera, mirror, prepared)
    finally:
        capture.release()


def newest(shots: Iterable[Shot]) -> Generator[Shot, None, None]:
    """Reads on another thread, and yields only the latest shot. A slow consumer thus misses some, and never lags."""
    changed, closed = threading.Condition(), threading.Event()
    waiting: list[Shot] = []
    ending: list[Exception | None] = []

    def read() -> None:
        failure = None
        try:
            for shot in itertools.takewhile(lambda _: not closed.is_set(), shots):
                with changed:
                    waiting[:] = [shot]
                    changed.notify()
        except Exception as error:
            failure = error
        with changed:
            ending.append(failure)
            changed.notify()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: waiting or ending)
                if not waiting:
                    break
                shot = waiting.pop()
            yield shot
    finally:
        closed.set()
        reader.join()
    if ending[0]:
        raise ending[0]


def _open_camera(number: int) -> Any:
    with quiet():
        capture = cv2.VideoCapture(number) if number < _CAMERAS else None
    if capture is None or not capture.isOpened():
        raise HgrError(
            f"Camera {number} cannot be opened. Check that it is connected, allowed and not in use, "
            "or give --source another number or a video file."
        )
    capture.set(cv2.CAP_PROP_FPS, USUAL_FPS)
    return capture


def _open_video(path: Path) -> Any:
    if not path.is_file():
        raise HgrError(f"{path} is not a file. Give --source a video on this machine, or a camera's number.")
    with quiet():
        capture = cv2.VideoCapture(bytes(path.absolute()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise _unreadable(str(path))
    return capture


def _unreadable(name: str) -> HgrError:
    return HgrError(f"{name} is damaged, cut off or not a video. Copy it again, or convert it to MP4.")


def _film(capture: Any, name: str) -> Generator[Shot, None, None]:
    for _ in range(_BUFFERED):
        capture.grab()
    began = time.perf_counter()
    for number in itertools.count():
        read, picture = capture.read()
        if not read:
            raise HgrError(
                f"Camera {name} gave no picture at frame {number}. Check its cable, and that it is not in use."
            )
        now = time.perf_counter()
        yield Shot(picture, number, now - began, now)


def _play(capture: Any, name: str, fps: float) -> Generator[Shot, None, None]:
    expected, count, seconds = capture.get(cv2.CAP_PROP_FRAME_COUNT), 0, -1 / fps
    while (picture := capture.read()[1]) is not None:
        stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000  # A phone's frames are unevenly spaced.
        seconds = stamp if stamp > seconds else seconds + 1 / fps
        yield Shot(picture, count, seconds, time.perf_counter())
        count += 1
    if not count:
        raise _unreadable(name)
    if max(count, seconds * fps) < _WHOLE * expected - 2:
        raise HgrError(f"{name} breaks off at frame {count} of {expected:.0f}. Copy it again.")


def _in_real_time(shots: Iterable[Shot]) -> Iterator[Shot]:
    began = time.perf_counter()
    for shot in shots:
        time.sleep(max(began + shot.time - time.perf_counter(), 0))
        yield shot._replace(arrived=time.perf_counter())


def _prepared(shot: Shot, mirror: bool, rotate: int) -> Shot:
    picture = shot.picture
    if (scale := _WIDEST / max(picture.shape)) < 1:
        picture = cv2.resize(picture, None, fx=scale, fy=scale)
    picture = np.ascontiguousarray(np.rot90(picture, -rotate // 90))
    return shot._replace(picture=cv2.flip(picture, 1) if mirror else picture)
