"""The `live` extra's libraries, loaded so that they stay quiet and open nothing but local files."""

import contextlib
import importlib
import os
import platform
from collections.abc import Iterator
from types import ModuleType

from hgr_jax.errors import HgrError

# OpenCV reads these once. A playlist on disk could otherwise name an address.
_SETTINGS = {"OPENCV_FFMPEG_LOGLEVEL": "-8", "OPENCV_FFMPEG_CAPTURE_OPTIONS": "protocol_whitelist;file"}


def require(name: str) -> ModuleType:
    """Imports `cv2` or `mediapipe`."""
    os.environ.update(_SETTINGS)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name == "mediapipe" and (platform.system(), platform.machine()) == ("Linux", "aarch64"):
            raise HgrError(
                "On Linux aarch64 the `live` extra has no MediaPipe, because every release that fits sends usage "
                "metrics to Google. If you accept that, run: pip install mediapipe. `hgr export --format web` gives "
                "a page that sends none."
            ) from error
        raise HgrError(
            f"This needs the `live` extra, and {error.name} is missing. In the checkout, run: pip install -e '.[live]'"
        ) from error
    except (ImportError, OSError) as error:
        raise missing_library(error) from error


def missing_library(error: Exception) -> HgrError:
    return HgrError(
        f"A system library is missing ({error}). On Debian, run: apt install libegl1 libgles2 libgl1 libglib2.0-0"
    )


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Discards what native code writes to standard error. MediaPipe has no switch for its log."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as sink:  # noqa: PTH123
            os.dup2(sink.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
