"""e2eET's networks in eager PyTorch, from pictures to a class, with the tuner or the concatenating fusion."""

import torch
from peers.torch_resnet import TorchResNet
from torch import nn


def _pooled(resnet, images):
    features = resnet.features(images)
    return torch.cat([features.amax((2, 3)), features.mean((2, 3))], -1)


def _head(features, classes):
    """Each BatchNorm is taken as folded into the layer after it."""
    return nn.Sequential(nn.Linear(features, 512), nn.ReLU(), nn.Linear(512, classes))


class TorchE2eet:
    def __init__(self, config, classes, encoder_tensors, tuner_tensors):
        self.encoder = TorchResNet(encoder_tensors, stages=config.encoder_stages)
        self.tuner = TorchResNet(tuner_tensors, stages=config.tuner_stages)
        self.fusion, self.tuner_size = config.fusion, config.tuner_size
        width, tuner_width = (_pooled(net, torch.zeros(1, 32, 32, 3)).shape[1] for net in (self.encoder, self.tuner))
        self.head, self.tuner_head = _head(width, classes), _head(tuner_width, classes)
        self.concat_head = _head(len(config.views) * width, classes)

    @torch.inference_mode()
    def __call__(self, pictures):
        """`uint8` pictures `[view, size, size, 3]` to the number of a class."""
        features = _pooled(self.encoder, torch.from_numpy(pictures.copy()) / 255)
        if self.fusion == "concat":
            return int(self.concat_head(features.flatten()).argmax())
        bands = nn.functional.interpolate(self.head(features).softmax(-1).T[None, None], self.tuner_size)
        return int(self.tuner_head(_pooled(self.tuner, bands[0, ..., None].expand(-1, -1, -1, 3))).argmax())
