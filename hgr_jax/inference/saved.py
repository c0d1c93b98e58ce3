"""The saved model: a folder with `model.json` and Orbax weights. It holds no code, and imports none unasked."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from hgr_jax import parts, pretrained, storage, trees
from hgr_jax.config import BEFORE_FORMAT_3, base_config, complete, flatten, from_flat, override, recipe_names, to_json
from hgr_jax.data.files import write_whole
from hgr_jax.data.task import Task
from hgr_jax.errors import HgrError
from hgr_jax.inference.classifier import Classifier
from hgr_jax.inference.detector import Detector
from hgr_jax.inference.older import with_hand, with_travel
from hgr_jax.methods import class_name, get_method
from hgr_jax.methods.base import Method, Variables
from hgr_jax.methods.classification import ClassifierMethod
from hgr_jax.methods.detection import DetectorMethod

FORMAT_VERSION = 3
"""Versions 1 and 2 lack the class, the digests, and some keys whose defaults are what they meant."""

_ADJUSTABLE = ("hand", "mirrors", "dtype")  # In every model.


class Stored(NamedTuple):
    """A model's folder as plain data. `values` is its config by dotted key, and `digests` is empty before format 3."""

    folder: Path
    values: dict[str, Any]
    task: Task
    class_name: str | None
    digests: dict[str, Any]


def bind(method: Method, variables: Variables) -> Detector | Classifier:
    """The object that runs a method with these variables."""
    if isinstance(method, DetectorMethod):
        return Detector(method, variables)
    if isinstance(method, ClassifierMethod):
        return Classifier(method, variables)
    raise HgrError(f"{type(method).__name__} must derive from DetectorMethod or ClassifierMethod.")


def in_float32(method: Method) -> Method:
    """The method as a loaded model has it, so that every machine, and every export, agrees."""
    if method.config.get("dtype", "float32") == "float32":
        return method
    return type(method)(override(method.config, {"dtype": "float32"}), method.task)


def save(model: Detector | Classifier, folder: str | Path) -> None:
    """Writes a model to a new folder. Its `model.json` comes last, so a folder that has one is whole."""
    path, method, variables = storage.locate(folder), model.method, trees.to_host(model.variables)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise HgrError(f"{folder} already exists. Choose another place for the model.")
    # A model is passed on, and its author's paths are their own.
    values = to_json(method.config) | {"data": "", "skeleton": method.config.skeleton and method.task.skeleton.name}
    values |= {key: Path(values[key]).name for key in method.pretrained_sources() if Path(values[key]).is_absolute()}
    values = json.loads(json.dumps(values, default=parts.name_of))
    free = _adjustable(method)
    description = {
        "format_version": FORMAT_VERSION,
        "class": class_name(type(method)),
        "digests": {
            "weights": trees.named_digest(trees.named(variables)),
            "config": _digest(method.task, values, free),
            "free": free,
        },
        "config": unflatten_dict(values, sep="."),
        "task": method.task.to_json(),
    }
    with storage.reaching(path):
        path.mkdir(parents=True, exist_ok=True)
        trees.write_tree(path / "weights", variables)
        write_whole(path / "model.json", json.dumps(description, indent=2, ensure_ascii=False))


def load(
    folder: str | Path,
    *,
    method: type[Method] | None = None,
    overrides: Mapping[str, Any] | None = None,
    allow_import: Collection[str] = (),
) -> Detector | Classifier:
    """Opens a saved model's folder, or the built-in model `"webcam"`.

    Args:
        method: The class that it was trained with, if that is your own.
        overrides: Config values to change by dotted key, such as a threshold, or `dtype` for speed. They may also
            hand over your own `network`, `encoder` or `features`.
        allow_import: The modules that the model may import its class, network or features from.
    """
    stored, overrides = read(folder), dict(overrides or {})
    try:
        kind = _class(stored, method, allow_import)
        check_parts(stored.values, [key for key in parts.RUNNING[1:] if key not in overrides], allow_import)
    except HgrError as error:
        raise HgrError(f"{folder}: {error}") from error
    with parts.blamed(f"{stored.folder / 'model.json'} does not describe a model. Copy the model again"):
        config = complete(from_flat(stored.values), {**BEFORE_FORMAT_3, **kind.added})
        trained = kind(config, stored.task)
        if stored.digests and stored.digests["config"] != _digest(stored.task, stored.values, stored.digests["free"]):
            raise HgrError(
                f"{stored.folder / 'model.json'} was edited, and no longer describes its weights. Undo that, or copy "
                f"the model again. Only labels' names and these keys may change: {', '.join(_adjustable(trained))}."
            )
        changed = override(config, ({"dtype": "float32"} if "dtype" in config else {}) | overrides)
        _check_overrides(trained, {key: flatten(changed)[key] for key in flatten_dict(overrides, sep=".")})
        variables = read_variables(stored, kind(changed, stored.task))
        task = with_hand(stored.task if stored.digests else with_travel(stored.task, config, variables), config)
        return bind(kind(changed, task.with_mirrors(changed.mirrors)), variables)


