"""Exports a model: converts it, checks the result, and only then lets its files appear."""

import contextlib
import dataclasses
import importlib
import json
import logging
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from hgr_jax import storage
from hgr_jax.apps.sides import check_model
from hgr_jax.data.recordings import as_frames
from hgr_jax.errors import HgrError
from hgr_jax.export import conversions, graphs, probes, web_folder
from hgr_jax.export.check import ExportError, check_classifier, check_detector
from hgr_jax.inference.classifier import Classifier, check_clip
from hgr_jax.inference.detector import Detector
from hgr_jax.inference.saved import in_float32
from hgr_jax.methods.detection import Mode
from hgr_jax.ops.dispatch import host_device

FORMATS = ("onnx", "stablehlo", "web")

_log = logging.getLogger(__name__)

_DETECTOR: tuple[Callable, ...] = graphs.detector_graph, probes.probe_recordings, check_detector
_CLASSIFIER: tuple[Callable, ...] = graphs.classifier_graph, probes.probe_clips, check_classifier


def export_model(
    model: Detector | Classifier,
    path: str | Path,
    *,
    format: str | None = None,
    force: bool = False,
    check: Iterable[ArrayLike] = (),
    early: bool = False,
    landmarker: str | Path | None = None,
) -> float:
    """Writes a model as a file or a web folder, and returns the largest difference that its check found in it.

    Args:
        model: From `hgr.load`.
        format: `onnx`, `stablehlo` or `web`. By default the one that `path` ends in.
        force: Replace files that exist.
        check: Recordings or clips `[time, joint, xyz]` to check the export on, beside the synthetic ones.
        early: A detector's file gives early events in place of final ones.
        landmarker: For `web`, MediaPipe's `hand_landmarker.task`. By default it is downloaded once.
    """
    if not isinstance(model, Detector | Classifier):
        raise HgrError(f"Export takes a model, not {type(model).__name__}. Open it with `hgr.load` first.")
    if not model.skeleton.joints:
        raise HgrError("This model was trained on ready-made pictures and reads no joints, so it cannot be exported.")
    if isinstance(model, Detector):
        model.method.check_mode(Mode(early))
    elif early:
        raise HgrError("A classifier names whole clips, so it has no early events. Leave out --early.")
    if storage.is_remote(path):
        raise HgrError(f"{path} is in a bucket. Export to a local file, and copy that.")
    path = Path(path).expanduser()
    if path.is_dir() and format != "web":
        raise HgrError(f"{path} is a folder. Name a file with --output, or add --format web.")
    format = format or path.suffix.removeprefix(".").lower()
    if format not in FORMATS:
        raise HgrError(f"The format of {path} must be {', '.join(FORMATS[:-1])} or web. Choose one with --format.")
    if landmarker and format != "web":
        raise HgrError("Only a web export holds a landmarker. Leave out --landmarker, or add --format web.")
    own = [as_frames(frames, model.skeleton, f"check {index}") for index, frames in enumerate(check)]
    for index, frames in enumerate(own):
        check_clip(frames, f"check {index}")
    folder, name = (path, web_folder.MODEL) if format == "web" else (path.parent, path.name)
    page = format == "web" and _reads_a_camera(model)
    names = [name, *[f"{name}.json"] * (format != "stablehlo"), *(web_folder.names(page=page) * (format == "web"))]
    _refuse_to_replace(folder, names, force)
    backend = _backend("onnx" if format == "web" else format)
    landmarker = Path(landmarker).expanduser() if landmarker else None
    files = web_folder.contents(landmarker, page=page) if format == "web" else {}
    try:
        with _drafts(folder) as scratch:
            files[name], description, difference = _convert(model, backend, own, early=early)
            files[f"{name}.json"] = json.dumps(description).encode()
            for number, each in enumerate(names):
                (scratch / str(number)).write_bytes(files[each])
            _refuse_to_replace(folder, names, force)
            for number, each in enumerate(names):
                (folder / each).parent.mkdir(exist_ok=True)
                (scratch / str(number)).replace(folder / each)
    except OSError as error:
        raise HgrError(f"{path} could not be written ({error.strerror}). Choose another --output.") from error
    except ExportError as error:
        other = {"onnx": " Try --format stablehlo.", "stablehlo": " Try --format onnx."}.get(format, "")
        raise HgrError(f"{path} was not written: {error}.{other}") from error
    return difference


@contextlib.contextmanager
def _drafts(folder: Path) -> Iterator[Path]:
    """A scratch folder inside `folder`. If that had to be made, and stays empty, it goes again."""
    made = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".exporting-") as scratch:
            yield Path(scratch)
    finally:
        if made:
            with contextlib.suppress(OSError):
                folder.rmdir()


def _reads_a_camera(model: Detector | Classifier) -> bool:
    try:
        check_model(model, "The export gets the module but no page, since this model cannot read a camera's hand")
    except HgrError as error:
        _log.warning("%s", error)
        return False
    return True


def _refuse_to_replace(folder: Path, names: Iterable[str], force: bool) -> None:
    """Other files in the folder are left alone."""
    for path in (folder / name for name in names):
        if path.is_dir():
            raise HgrError(f"{path} is a folder. Choose another --output.")
        if (path.exists() or path.is_symlink()) and not (force or _is_description(path)):
            raise HgrError(f"{path} already exists. Choose another --output, or add --force to replace it.")


def _is_description(path: Path) -> bool:
    """One that an export left behind is replaced, so that deleting the ONNX file is enough to export again."""
    if path.suffix != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(rb'\{"format_version": \d+, "method": ', file.read(64)) is not None


def _backend(format: str) -> ModuleType:
    try:
        return importlib.import_module(f"hgr_jax.export.{format}_file")
    except ModuleNotFoundError as error:
        raise HgrError(
            f"This needs the `onnx` extra, and {error.name} is missing. In the checkout, run: pip install '.[onnx]'"
        ) from error


def _convert(
    model: Detector | Classifier, backend: ModuleType, own: list[np.ndarray], *, early: bool
) -> tuple[bytes, dict[str, Any], float]:
    method = in_float32(model.method)
    make, probe, check = _DETECTOR if isinstance(model, Detector) else _CLASSIFIER
    options = {"mode": Mode(early)} if early else {}
    if (cpu := host_device()).platform != "cpu":  # An accelerator rounds its products, so it is no reference.
        raise HgrError("An export is checked on the CPU, which JAX_PLATFORMS leaves out. Add `,cpu` to it.")
    with jax.default_device(cpu):
        variables = jax.device_put(jax.device_get(model.variables))
        examples = own + [as_frames(frames, model.skeleton) for frames in probe(method.task)]
        try:
            graph = make(method, variables, **options)
            graph = dataclasses.replace(graph, description=graph.description | conversions.describe(model))
            data = backend.serialize(graph)
            return data, graph.description, check(method, variables, backend.load(data), examples, **options)
        except ExportError:
            raise
        except Exception as error:  # JAX, jax2onnx and ONNX Runtime each have their own kinds.
            reason = str(error).strip().partition("\n")[0][:300].rstrip(".")
            raise ExportError(f"the model could not be converted ({type(error).__name__}: {reason})") from error
