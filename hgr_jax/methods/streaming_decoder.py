"""From the streaming network's logits to scored events, and the choice of its settings on validation data."""

import itertools
import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from hgr_jax.events import Event
from hgr_jax.methods.detection import NO_LABEL, Output
from hgr_jax.methods.timeline import Timeline
from hgr_jax.metrics.calibration import fit_platt
from hgr_jax.metrics.matching import match_strict, overlap
from hgr_jax.models.streaming import Heads
from hgr_jax.ops import augment, decode

_log = logging.getLogger(__name__)

Settings = dict[str, jax.Array]
"""`enter` and `stay`: the probability of a gesture that begins a segment and that keeps one going. `onset` and
`offset`: the run rules. `pad`: frames added at each end. `slope` and `bias`: the calibration of the score."""

# Validation is played at these speeds and from these angles too, since a few clean recordings tell no settings apart.
_REPLAYS = ((1.0, (0, 0, 0)), (0.8, (10, -15, 10)), (1.25, (-10, 15, -10)), (1.1, (10, 15, -10)))
_MOST_FRAMES = 60_000  # Of validation data, which is plenty.
_SURE = 1e-4


class Decoder(NamedTuple):
    """The time at which the track began, and the segment."""

    since: jax.Array
    segment: decode.Segment


def _settings(fps: float, enter: float, stay: float, offset: float) -> Settings:
    frames = {"onset": max(round(0.06 * fps), 1), "offset": max(round(offset * fps), 1), "pad": 0}
    shares = {"enter": enter, "stay": stay, "slope": 1.0, "bias": 0.0}
    return {key: jnp.int32(value) for key, value in frames.items()} | jax.tree.map(jnp.float32, shares)


def default_settings(fps: float) -> Settings:
    """What a model decodes with when there is no validation data."""
    return _settings(fps, 0.5, 0.5, 0.1)


def step(
    settings: Settings,
    decoder: Decoder,
    heads: Heads,
    time: jax.Array,
    *,
    delay: int,
    fresh: jax.Array,
    stop: jax.Array,
) -> tuple[Decoder, Output]:
    """Takes the logits of frame `time`. Every segment that closes is put out, whatever its score."""
    frame, verdict = jax.nn.softmax(jnp.stack(heads))
    since = jnp.where(fresh, time, decoder.since)
    likely = 1 - frame[-1] > jnp.where(decoder.segment.open, settings["stay"], settings["enter"])
    rules = {"onset": settings["onset"], "offset": settings["offset"], "evidence": frame, "stop": stop}
    segment = decode.extend(decoder.segment, time - delay, likely & (time - delay >= since), **rules)
    mean = segment.evidence[:-1] / jnp.maximum(segment.evidence.sum(), _SURE)
    belief = (mean + verdict[:-1]) / 2
    confidence = jnp.clip(belief.max(), _SURE, 1 - _SURE)
    output = Output(
        label=jnp.where(segment.closed, belief.argmax(), NO_LABEL),
        start=jnp.maximum(segment.start - settings["pad"], since),
        end=segment.end + settings["pad"],
        score=jax.nn.sigmoid(settings["slope"] * jnp.log(confidence / (1 - confidence)) + settings["bias"]),
        current=jnp.where(segment.open, mean.argmax(), NO_LABEL),
    )
    return Decoder(since, segment), output


def tune(listen: Callable[[jax.Array, jax.Array], Heads], timeline: Timeline, delay: int, fps: float) -> Settings:
    """Tries a grid of settings on validation recordings, calibrates each, and returns the best under `strict`.

    A hit counts for more the better its bounds are, so that settings differ even where all find every gesture.
    """
    frames, fresh, truth = _replay(timeline)
    grid = [
        _settings(fps, enter, enter * share, offset)
        for enter, share, offset in itertools.product((0.35, 0.5, 0.65, 0.8), (0.6, 1.0), (0.08, 0.12))
    ]

    @jax.jit
    def decode_all(frames: jax.Array, fresh: jax.Array, grid: Settings) -> Output:
        heads = listen(frames, fresh)
        inputs = heads, jnp.arange(len(fresh)), fresh, jnp.roll(fresh, -1)

        def run(settings: Settings) -> Output:
            start = Decoder(jnp.int32(0), decode.no_segment(heads.frame.shape[-1]))
            return jax.lax.scan(
                lambda state, x: step(settings, state, x[0], x[1], delay=delay, fresh=x[2], stop=x[3]), start, inputs
            )[1]

        return jax.vmap(run)(grid)

    outputs = jax.device_get(decode_all(frames, fresh, jax.tree.map(lambda *values: np.stack(values), *grid)))
    trials = []
    for settings, *rows in zip(grid, *outputs[:4], strict=True):
        found = list(zip(*(row[rows[0] >= 0].tolist() for row in rows), strict=True))
        for pad in sorted({round(seconds * fps) for seconds in (0, 0.02, 0.04)}):
            events = [Event(str(label), start - pad, end + pad, score=score) for label, start, end, score in found]
            quality, slope, bias = _judge(truth, events)
            trials.append(
                (quality, settings | {"pad": np.int32(pad), "slope": np.float32(slope), "bias": np.float32(bias)})
            )
    quality, best = max(trials, key=lambda trial: trial[0])
    chosen = ", ".join(f"{key} {float(value):.3g}" for key, value in best.items())
    _log.info("Decoder chosen on validation data, with quality %.3f: %s.", quality, chosen)
    return best


def _replay(timeline: Timeline) -> tuple[np.ndarray, np.ndarray, list[Event]]:
    """The frames of every replay in a row, where each track begins, and the true events."""
    timeline = jax.device_get(timeline)
    frames, fresh, truth, offset = [], [], [], 0
    for speed, degrees in _REPLAYS:
        times = np.arange(0, min(len(timeline.frames), _MOST_FRAMES) - 1, speed)
        low = times.astype(int)
        high = np.minimum(low + 1, timeline.track[low, 1] - 1)
        between = timeline.frames[low] + (times - low)[:, None, None] * (timeline.frames[high] - timeline.frames[low])
        frames.append(np.float32(between @ np.asarray(augment.rotation_matrix(jnp.deg2rad(jnp.array(degrees)))).T))
        fresh.append(np.diff(timeline.track[low, 0], prepend=-1) != 0)
        for gesture in timeline.gestures[timeline.gestures < times[-1]]:
            start, end = offset + np.searchsorted(times, timeline.run[gesture])
            truth.append(Event(str(timeline.label[gesture]), int(start), int(end)))
        offset += len(times)
    return np.concatenate(frames), np.concatenate(fresh), truth


def _judge(truth: Sequence[Event], events: Sequence[Event]) -> tuple[float, float, float]:
    """The quality of the events that are more likely right than wrong, and the calibration that says which are."""
    hits = {event: gesture for gesture, event in match_strict(truth, events).hits}
    logits = special.logit([event.score for event in events])
    slope, bias = fit_platt(logits, [event in hits for event in events])
    kept = [event for event, logit in zip(events, logits, strict=True) if slope * logit + bias >= 0]
    pairs = [(hits[event], event) for event in kept if event in hits]
    shares = [overlap(a, b) / (max(a.end, b.end) - min(a.start, b.start)) for a, b in pairs]
    return (len(pairs) + sum(shares)) / 2 / max(len(truth) + len(kept) - len(pairs), 1), slope, bias
