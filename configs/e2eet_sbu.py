"""e2eET on SBU's two-person interactions, at a size that a CPU can train. The result is the mean of five folds:

    hgr sweep e2eet_sbu --data PATH --workdir runs/e2eet_sbu --test

docs/results.md has its time and scores.
"""

from hgr_jax.config import load_config


def get_config():
    data = {"dataset": "sbu", "hand": "both", "reject": False, "validation_fraction": 0, "augment.mirror": 0.5}
    length = {"unfrozen_epochs": 30, "recipe.min_steps_per_epoch": 0}
    return load_config("e2eet", data | length | {"steps": 84, "fusions": ("average", "concat")})
