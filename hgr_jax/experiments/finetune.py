"""From a saved model and a few clips of each new class to another saved model."""

import collections
import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from hgr_jax import parts, pretrained, storage, trees
from hgr_jax.config import base_config, complete, flatten, from_flat, override
from hgr_jax.data.centring import check_paths
from hgr_jax.data.convert import convert_dataset
from hgr_jax.data.splits import labels_of
from hgr_jax.data.types import Dataset, Picture, Recording
from hgr_jax.errors import HgrError
from hgr_jax.experiments import datasets
from hgr_jax.experiments.keeping import with_old_classes
from hgr_jax.experiments.train import train
from hgr_jax.inference import saved
from hgr_jax.labels import BACKGROUND, listed
from hgr_jax.methods.base import Method
from hgr_jax.skeletons import Skeleton
from hgr_jax.training.callbacks import Callback

_FEWEST_TO_VALIDATE = 5  # Examples of a class. With fewer, all of them are needed for training.

_log = logging.getLogger(__name__)


def finetune(
    model: str | Path,
    data: str | Path | Dataset,
    workdir: str | Path,
    *,
    skeleton: str | Skeleton | None = None,
    fps: float | None = None,
    keep: bool | None = None,
    overrides: Mapping[str, Any] | None = None,
    method: type[Method] | None = None,
    allow_import: Collection[str] = (),
    callbacks: Sequence[Callback] = (),
) -> dict[str, Any]:
    """Trains a copy of a model briefly on the classes of `data`. The run and its results are those of `train`.

    Args:
        model: A saved model's folder, which is only read.
        data: A folder or an archive, or a `Dataset`.
        skeleton: That of the folder's files, if neither the model nor `dataset.json` has it.
        fps: The same for their frame rate.
        keep: Whether the model's own classes stay, with no examples of them. By default those of `webcam`, and of a
            model that was made with `keep`, stay.
        overrides: Config values by dotted key. They come after the method's own short recipe.
        method: As for `load`, and so is `allow_import`, which must also allow the model's loss and optimizer.
    """
    overrides = dict(overrides or {})
    handed = {key: value for key, value in overrides.items() if key in parts.RUNNING[1:] and parts.is_own(value)}
    source = saved.load(model, method=method, overrides=handed, allow_import=allow_import)
    old, kind = source.method.task, type(source.method)
    if kind.example is Picture:
        raise HgrError(f"{model} reads ready-made pictures, not skeletons. Choose another model.")
    if storage.locate(workdir).is_relative_to(pretrained.locate(model)):
        raise HgrError(f"{workdir} lies in the model's own folder. Choose another folder.")
    hand = overrides.get("hand", "left" if source.config.hand == "left" else "right")
    if not isinstance(data, Dataset):
        place: dict[str, Any] = {"data": str(data), "skeleton": skeleton or "", "fps": fps or 0.0, "hand": hand}
        data = datasets.read_dataset(complete(base_config(""), **place), old)
    datasets.check(data := datasets.indexed(source.config, data))
    keep = source.method.keeps_classes if keep is None else keep
    if keep:
        if source.config.hand not in (overrides.get("hand", source.config.hand), "both"):
            raise HgrError(
                f"{model} knows the {source.config.hand} hand, and so must the classes that join its own. "
                "Give takes of that hand, and leave out --hand."
            )
        data, taught = with_old_classes(old, data)
        # Streams joined from the new takes could not score the old classes, and their pauses would count against those.
        recipe = source.method.extension(taught) | {"validation_fraction": 0.0}
        overrides["hand"] = source.config.hand  # The old classes are still those of this hand.
    else:
        recipe = source.method.finetuning()
    values = _for_new_data(source.method, data) | recipe
    stored = flatten(source.config) | values
    own = [key for key in stored if parts.is_part(key, stored[key]) and key not in (*parts.RUNNING, *overrides)]
    try:
        saved.check_parts(stored, own, allow_import)
    except HgrError as error:
        raise HgrError(f"{model}: {error}") from error
    # The arguments of a schedule go with it.
    replaced = tuple(f"{key}_args." for key in (*values, *overrides) if key.endswith(".schedule"))
    kept = {key: value for key, value in flatten(source.config).items() if not key.startswith(replaced)}
    config = override(override(from_flat(kept), values), overrides)
    if _shapes(kind(override(from_flat(kept), overrides), old)) != _shapes(source.method):
        raise HgrError(f"A fine-tuned model has the sizes of {model}. Leave those config keys as they were trained.")
    if not keep and (lost := [label for label in old.labels if label not in {*data.labels, *(data.coarse or ())}]):
        _log.info("The new model will not know %s: the data has no example.", listed(lost))
    if old.travels:
        check_paths(data)
    two = len(data.skeleton.parts) > len(old.skeleton.parts)
    data = convert_dataset(data, old.skeleton, old.fps if kind.example is Recording else None, hand=hand)
    if two:
        _log.warning("%s reads one hand, so it learns from the %s one of the two in %s.", model, hand, data.name)
    return train(config, workdir, method=kind, dataset=data, start=source, callbacks=callbacks)


def _shapes(method: Method) -> dict[str, tuple[int, ...]]:
    return {name: leaf.shape for name, leaf in trees.named(jax.eval_shape(method.init, jax.random.key(0))).items()}


def _for_new_data(source: Method, data: Dataset) -> dict[str, Any]:
    """The values that drop what belonged to the source's data."""
    config = source.config
    values = base_config(config.method).to_dict()
    # A model for both hands learns its new classes from the one that was recorded.
    values["hand"] = "right" if config.hand == "both" and len(source.task.skeleton.parts) == 1 else config.hand
    counts = collections.Counter(label for example in data.train for label in labels_of(example) if label != BACKGROUND)
    if min(counts.values(), default=0) < _FEWEST_TO_VALIDATE or len(data.train) < _FEWEST_TO_VALIDATE:
        values["validation_fraction"] = 0.0
    return values
