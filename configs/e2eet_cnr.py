"""e2eET's single stream on CNR's ready-made pictures, at a size that a CPU can train, with the paper's random split.

    hgr train e2eet_cnr --data PATH --workdir runs/cnr

Its recipe was chosen on validation data, and it trains on all 1348 pictures. docs/results.md has its time and scores.
"""

from hgr_jax.config import load_config, rejection


def get_config():
    data = {"method": "e2eet_pictures", "dataset": "cnr", "split": "random", "hand": "both"}
    stream = {"views": ("top-down",), "rewound": (), "fusions": ("average",), "fusion": "average"}
    length = {"unfrozen_epochs": 40, "validation_fraction": 0, "recipe.keep": "average"}
    config = load_config("e2eet", data | stream | length | {"sizes": (96,), "augment_images": True}).unlock()
    config.gamma = 0.4  # Pixels are raised to this power after shrinking.
    config.flip = 0.5  # The share of pictures mirrored. None of CNR's labels is the mirror image of another.
    config.image.update(rotation=10.0, zoom=1.3)
    config.recipe.learning_rate = 1e-3
    for key in ("steps", "smoothing", "padding", "thickness", "augment", "features", "augmentation", *rejection()):
        del config[key]
    return config
