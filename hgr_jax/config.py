"""Finding configs, changing them from the command line, and the keys that all of them share."""

import ast
import contextlib
import difflib
import re
import runpy
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from flax import traverse_util
from ml_collections import ConfigDict, FieldReference

from hgr_jax import parts
from hgr_jax.errors import HgrError

FOLDER = "folder"
"""The `config.dataset` of a user's own folder."""

_ARGUMENT = re.compile(r"((?:\w+\.)?(?:network|encoder|optimizer|schedule))_args\.\w+")


def base_config(method: str) -> ConfigDict:
    """The keys that the trainer reads, whatever the method."""
    config = ConfigDict()
    config.method = method  # A built-in one, or `module:Class`.
    config.seed = 0
    config.dataset = ""  # A benchmark, `simulated`, `simulated_clips`, or `folder` for the user's own.
    config.data = ""  # The folder or archive that holds it.
    config.skeleton = ""  # Empty: the data set's own.
    config.fps = 0.0  # 0: the data set's own.
    config.hand = "right"  # The hand that the data shows: left, right or both.
    config.mirrors = ()  # Labels that are mirror images, as `next:previous`, or `wave:wave` for one that is its own.
    config.num_classes = 0  # Picks a benchmark's coarse or fine labels. 0: the fine ones.
    config.split = "official"  # Or `loso`, leaving one subject out; or `random`, 70:30 by example.
    config.test_fold = 0  # Which part is tested, where the protocol is cross-validation.
    config.validation_fraction = 0.2
    config.tuning_fraction = 0.5  # Where a method chooses a decoder or an epoch: the share of validation data for that.
    config.unknown_subjects = "train"  # Where only some are known. `mix` ignores subjects, and validates by example.
    config.performers = True  # Validate SHREC'21 on blocks of recordings by other people. Its files name nobody.
    config.fold = 0  # Which part of the training data validates. The seed never moves a split.
    config.score_test = True  # Turn off while choosing anything.
    config.batch_scale = 1  # A factor on every batch size. The number of steps stays.
    config.replicas = 1  # Each takes a whole batch, and the learning rate grows to match. 0: one for each device.
    config.device_mib = 0.0  # The most data on one device. More is streamed. 0: a quarter of its memory, up to 2 GiB.
    config.block_passes = 1  # The most passes over a streamed block before the next. More ask less of the host.
    config.checkpoint_seconds = 60.0
    config.profile = False  # Traces a few steps of each phase into `tensorboard/`.
    return config


def own_parts(*keys: str) -> dict[str, str]:
    """The keys of a method's replaceable parts. Empty means the built-in one. docs/composing.md has each signature."""
    return dict.fromkeys((*keys, "features", "loss", "augmentation"), "")


def rejection(reject: bool = True) -> dict[str, Any]:
    """The keys with which a classifier answers `unknown`.

    Attributes:
        reject: Whether training fits that answer.
        reject_share: The least and the most of its own gestures that it rejects. Between the two it rejects twice as
            many as it got wrong in validation. 0 turns the answer off.
    """
    return {"reject": reject, "reject_share": (0.03, 0.1)}


def from_flat(values: Mapping[str, Any]) -> ConfigDict:
    """A locked config from dotted keys. A part may be assigned an object in place of its name."""
    typed = {
        key: FieldReference(value, object) if parts.is_part(key, value) else value for key, value in values.items()
    }
    return ConfigDict(traverse_util.unflatten_dict(typed, sep=".")).lock()


def flatten(config: ConfigDict) -> dict[str, Any]:
    """The config's values by dotted key."""
    return traverse_util.flatten_dict(config.to_dict(), sep=".")


def to_json(config: ConfigDict) -> dict[str, Any]:
    """The same, with each part by its name."""
    return {key: parts.name_of(value) if parts.is_part(key, value) else value for key, value in flatten(config).items()}


def complete(config: ConfigDict, added: Mapping[str, Any] | None = None, **values: Any) -> ConfigDict:
    """A copy with `values`. Keys that it lacks come from `added`, or else from `base_config` and `recipe`."""
    given = flatten(config) | values
    defaults = flatten(base_config("")) | dict(added or {})
    for name in recipe_names(given):
        defaults |= {f"{name}.optimizer": "adamw", f"{name}.min_steps_per_epoch": 0}
    return from_flat(given | {key: value for key, value in defaults.items() if key not in given})


def recipe_names(values: Mapping[str, Any]) -> list[str]:
    """The groups among dotted keys that are recipes."""
    return [key.removesuffix(".steps_per_epoch") for key in values if key.endswith(".steps_per_epoch")]


BEFORE_FORMAT_3 = {"tuning_fraction": 1.0, "unknown_subjects": "mix", "performers": False}
"""What a config that was stored without these keys meant, where that is not today's default."""

PRESETS: dict[str, dict[str, Any]] = {
    "gpu": {"replicas": 0, "block_passes": 4, "dtype": "bfloat16"},
    "tpu": {"replicas": 0, "block_passes": 4, "dtype": "bfloat16", "checkpoint_seconds": 30.0},
}
"""Values for a kind of hardware. Each applies to the configs that have its key."""


