"""From the streaming network's heads to final events, one frame at a time.

A segment lasts while the `frame` head says that a gesture is likelier than none. It closes once the `verdict` head
says that this gesture has ended, or else after a patience.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from hgr_jax.methods.detection import NO_LABEL, Output
from hgr_jax.models.streaming import Heads

BOUNDS_SECONDS = (0.2, 0.6)
"""The units of the `bounds` head: of the time since a gesture ended, and of the length whose log it gives."""

BRIEF_SECONDS = 1.2
"""A longer gesture is plain from its frames alone, and has the bounds of its segment."""

_FADE_SECONDS = (0.6, 0.1)  # Within a segment, a verdict and its bounds were premature. They fade this fast.
_MEMORY_SECONDS = 2.0  # The `now` head speaks before a segment opens. Until then its word fades this slowly.
_OTHER = 0.15  # With less than this share of a gesture's probability, a segment's class has given way to another,
_SETTLED_SECONDS = 0.1  # once the segment is this old.
_EARLIER = 0.8  # Of the frames that an event lacks, this share goes before it.
_SURE = 0.01  # No head counts as surer than this from 0 or 1.


class Segment(NamedTuple):
    """What the heads have said since a segment opened. Its frames are those that the `frame` head speaks of.

    Attributes:
        evidence: For each class, the sum of the `frame` head's probabilities.
        peak: The highest of those.
        verdict: The highest of the `verdict` head's.
        now: The highest of the `now` head's, since the last segment.
        bounds: Sums weighted by the verdict: of 1, of the frames since the gesture's end, and of its log length.
    """

    open: jax.Array
    start: jax.Array
    end: jax.Array
    evidence: jax.Array
    peak: jax.Array
    verdict: jax.Array
    now: jax.Array
    bounds: jax.Array


class Decoder(NamedTuple):
    """The segment, and the first frame that an event may have: where the track began, or the last segment's middle."""

    since: jax.Array
    segment: Segment


def start_decoder(num_classes: int) -> Decoder:
    zero, nothing = jnp.int32(0), jnp.zeros(num_classes)
    return Decoder(zero, Segment(jnp.bool_(False), zero, zero, nothing, nothing, nothing, nothing, jnp.zeros(3)))


def uncalibrated() -> dict[str, jax.Array]:
    """What is fitted after training: the line from the heads' peaks to the score, and an event's fewest frames."""
    return {"slope": jnp.float32(1), "bias": jnp.float32(0), "shortest": jnp.float32(1)}


def step(
    fitted: dict[str, jax.Array],
    decoder: Decoder,
    heads: Heads,
    time: jax.Array,
    fresh: jax.Array,
    stop: jax.Array,
    *,
    fps: float,
    delay: int,
    patience: int,
) -> tuple[Decoder, Output]:
    """Takes the heads of frame `time`. Every segment that closes is put out, whatever its score."""
    frame, verdict = jax.nn.softmax(jnp.stack([heads.frame, heads.verdict]))[:, :-1]
    since, before = jnp.where(fresh, time, decoder.since), decoder.segment
    likely = (frame.sum() > 0.5) & (time - delay >= since) & ~stop
    settled = before.open & (before.end - before.start > _SETTLED_SECONDS * fps)
    other = likely & settled & (frame[before.evidence.argmax()] < _OTHER * frame.sum())
    segment = _extend(before, frame, verdict, heads, time - delay, likely & ~other, fps)

    label, length, quiet = segment.evidence.argmax(), segment.end - segment.start, time - delay + 1 - segment.end
    ended = (quiet > 0) & ((segment.verdict[label] > 0.5) | (2 * quiet >= length) | (quiet >= patience))
    closed = segment.open & (ended | other | stop)

    brief = length < BRIEF_SECONDS * fps
    verdicts = jnp.where(brief & ~stop, segment.verdict, segment.peak)
    peaks = jnp.clip(jnp.stack([segment.peak, segment.now, verdicts])[:, label], _SURE, 1 - _SURE)
    start, end = _bounds(segment, time, jnp.minimum(segment.verdict[label], 0.5) * brief)
    lacking = jnp.maximum(fitted["shortest"] - (end - start), 0)
    start -= jnp.floor(_EARLIER * lacking + 0.5).astype(jnp.int32)
    end += jnp.floor((1 - _EARLIER) * lacking + 0.5).astype(jnp.int32)
    output = Output(
        label=jnp.where(closed, label, NO_LABEL),
        start=jnp.maximum(start, since),
        end=end,
        score=jax.nn.sigmoid(fitted["slope"] * jnp.log(peaks / (1 - peaks)).mean() + fitted["bias"]),
        current=jnp.where(segment.open & ~closed, label, NO_LABEL),
    )
    since = jnp.where(closed, segment.start + length // 2, since)
    return Decoder(since, segment._replace(open=segment.open & ~closed, now=segment.now * ~closed)), output


def _extend(
    segment: Segment,
    frame: jax.Array,
    verdict: jax.Array,
    heads: Heads,
    moment: jax.Array,
    inside: jax.Array,
    fps: float,
) -> Segment:
    """Adds what the heads say now. `moment` is the frame that `frame` speaks of, and may lie `inside` the segment."""
    kept = segment.open.astype(jnp.float32)
    verdict_kept, bounds_kept = (kept * jnp.where(inside, jnp.exp(-1 / (each * fps)), 1.0) for each in _FADE_SECONDS)
    evidence = kept * segment.evidence + inside * frame
    assert heads.now is not None and heads.bounds is not None
    now_kept = jnp.where(segment.open, 1.0, math.exp(-1 / (_MEMORY_SECONDS * fps)))
    estimate = jnp.stack([jnp.float32(1), heads.bounds[0] * BOUNDS_SECONDS[0] * fps, heads.bounds[1]])
    estimate += jnp.array([0, 0, jnp.log(BOUNDS_SECONDS[1] * fps)], jnp.float32)
    aged = segment.bounds + segment.bounds[0] * jnp.array([0, 1, 0], jnp.float32)
    return Segment(
        open=segment.open | inside,
        start=jnp.where(segment.open, segment.start, moment),
        end=jnp.where(inside, moment + 1, segment.end),
        evidence=evidence,
        peak=jnp.maximum(kept * segment.peak, inside * frame),
        verdict=jnp.maximum(verdict_kept * segment.verdict, verdict),
        now=jnp.maximum(now_kept * segment.now, jax.nn.softmax(heads.now)[:-1]),
        bounds=bounds_kept * aged + verdict[evidence.argmax()] ** 2 * estimate,
    )


def _bounds(segment: Segment, time: jax.Array, share: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The segment's own bounds, moved by `share` of the way to the learned ones."""
    ago, log_length = segment.bounds[1:] / jnp.maximum(segment.bounds[0], 1e-12)
    own = jnp.stack([segment.start, segment.end])
    learned = -jnp.stack([ago + jnp.exp(jnp.minimum(log_length, 10.0)), ago])
    start, end = own + jnp.floor(share * (learned - (own - time)) + 0.5).astype(jnp.int32)
    return start, jnp.maximum(end, start + 1)
