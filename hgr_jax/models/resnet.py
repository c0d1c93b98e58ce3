"""ResNet-18, -34 and -50 (He et al. 2016), laid out like torchvision's so that its ImageNet weights fit."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from hgr_jax.errors import HgrError
from hgr_jax.ops import conv

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

# The number of blocks in each stage, and whether they are bottlenecks.
RESNETS = {"resnet18": ((2, 2, 2, 2), False), "resnet34": ((3, 4, 6, 3), False), "resnet50": ((3, 4, 6, 3), True)}


class ConvNorm(nn.Module):
    """A convolution and its BatchNorm."""

    features: int
    size: int
    stride: int = 1
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        init = nn.initializers.variance_scaling(2.0, "fan_out", "normal")
        kernel = self.param("kernel", init, (self.size, self.size, x.shape[-1], self.features))
        x = conv.conv(x, kernel, stride=self.stride, dtype=self.dtype)
        return nn.BatchNorm(not train, momentum=0.9, epsilon=1e-5, name="norm")(x)


class Block(nn.Module):
    """A residual block. A bottleneck strides in its 3 x 3 convolution and is four times as wide outside."""

    width: int
    stride: int
    bottleneck: bool
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        layer = functools.partial(ConvNorm, dtype=self.dtype)
        if self.bottleneck:
            layers = [(self.width, 1, 1), (self.width, 3, self.stride), (4 * self.width, 1, 1)]
        else:
            layers = [(self.width, 3, self.stride), (self.width, 3, 1)]
        y = x
        for number, shape in enumerate(layers, 1):
            y = layer(*shape, name=f"conv{number}")(y if number == 1 else nn.relu(y), train)
        if self.stride > 1 or x.shape != y.shape:
            x = layer(y.shape[-1], 1, self.stride, name="downsample")(x, train)
        return nn.relu(x + y)


class ResNet(nn.Module):
    """Maps images `[..., height, width, 3]` in 0 to 1 to a feature map `[..., h, w, channel]`, or to logits.

    Attributes:
        blocks: The number of blocks in each stage.
        num_classes: If set, the result is `[..., num_classes]` logits of the averaged feature map.
        dtype: The type that the convolutions multiply in. Weights, statistics and features stay float32.
    """

    blocks: tuple[int, ...]
    bottleneck: bool = False
    num_classes: int | None = None
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, images: jax.Array, *, train: bool) -> jax.Array:
        x = (images.reshape(-1, *images.shape[-3:]) - jnp.array(IMAGENET_MEAN)) / jnp.array(IMAGENET_STD)
        x = ConvNorm(64, 7, 2, self.dtype, name="conv1")(x, train)
        # ReLU commutes with a maximum, and after it has a quarter of the pixels.
        x = nn.relu(conv.max_pool(x))
        for stage, count in enumerate(self.blocks):
            for block in range(count):
                stride = 2 if stage > 0 and block == 0 else 1
                name = f"layer{stage + 1}_{block}"
                x = Block(64 * 2**stage, stride, self.bottleneck, self.dtype, name=name)(x, train)
        if self.num_classes is not None:
            x = nn.Dense(self.num_classes, name="fc")(x.mean((1, 2)))
        return x.reshape(*images.shape[:-3], *x.shape[1:])


def resnet(
    name: str,
    *,
    stages: int = 4,
    num_classes: int | None = None,
    dtype: DTypeLike = jnp.float32,
) -> ResNet:
    """The ResNet of that name, cut after its first `stages` stages."""
    if name not in RESNETS:
        raise HgrError(f"There is no encoder named {name!r}. Choose one of: {', '.join(RESNETS)}.")
    blocks, bottleneck = RESNETS[name]
    if not 1 <= stages <= len(blocks):
        raise HgrError(f"A ResNet has 1 to {len(blocks)} stages, not {stages}.")
    return ResNet(blocks[:stages], bottleneck, num_classes, dtype)
