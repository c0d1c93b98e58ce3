"""What each head should say at each frame of a stretch, and how much that counts."""

import jax
import jax.numpy as jnp

from hgr_jax.methods.streaming.decoder import BOUNDS_SECONDS
from hgr_jax.methods.streaming.samples import Stretch
from hgr_jax.models.streaming import Heads

_LINK_WEIGHT = 4.0  # The few frames between two gestures are all that keeps them apart.
_BOUNDS_WEIGHTS = (2.0, 4.0)

# In seconds.
_WARM_UP = 0.8
_WAY_BACK = 1.2  # For this long after a gesture, a movement may be its way back.
_OVERLAP = 0.1  # A verdict lasts this far into the next gesture.
_LONG = 1.5  # A gesture that shows for this long has a known length, even if it began before the stretch.


def targets(stretch: Stretch, *, idle: int, fps: float, delay: int, verdict: int) -> tuple[Heads, Heads]:
    """The targets and their weights. `idle` is the label of a pause, and `delay` and `verdict` are in frames."""
    label, time = stretch.label, jnp.arange(len(stretch.label))
    gesture, changes = label != idle, jnp.diff(stretch.run, prepend=stretch.run[0]) != 0
    start = jax.lax.cummax(jnp.where(changes & gesture, time, 0))
    end = jax.lax.cummax(jnp.where(changes & jnp.roll(gesture, 1), time, -len(time) - 2 * verdict))
    last, since = jnp.maximum(end - 1, 0), time - end
    length = end - start[last]

    # A stretch may begin inside a gesture. Asking for that at once would teach the network to fire on a cold start.
    # Nor can a way back be told from a gesture, if the stretch begins after the way there.
    blind = (stretch.run == stretch.run[0]) & (stretch.since < _WAY_BACK * fps)
    warm = jnp.where(gesture, (start > 0) | (time >= _WARM_UP * fps), ~blind) & stretch.tracked
    # A brief gesture has few frames, and must count for about as much as a long one.
    weight = warm * jnp.where(gesture, (fps / stretch.length) ** 0.5, jnp.where(stretch.link, _LINK_WEIGHT, 1.0))
    then = jnp.maximum(time - delay, 0)
    ended = stretch.tracked & (since < verdict) & ~(gesture & (time - start >= _OVERLAP * fps))
    asked = jnp.where(ended, warm[last], gesture | warm & (since >= 1.5 * verdict))  # It is free while it fades.
    asked &= stretch.tracked

    log_length = jnp.log(jnp.clip(length, 1, 2 * _LONG * fps) / (BOUNDS_SECONDS[1] * fps))
    bounds = jnp.stack([since / (BOUNDS_SECONDS[0] * fps), log_length], axis=-1)
    known = jnp.stack([warm[last], (start[last] > 0) | (length >= _LONG * fps)], axis=-1) & ended[:, None]
    return (
        Heads(frame=label[then], verdict=jnp.where(ended, label[last], idle), now=label, bounds=bounds),
        Heads(weight[then] * (time >= delay), asked.astype(jnp.float32), weight, known * jnp.array(_BOUNDS_WEIGHTS)),
    )
