"""A ResNet in PyTorch, read straight from a torchvision or timm state dict. It shares no code with `hgr_jax`."""

import itertools

import torch
from torch.nn import functional


class TorchResNet:
    """Inference on images `[batch, height, width, 3]` in 0 to 1.

    It is set up for speed: each BatchNorm is folded into its convolution, and tensors keep their channels last.
    """

    def __init__(self, tensors, *, stages=4):
        self.tensors = {name: torch.tensor(value) for name, value in tensors.items()}
        self.stem = self._layer("conv1", "bn1", stride=2)
        self.blocks = []
        for stage in range(1, stages + 1):
            for block in itertools.count():
                if f"layer{stage}.{block}.conv1.weight" not in tensors:
                    break
                self.blocks.append(self._block(f"layer{stage}.{block}", stride=2 if stage > 1 and block == 0 else 1))

    @torch.inference_mode()
    def features(self, images):
        """The last feature map, `[batch, channel, h, w]`."""
        x = (torch.as_tensor(images) - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
        x = functional.max_pool2d(self.stem(x.permute(0, 3, 1, 2)).relu_(), 3, stride=2, padding=1)
        for layers, shortcut in self.blocks:
            y = x
            for layer in layers[:-1]:
                y = layer(y).relu_()
            x = layers[-1](y).add_(shortcut(x)).relu_()
        return x

    @torch.inference_mode()
    def logits(self, images):
        """The ImageNet logits, `[batch, class]`."""
        return functional.linear(self.features(images).mean((2, 3)), self.tensors["fc.weight"], self.tensors["fc.bias"])

    def _block(self, name, stride):
        strides = (1, stride, 1) if f"{name}.conv3.weight" in self.tensors else (stride, 1)
        layers = [self._layer(f"{name}.conv{n}", f"{name}.bn{n}", step) for n, step in enumerate(strides, 1)]
        if f"{name}.downsample.0.weight" in self.tensors:
            return layers, self._layer(f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return layers, torch.nn.Identity()

    def _layer(self, conv, norm, stride):
        scale = self.tensors[f"{norm}.weight"] / (self.tensors[f"{norm}.running_var"] + 1e-5).sqrt()
        bias = self.tensors[f"{norm}.bias"] - self.tensors[f"{norm}.running_mean"] * scale
        weight = (self.tensors[f"{conv}.weight"] * scale.view(-1, 1, 1, 1)).to(memory_format=torch.channels_last)
        return lambda x: functional.conv2d(x, weight, bias, stride, padding=weight.shape[-1] // 2)
