"""A kinematic hand that makes synthetic, labelled recordings and clips for any hand skeleton."""

from hgr_jax.data.simulator.examples import (
    simulate_clip,
    simulate_idle,
    simulate_recording,
    simulated_clips,
    simulated_recordings,
)
from hgr_jax.data.simulator.gestures import LABELS

__all__ = ["LABELS", "simulate_clip", "simulate_idle", "simulate_recording", "simulated_clips", "simulated_recordings"]
