"""The streaming detector on SHREC'21.

    hgr train streaming_shrec21 --workdir runs/streaming

docs/results.md has its time and scores.
"""

from hgr_jax.config import load_config


def get_config():
    return load_config("streaming", {"dataset": "shrec21", "fit.epochs": 8, "refit.epochs": 4})
