"""Fitting the tensors of a torchvision or timm ResNet to `models.resnet`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from flax import traverse_util

from hgr_jax.errors import HgrError

_LEAVES = {"kernel": "weight", "scale": "weight", "bias": "bias", "mean": "running_mean", "var": "running_var"}
_REMEDY = "Use the weights of a ResNet of the same depth, in torchvision's or timm's layout."


def resnet_variables(tensors: Mapping[str, np.ndarray], like: Mapping[str, Any]) -> dict[str, Any]:
    """Returns variables shaped as `like`, with the values of `tensors`.

    Args:
        tensors: A PyTorch state dict. Stages and a classifier that the model lacks are left out.
        like: The `params` and `batch_stats` of a `ResNet`, or their shapes from `jax.eval_shape`.

    Raises:
        HgrError: The tensors are those of another network.
    """
    variables, used = {}, set()
    for path, leaf in traverse_util.flatten_dict(like).items():
        name = _tensor_name(path[1:])
        if name not in tensors:
            raise HgrError(f"The pretrained weights have no tensor {name}. {_REMEDY}")
        value = np.asarray(tensors[name], np.float32)
        value = value.transpose(2, 3, 1, 0) if value.ndim == 4 else value.T
        if value.shape != leaf.shape:
            raise HgrError(f"The pretrained {name} gives the shape {value.shape}, not {leaf.shape}. {_REMEDY}")
        variables[path] = np.ascontiguousarray(value)
        used.add(name)
    # ResNet-34 holds every name and shape of ResNet-18, so only its spare blocks give it away.
    stages = {name.split(".")[0] for name in used}
    for name in sorted(tensors.keys() - used):
        if name.split(".")[0] in stages and not name.endswith("num_batches_tracked"):
            raise HgrError(f"The model has no place for the pretrained tensor {name}. {_REMEDY}")
    return traverse_util.unflatten_dict(variables)


def _tensor_name(path: tuple[str, ...]) -> str:
    """`("layer1_0", "conv2", "norm", "scale") -> "layer1.0.bn2.weight"`."""
    module = ".".join(path[:-1]).replace("_", ".")
    module = re.sub(r"conv(\d)\.norm$", r"bn\1", module)
    module = re.sub(r"downsample$", "downsample.0", module).replace("downsample.norm", "downsample.1")
    return f"{module}.{_LEAVES[path[-1]]}"
