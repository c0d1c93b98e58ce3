"""A kinematic hand that makes synthetic, labelled recordings and clips for any hand skeleton."""

from hgr_jax.data.simulator.examples import (
    natural_recordings,
    simulate_clip,
    simulate_idle,
    simulate_natural,
    simulate_recording,
    simulated_clips,
    simulated_recordings,
)
from hgr_jax.data.simulator.gestures import LABELS
from hgr_jax.data.simulator.sensor import can_simulate

__all__ = [
    "LABELS",
    "can_simulate",
    "natural_recordings",
    "simulate_clip",
    "simulate_idle",
    "simulate_natural",
    "simulate_recording",
    "simulated_clips",
    "simulated_recordings",
]
