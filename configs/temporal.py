"""The default classifier, on synthetic hands unless a data set is named."""

from ml_collections import ConfigDict

from hgr_jax.config import base_config, own_parts, performer, recipe, rejection


def get_config():
    config = base_config("temporal")
    config.dataset = "simulated_clips"
    config.update(own_parts() | rejection())
    config.frames = 32  # A clip is resampled to this length.
    config.trims = (0.0, 0.08)  # A clip is read once for each, without this share at either end.
    config.width = 96
    config.stages = 4
    config.branches = ("path+pose", "path+change", "pose+change")  # The groups of features that each one reads.
    config.dtype = "bfloat16"
    config.dropout = 0.2
    config.smoothing = 0.2  # Of the labels.

    config.augment = ConfigDict()
    config.augment.performer = performer()
    config.augment.warp = 0.5  # The log of the greatest factor on the speed at any moment.
    config.augment.crop = 0.15  # The greatest share that is cut from each end.
    config.augment.mirror = 0.0  # The share of clips mirrored. A class with no known image never is.

    optimizer = {"batch_size": 32, "weight_decay": 0.1, "beta2": 0.99, "keep": "average"}
    config.fit = recipe(epochs=30, learning_rate=1e-2, **optimizer)
    config.refit = recipe(epochs=0, learning_rate=1e-2, **optimizer)  # On training and validation clips together.
    return config
