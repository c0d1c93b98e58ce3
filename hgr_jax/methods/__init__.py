"""One file for each method: its networks, samples, losses and predictions, all as pure functions."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

from hgr_jax.errors import HgrError

if TYPE_CHECKING:
    from hgr_jax.methods.base import Method


def get_method(name: str) -> type["Method"]:
    """Returns the `METHOD` of the file of that name in this package."""
    names = {module.name for module in pkgutil.iter_modules(__path__)}
    method = getattr(importlib.import_module(f"{__name__}.{name}"), "METHOD", None) if name in names else None
    if method is None:
        raise HgrError(f"There is no built-in method named {name!r}. Pass a method of your own as `method=`.")
    return method
