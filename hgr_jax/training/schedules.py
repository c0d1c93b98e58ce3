"""Learning rates: schedules, reduction on plateau and the range test."""

import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict

from hgr_jax.config import choose

RANGE_TEST_RATES = np.geomspace(1e-6, 1.0, 100, dtype=np.float32)


def schedule(recipe: ConfigDict, steps: int) -> np.ndarray:
    """The share of the peak learning rate at each step of a phase."""
    warm_up, flat = steps // 20, steps * 3 // 4
    shapes = {
        "plateau": lambda: optax.constant_schedule(1.0),
        "cosine": lambda: optax.warmup_cosine_decay_schedule(0.04, 1.0, warm_up, steps),
        "flat_cosine": lambda: optax.warmup_cosine_decay_schedule(1.0, 1.0, flat, steps),
    }
    return np.broadcast_to(np.float32(choose("schedule", recipe.schedule, shapes)()(jnp.arange(steps))), steps)


def plateau_factor(losses: list[float], patience: int) -> float:
    """The share of the learning rate that is left after epochs with these validation losses.

    It falls to a tenth whenever `patience` epochs in a row bring no new best.

    >>> plateau_factor([3.0, 2.0, 2.5, 2.1, 1.0], patience=2)
    0.1
    """
    best, waited, factor = np.inf, 0, 1.0
    for loss in losses:
        best, waited = (loss, 0) if loss < best else (best, waited + 1)
        if waited == patience:
            factor, waited = factor / 10, 0
    return factor


def suggest_rate(rates: np.ndarray, losses: np.ndarray) -> float:
    """A tenth of the rate at which the smoothed loss of a range test is lowest (Smith, 2017)."""
    window = np.hanning(len(losses) // 6 * 2 + 3)[1:-1]
    losses = np.nan_to_num(losses, nan=1e9, posinf=1e9)
    smoothed = np.convolve(losses, window, "same") / np.convolve(np.ones(len(losses)), window, "same")
    return float(rates[smoothed.argmin()] / 10)
