"""The streaming detector on IPN HandS, with the recipe that was chosen on SHREC'21.

    hgr train streaming_ipn --data PATH --workdir runs/streaming_ipn

It has only met generated files (docs/datasets.md).
"""

from hgr_jax.config import load_config


def get_config():
    return load_config("streaming_shrec21", {"dataset": "ipn", "hand": "both"})
