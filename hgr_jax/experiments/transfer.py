"""What one model has learned, as the first weights of another that may have other classes."""

import dataclasses

import jax
import numpy as np

from hgr_jax import trees
from hgr_jax.data.task import Task
from hgr_jax.errors import HgrError
from hgr_jax.methods.base import Method, Variables


def carry_over(source: Method, learned: Variables, task: Task, fresh: Variables, *, extend: bool = False) -> Variables:
    """`fresh` variables for `task`, with each that `source` has under the same name, but for classes that are gone.

    A label that the source answered for several of its classes starts from their mean. To `extend` a detector, a new
    label starts as "no gesture" does, and what was fitted after training stays too.
    """
    old = source.task
    # An output layer is whatever grows with one more class: by one row, or by one for each of its heads.
    grown = dataclasses.replace(old, classes=(*old.classes, ""), answers=(*old.answers, ""), mirrors=())
    probe = source if task.classes == old.classes else type(source)(source.config, grown)
    try:
        shapes = trees.named(jax.eval_shape(probe.init, jax.random.key(0)))
    except HgrError as error:
        raise HgrError("To learn other classes, the network must take `num_classes`, and not fix it.") from error
    origins = [_origins(label, old) or [len(old.classes)] * extend for label in task.classes]

    def carry(name: str, before: np.ndarray, new: np.ndarray) -> np.ndarray:
        growth = np.subtract(shapes[name].shape, before.shape)
        if tuple(before.shape + growth * (len(task.classes) - len(old.classes))) != new.shape:
            raise HgrError(
                f"The model to start from has {name} of shape {list(before.shape)}, and the new one {list(new.shape)}. "
                "Leave the network's sizes as they were trained."
            )
        if np.count_nonzero(growth) != 1:
            return new if growth.any() else before
        axis, heads = int(growth.argmax()), int(growth.max())
        rows, result = (np.stack(np.split(np.moveaxis(array, axis, 0), heads), 1) for array in (before, new))
        result[len(task.classes) :] = rows[len(old.classes) :]  # A detector's "no gesture".
        for row, origin in enumerate(origins):
            if origin:
                result[row] = rows[origin].mean(0)
        return np.moveaxis(np.concatenate(result.swapaxes(0, 1)), 0, axis)

    known = trees.named(trees.to_host({name: learned[name] for name in learned if extend or name not in source.tuned}))
    arrays = trees.named(trees.to_host(fresh))
    if not (shared := sorted(known.keys() & arrays.keys())):
        raise HgrError(f"The model to start from has no weights of the new one's names, such as {max(arrays)}.")
    return trees.assemble(fresh, arrays | {name: carry(name, known[name], arrays[name]) for name in shared})


def _origins(label: str, old: Task) -> list[int]:
    if label in old.classes:
        return [old.classes.index(label)]
    return [index for index, answer in enumerate(old.answers) if answer.casefold() == label.casefold()]
