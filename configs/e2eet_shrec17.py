"""e2eET on SHREC'17, at a size that two CPU cores can train."""

from hgr_jax.config import load_config


def get_config():
    return load_config("e2eet", {"dataset": "shrec17", "num_classes": 14})
