"""The two-model detector on SHREC'21: the paper's networks, features and run rules, trained better.

    hgr train two_model_shrec21 --workdir runs/two_model

docs/results.md has its time and scores, and says what each departure gains.
"""

from hgr_jax.config import load_config


def get_config():
    samples = {"rotation": 15, "stretch": 0.15, "speed": 0.3, "bound_jitter": 0.25, "near_gestures": 0.3}
    targets = {"taught_frames": 15, "delay": 12, "negatives": 0.45, "fragments": 0.15}
    config = load_config("two_model_shrec21_paper", samples | targets)
    optimizer = {"schedule": "cosine", "keep": "average", "learning_rate": 3e-3, "weight_decay": 0.1}
    config.localizer.update(optimizer, epochs=120)
    config.recognizer.update(optimizer, epochs=200)
    return config
