"""The streaming detector on SHREC'21.

    hgr train streaming_shrec21 --workdir runs/streaming

docs/results.md has its time and scores.
"""

from hgr_jax.config import load_config


def get_config():
    # The threshold is the lowest whose Jaccard index on held-out blocks is within 0.01 of the best.
    recipe = {"dataset": "shrec21", "threshold": 0.45, "fit.epochs": 12, "refit.epochs": 6}
    # Its recordings show real returns, so only quick ones are made up.
    samples = {"samples.repeated": 0.35, "samples.way_back": (0.08, 0.5), "samples.returns": 0.0, "samples.visits": 0.0}
    return load_config("streaming", recipe | samples)
