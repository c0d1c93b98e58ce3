"""The temporal classifier on SHREC'17. It learns the 28 fine labels, and by default answers with the 14.

    hgr train temporal_shrec17 --data PATH --workdir runs/temporal

docs/results.md has its time and scores.
"""

from hgr_jax.config import load_config


def get_config():
    data = {"dataset": "shrec17", "num_classes": 14, "reject": False}
    return load_config("temporal", data | {"refit.epochs": 60, "augment.mirror": 0.3})