def with_preset(config: ConfigDict, name: str) -> ConfigDict:
    return override(config, {key: value for key, value in PRESETS[name].items() if key in config})


def recipe(**values: Any) -> ConfigDict:
    """How one phase of training is optimised."""
    config = ConfigDict()
    config.epochs = 1
    config.steps_per_epoch = 0  # 0: one pass over the examples.
    config.min_steps_per_epoch = 20  # The least that such a pass lasts, since a few clips would give too few steps.
    config.batch_size = 32  # Over all devices together.
    config.learning_rate = 1e-3  # 0: take it from a range test.
    config.optimizer = FieldReference("adamw", object)  # Any of Optax's by name, or `module:function`.
    config.schedule = FieldReference("cosine", object)  # Or `flat_cosine`, `plateau`, Optax's, or `module:function`.
    config.patience = 20  # Epochs without a better validation loss before `plateau` lowers the rate.
    config.beta2 = 0.999
    config.weight_decay = 0.0
    config.clip_norm = 0.0  # 0: no clipping.
    config.keep = "last"  # Or the `best` epoch by validation loss, or a running `average` of the weights.
    config.lock().update(values)
    return config


def performer(**values: float) -> ConfigDict:
    """The options of `ops.augment.random_performer`, which describes them."""
    config = ConfigDict(
        {"rotation": 15.0, "stretch": 0.15, "proportions": 0.1, "reach": 0.3, "tilt": 10.0, "jitter": 0.02}
    )
    config.lock().update(values)
    return config


def config_names() -> list[str]:
    """The configs that ship with the package."""
    files = (Path(file.name) for file in resources.files("hgr_jax.configs").iterdir())
    return sorted(file.stem for file in files if file.suffix == ".py" and file.stem != "__init__")


def load_config(name: str | Path, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """Returns a named config, or the one that a file's `get_config()` makes, locked against mistyped keys."""
    names = config_names()
    path = Path(str(resources.files("hgr_jax.configs") / f"{name}.py") if name in names else name).expanduser()
    if not path.is_file():
        raise HgrError(f"There is no config named {str(name)!r}. Give a Python file or one of: {', '.join(names)}.")
    try:
        with contextlib.nullcontext() if name in names else parts.importing_from_here():
            config = runpy.run_path(str(path), run_name=path.stem)["get_config"]()
        config.lock()
    except Exception as error:
        raise HgrError(f"{path}: its get_config() must return a ConfigDict, but failed: {error}") from error
    return override(config, overrides or {})


def override(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """Returns a copy with values replaced by dotted key. Text is read as the type that the key has.

    A part takes any argument by name, as in `network_args.width` or `fit.optimizer_args.momentum`.
    """
    values = flatten(config)
    for key, value in traverse_util.flatten_dict(dict(overrides), sep=".").items():
        if (match := _ARGUMENT.fullmatch(key)) and match[1] in values:
            values[key] = _as_literal(value)
        elif key not in values:
            close = difflib.get_close_matches(key, values, n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"Its keys are: {', '.join(values)}."
            raise HgrError(f"The config has no key {key!r}. {remedy}")
        elif parts.is_part(key, values[key]):
            values[key] = value
        else:
            try:
                values[key] = _as_type_of(values[key], value)
            except (ValueError, SyntaxError):
                raise HgrError(f"config.{key} takes a value like {values[key]!r}, not {value!r}.") from None
    return from_flat(values)


def arguments(config: ConfigDict, part: str) -> dict[str, Any]:
    """The config's own arguments for a part."""
    return config.to_dict().get(f"{part}_args", {})


def _as_literal(value: Any) -> Any:
    """Text as the number, tuple or flag that it spells, or else as it is."""
    try:
        return (
            ast.literal_eval({"true": "True", "false": "False"}.get(value, value)) if isinstance(value, str) else value
        )
    except (ValueError, SyntaxError):
        return value


def _as_type_of(example: Any, value: Any) -> Any:
    value = str(value) if isinstance(value, Path) else value
    if isinstance(example, tuple | list):
        if isinstance(value, str):
            value = [part.strip(" '\"") for part in value.strip("()[]").split(",") if part.strip()]
        items = value if isinstance(value, tuple | list) else [value]
        return tuple(_as_type_of(example[0], item) if example else item for item in items)
    if isinstance(value, str) and not isinstance(example, str):
        value = ast.literal_eval(value.capitalize() if isinstance(example, bool) else value)
    if isinstance(example, float) and type(value) is int:
        return float(value)
    if example is not None and type(value) is not type(example):
        raise ValueError(value)
    return value


def choose(key: str, value: str, options: Mapping[str, Any]) -> Any:
    """Returns `options[value]`, or says what `config.<key>` may be."""
    if value not in options:
        raise HgrError(f"config.{key} is {value!r}. Choose one of: {', '.join(options)}.")
    return options[value]