def read(folder: str | Path) -> Stored:
    """Reads `model.json`, and imports nothing."""
    path = pretrained.locate(folder)
    if not (file := path / "model.json").exists():
        hint = f"Did you mean {path / 'model'}?" if (path / "model").is_dir() else "`hgr train` writes DIR/model."
        raise HgrError(f"{folder} is no saved model: it has no model.json. {hint}")
    try:
        description = json.loads(file.read_bytes())
        if (version := description["format_version"]) > FORMAT_VERSION:
            raise HgrError(
                f"{file} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade hgr_jax."
            )
        values = {key: _tupled(value) for key, value in flatten_dict(description["config"], sep=".").items()}
        name, digests = (description["class"], dict(description["digests"])) if version >= 3 else (None, {})
        if not all(isinstance(text, str) for text in (name or "", values["method"])):
            raise TypeError("its class and its method are names")
        return Stored(path, values, Task.from_json(description["task"]), name, digests)
    except HgrError:
        raise
    except (ValueError, KeyError, TypeError, AssertionError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise HgrError(f"{file} is damaged: {cause}. Copy the model again.") from error


def read_variables(stored: Stored, method: Method) -> Variables:
    """The weights, which must be whole and be exactly those that `method` has."""
    folder, like = stored.folder / "weights", jax.eval_shape(method.init, jax.random.key(0))
    damaged = HgrError(f"{folder} is missing or damaged. Copy the model again.")
    try:
        arrays = trees.read_arrays(folder)
    except ValueError as error:
        raise damaged from error
    if stored.digests:
        whole = stored.digests.get("weights") == trees.named_digest(arrays)
    else:  # Without a digest, damage shows only as values that no training gives.
        whole = bool(arrays) and all((np.abs(array) < 1e12).all() for array in arrays.values())
    if not whole:
        raise damaged
    try:
        return trees.assemble(like, arrays)
    except ValueError as error:
        raise HgrError(
            f"{folder} does not fit this network: {error}. Use the config and the code that it was trained with."
        ) from error


def check_parts(values: Mapping[str, Any], keys: Collection[str], allowed: Collection[str]) -> None:
    """Refuses a stored config in which one of `keys` names code that the user has not allowed."""
    for key in keys:
        if isinstance(values.get(key), str) and parts.is_own(values[key]):
            parts.check_stored(key, values[key], allowed)


def _class(stored: Stored, given: type[Method] | None, allowed: Collection[str]) -> type[Method]:
    name = stored.class_name or stored.values["method"]
    if given is None:
        check_parts({"method": name}, ["method"], allowed)
        return get_method(name)
    # A class may have moved to another module, and a subclass may add to it.
    if stored.class_name and _last_name(name) not in (_last_name(class_name(base)) for base in get_method(given).mro()):
        raise HgrError(f"it was trained with {name}, not with {class_name(given)}. Give that class.")
    return given


def _last_name(name: str) -> str:
    return re.split("[:.]", name.rstrip(">"))[-1]


def _tupled(value: Any) -> Any:
    return tuple(map(_tupled, value)) if isinstance(value, list) else value


def _adjustable(method: Method) -> list[str]:
    values = flatten(method.config)
    fixed = (*flatten(base_config("")), *(f"{name}." for name in recipe_names(values)))
    own = [key for key in values if key not in fixed and not key.startswith(tuple(f for f in fixed if "." in f))]
    return [key for key in (*_ADJUSTABLE, *(own if method.adjustable is None else method.adjustable)) if key in values]


def _digest(task: Task, values: Mapping[str, Any], free: Collection[str]) -> str:
    """Of all that the weights depend on."""
    fixed = {key: value for key, value in values.items() if key not in free}
    sensor = [float(task.fps), task.skeleton.parents, task.skeleton.tips, task.skeleton.dimensions]
    return trees.digest([], json.dumps([fixed, sensor], sort_keys=True))[:16]


def _check_overrides(method: Method, overrides: Mapping[str, Any]) -> None:
    values, free = flatten(method.config), _adjustable(method)
    for key, value in overrides.items():
        names = {_last_name(parts.name_of(part)) for part in (values.get(key), value) if parts.is_own(part)}
        handed_over = key in parts.RUNNING[1:] and parts.is_own(values[key]) and parts.is_own(value) and len(names) == 1
        if key not in free and not handed_over and value != values.get(key):
            raise HgrError(f"config.{key} cannot change once a model is trained. These can: {', '.join(free)}.")
