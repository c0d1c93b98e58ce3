"""Which of the hands in view a model reads, and whether they are mirrored for it."""

from hgr_jax.apps.geometry import BOTH, OTHER_HAND, SKELETON, TWO_HANDS
from hgr_jax.errors import HgrError
from hgr_jax.inference.adapter import Adapter
from hgr_jax.inference.model import Model
from hgr_jax.skeletons import Skeleton


def skeleton_for(model: Model) -> Skeleton:
    """The frames that a model is given: of each hand by itself, or of both together."""
    return TWO_HANDS if len(model.skeleton.parts) > 1 else SKELETON


def hand_for(model: Model, side: str) -> str | None:
    """The `hand=` for frames of that shape. None leaves them as they are.

    Only a model whose data did show the hand of `config.hand` has the other one mirrored. A user's takes may have
    either shape, or both. It must also know what a mirror makes of its labels, or it would report the opposite way.
    """
    task = model.method.task
    return side if BOTH != model.config.hand == task.hand and None not in task.images.values() else None


def check_model(model: Model, name: str) -> None:
    """Refuses a model that cannot read either hand from a camera."""
    if not model.skeleton.num_joints:
        raise HgrError(f"{name} was trained on ready-made pictures, so it cannot read a hand. Use another model.")
    try:
        for side in OTHER_HAND:
            Adapter(model.method, skeleton_for(model), hand_for(model, side))
    except HgrError as error:
        raise HgrError(f"{name}: {error}") from error
