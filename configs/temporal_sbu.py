"""The temporal classifier on SBU's two-person interactions. The result is the mean of five folds:

    hgr sweep temporal_sbu --data PATH --workdir runs/sbu --test

docs/results.md has its time and scores.
"""

from hgr_jax.config import load_config


def get_config():
    lengths = {"fit.epochs": 120, "refit.epochs": 100, "fit.min_steps_per_epoch": 0, "refit.min_steps_per_epoch": 0}
    return load_config("temporal", {"dataset": "sbu", "hand": "both", "reject": False, "augment.mirror": 0.5} | lengths)
