"""The file of MediaPipe's hand landmarker, which is downloaded once. Importing this needs no extra."""

import logging
import tempfile
import zipfile
from pathlib import Path

from hgr_jax.data.benchmarks.sources import download
from hgr_jax.data.files import MIB, check_file
from hgr_jax.errors import HgrError
from hgr_jax.storage import cache_folder

URL = "https://storage.googleapis.com/mediapipe-models/hand_landmarker/hand_landmarker/float16/1/hand_landmarker.task"
_NETWORKS = {"hand_detector.tflite", "hand_landmarks_detector.tflite"}

_log = logging.getLogger(__name__)


def landmarker_file(path: Path | None) -> Path:
    """The user's file, or else the cached one, which is downloaded the first time."""
    if path is None:
        path = cache_folder() / "hand_landmarker.task"
        if not path.exists():
            _fetch(path)
    check_file(path, 256 * MIB)
    if not _is_landmarker(path):
        raise not_a_landmarker(path)
    return path


def _fetch(path: Path) -> None:
    _log.info("Downloading MediaPipe's hand landmarker (8 MB), once, from %s to %s.", URL, path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            download(URL, part := Path(folder, path.name))
            if not _is_landmarker(part):
                raise OSError("the reply is not a landmarker")
            part.replace(path)
    except OSError as error:
        raise HgrError(
            f"{URL} could not be downloaded ({error}). Fetch it another way, and name it with --landmarker."
        ) from error


def _is_landmarker(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as bundle:
            return set(bundle.namelist()) >= _NETWORKS and bundle.testzip() is None
    except (zipfile.BadZipFile, RuntimeError):
        return False


def not_a_landmarker(path: Path) -> HgrError:
    return HgrError(f"{path} is damaged or not a hand landmarker. Replace it with {URL}.")
