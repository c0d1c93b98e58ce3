"""e2eET on SHREC'17, at a size that a CPU can train. It learns the 28 fine labels, and by default answers with the 14.

    hgr train e2eet_shrec17 --data PATH --workdir runs/e2eet

Its views and its fusion were chosen on validation data, and it trains on all 1960 clips. docs/results.md has its time
and scores.
"""

from hgr_jax.config import load_config


def get_config():
    return load_config(
        "e2eet",
        {"dataset": "shrec17", "num_classes": 14, "reject": False, "validation_fraction": 0, "unfrozen_epochs": 64},
    )
