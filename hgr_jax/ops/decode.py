"""Turning a yes or no for each frame into segments, one frame at a time."""

from typing import NamedTuple

import jax
import jax.numpy as jnp


class Segment(NamedTuple):
    """The segment that is forming, under way or just closed. Frame numbers are the caller's; `end` is exclusive.

    Attributes:
        open: Enough positive frames have come in a row, and the segment has not ended.
        closed: It ended at this very frame.
        evidence: The sum of the evidence of its positive frames.
    """

    start: jax.Array
    end: jax.Array
    open: jax.Array
    closed: jax.Array
    evidence: jax.Array


def no_segment(evidence_size: int = 0) -> Segment:
    """The state before the first frame."""
    never = jnp.int32(-(2**30))
    return Segment(never, never, jnp.bool_(False), jnp.bool_(False), jnp.zeros(evidence_size))


def extend(
    segment: Segment,
    time: jax.Array,
    positive: jax.Array,
    *,
    onset: jax.Array | int,
    offset: jax.Array | int,
    evidence: jax.Array | float = 0.0,
    stop: jax.Array | bool = False,
) -> Segment:
    """Takes frame `time`. `onset` positive frames in a row open a segment and `offset` negative ones close it.

    The segment runs from the first of those positive frames to its last positive frame. `stop` closes it at once.
    """
    positive &= jnp.logical_not(stop)
    begins = positive & ~segment.open & (segment.end != time)
    start = jnp.where(begins, time, segment.start)
    end = jnp.where(positive, time + 1, segment.end)
    total = jnp.where(begins, 0.0, segment.evidence) + jnp.where(positive, evidence, 0.0)
    closed = segment.open & (stop | (time + 1 - end >= offset))
    return Segment(start, end, (segment.open | (positive & (end - start >= onset))) & ~closed, closed, total)
