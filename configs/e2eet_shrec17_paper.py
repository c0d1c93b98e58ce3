"""e2eET on SHREC'17 at the paper's size, with its views, tuner and recipe. It needs an accelerator.

    hgr train e2eet_shrec17_paper --data PATH --workdir runs/e2eet_paper

It has only been run for a few steps, on a CPU. The split is the official one;
`--config.split=random` gives the paper's.
"""

from hgr_jax.config import load_config


def get_config():
    config = load_config("e2eet", {"dataset": "shrec17", "num_classes": 14, "reject": False})
    config.update(views=("front-away", "custom", "front-to"), steps=250)
    config.update(encoder="resnet50", encoder_stages=4, fixed_layers=(), tuner_size=224, tuner_stages=4)
    config.update(fusions=("tuner", "average"), fusion="tuner", label_smoothing=0.0, rewound=())
    config.update(sizes=(224, 276, 328, 380), frozen_epochs=(20, 10, 5, 5), unfrozen_epochs=(20, 10, 5, 5))
    config.update(frozen_rate=0.0, polish_epochs=5, polish_rate=3e-6, augment_images=True)
    config.recipe.update(learning_rate=0.0, schedule="flat_cosine", keep="last", weight_decay=0.01)
    config.recipe.min_steps_per_epoch = 0
    config.augment.update(warp=0.0, crop=0.0, mirror=0.5)
    config.augment.performer.update(dict.fromkeys(config.augment.performer, 0.0))
    return config
