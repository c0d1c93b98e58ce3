"""The streaming detector on SHREC'21.

    hgr train streaming_shrec21 --workdir runs/streaming

docs/results.md has its time and scores.
"""

from hgr_jax.config import load_config


def get_config():
    return load_config("streaming", {"dataset": "shrec21", "refit.epochs": 20, "refit.learning_rate": 3e-3})
