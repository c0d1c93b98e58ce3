"""e2eET at a size that a CPU can train, on synthetic hands unless a data set is named."""

from ml_collections import ConfigDict

from hgr_jax.config import base_config, own_parts, performer, recipe, rejection


def get_config():
    config = base_config("e2eet")
    config.dataset = "simulated_clips"
    config.update(own_parts() | rejection())
    config.views = ("front-away", "custom", "front-to")
    config.steps = 250  # Dots in a trail.
    config.smoothing = 1  # Steps in the moving average. 1: off.
    config.padding = 0.125
    config.thickness = 1.0
    config.rewound = ("front-to",)  # Drawn backwards in time, so as to show the start of the gesture. Not in the paper.

    config.encoder = "resnet18"  # Or `resnet34`, `resnet50` or `module:Name`.
    config.encoder_stages = 3
    config.weights = "timm/{encoder}.tv_in1k"  # A Hugging Face id or a local folder. "" starts at random.
    config.fixed_layers = ()  # Such as ("conv1", "layer1"). They keep their weights, and so need no backward pass.
    config.dtype = "bfloat16"
    config.fusions = ("tuner", "average", "concat", "attention")  # All of these are trained.
    config.fusion = "concat"  # The one that answers.
    config.tuner_size = 32
    config.tuner_stages = 2
    config.tuner_weights = "timm/resnet18.tv_in1k"

    # At each size in turn the backbones are first frozen and then not. A last phase polishes at a lower rate.
    config.sizes = (48,)
    config.frozen_epochs = (0,)
    config.unfrozen_epochs = (20,)
    config.polish_epochs = 0
    config.frozen_rate = 0.0  # 0: take it from a range test.
    config.polish_rate = 1e-4
    config.recipe = recipe(batch_size=16, learning_rate=2e-3, beta2=0.99, weight_decay=0.05)
    del config.recipe.unlock().epochs
    config.label_smoothing = 0.1

    config.augment = ConfigDict()
    config.augment.performer = performer(jitter=0.0)
    config.augment.warp = 0.3  # The log of the greatest factor on the speed at any moment.
    config.augment.crop = 0.1  # The greatest share that is cut from each end.
    config.augment.mirror = 0.0  # The share of clips that are flipped. They are flipped in 3-D, and relabelled.
    config.augment_images = False
    config.image = ConfigDict({"rotation": 25.0, "zoom": 1.5, "perspective": 0.1, "brightness": 0.2, "contrast": 0.2})
    return config
