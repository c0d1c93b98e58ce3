"""From the streaming network's logits to scored events, and the choice of its settings on validation data."""

import itertools
import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict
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
"""The chosen value of each key of `config.decoder`, durations in frames, the score's `slope` and `bias`,
and each class's `usual` length."""

_DURATIONS = {
    "onset": 1,
    "offset": 1,
    "patience": 0,
    "verdict": 0,
    "echo": 0,
}  # With the fewest frames that each may be.

# Validation is played at these speeds and from these angles too, since a few clean recordings tell no settings apart.
_REPLAYS = ((1.0, (0, 0, 0)), (0.8, (10, -15, 10)), (1.25, (-10, 15, -10)), (1.1, (10, 15, -10)))
_MOST_FRAMES = 60_000  # Of validation data, which is plenty.
_SURE = 1e-4
_LIKELY = 0.7  # The confidence of a segment whose echo is dropped.
_BRIEF_SECONDS = 0.6


class Decoder(NamedTuple):
    """The time at which the track began, the segment, and the label and end of the last likely event."""

    since: jax.Array
    segment: decode.Segment
    last_label: jax.Array
    last_end: jax.Array


def start_decoder(num_classes: int) -> Decoder:
    return Decoder(jnp.int32(0), decode.no_segment(num_classes), jnp.int32(NO_LABEL), jnp.int32(0))


def usual_lengths(timeline: Timeline, num_classes: int, fps: float) -> np.ndarray:
    """The median length of each class's gestures. Only a brief gesture has one: a pose lasts as long as it is held."""
    lengths, labels = np.diff(timeline.run[timeline.gestures])[:, 0], np.asarray(timeline.label[timeline.gestures])
    medians = [np.median(lengths[labels == label]) if label in labels else 0 for label in range(num_classes)]
    return np.minimum(medians, _BRIEF_SECONDS * fps).astype(np.float32)


def candidates(choices: ConfigDict, fps: float, usual: np.ndarray) -> list[Settings]:
    """Every combination of the choices, not yet calibrated. The first is that of each first choice."""

    def value(key: str, choice: float) -> Any:
        return np.int32(max(round(choice * fps), _DURATIONS[key])) if key in _DURATIONS else np.float32(choice)

    options = {key: dict.fromkeys(value(key, choice) for choice in each) for key, each in choices.items()}
    fixed: dict[str, Any] = {"slope": np.float32(1), "bias": np.float32(0), "usual": usual}
    return [dict(zip(options, values, strict=True)) | fixed for values in itertools.product(*options.values())]


def step(
    settings: Settings,
    decoder: Decoder,
    heads: Heads,
    time: jax.Array,
    fresh: jax.Array,
    stop: jax.Array,
    *,
    delay: int,
) -> tuple[Decoder, Output]:
    """Takes the logits of frame `time`. Every segment that closes is put out, whatever its score, but for an echo."""
    frame, verdict = jax.nn.softmax(jnp.stack(heads))
    since = jnp.where(fresh, time, decoder.since)
    likely = 1 - frame[-1] > settings["enter"] * jnp.where(decoder.segment.open, settings["stay"], 1)
    # A held gesture may falter. While the verdict doubts that it has ended, wait for it, but at most half its length.
    held = decoder.segment
    doubted = verdict[held.evidence[:-1].argmax()] < settings["ended"]
    offset = jnp.maximum(settings["offset"], doubted * jnp.minimum(settings["patience"], (held.end - held.start) // 2))
    rules = {"onset": settings["onset"], "offset": offset, "evidence": frame, "stop": stop}
    segment = decode.extend(decoder.segment, time - delay, likely & (time - delay >= since), **rules)
    votes = segment.evidence + settings["verdict"] * verdict
    belief = votes[:-1] / jnp.maximum(votes.sum(), _SURE)
    label, confidence = belief.argmax(), jnp.clip(belief.max(), _SURE, 1 - _SURE)
    shortest = jnp.round(settings["shortest"] * settings["usual"][label]).astype(jnp.int32)
    pad = jnp.maximum(shortest - (segment.end - segment.start), 0)
    echo = (label == decoder.last_label) & (segment.start - decoder.last_end < settings["echo"])
    output = Output(
        label=jnp.where(segment.closed & ~echo, label, NO_LABEL),
        start=jnp.maximum(segment.start - (pad - pad // 2), since),
        end=segment.end + pad // 2,
        score=jax.nn.sigmoid(settings["slope"] * jnp.log(confidence / (1 - confidence)) + settings["bias"]),
        current=jnp.where(segment.open, segment.evidence[:-1].argmax(), NO_LABEL),
    )
    noted = segment.closed & (confidence > _LIKELY)
    last = jnp.where(noted, label, decoder.last_label), jnp.where(noted, segment.end, decoder.last_end)
    return Decoder(since, segment, *last), output


def tune(
    listen: Callable[[jax.Array, jax.Array], Heads], timeline: Timeline, grid: Sequence[Settings], delay: int
) -> Settings:
    """Tries each of `grid` on validation recordings, calibrates it, and returns the best under `strict`.

    A hit counts for more the better its bounds are, so that settings differ even where all find every gesture.
    """
    frames, fresh, truth = _replay(timeline)
    heads = jax.jit(listen)(frames, fresh)

    @jax.jit
    def run(settings: Settings, heads: Heads, fresh: jax.Array) -> Output:
        inputs = heads, jnp.arange(len(fresh)), fresh, jnp.roll(fresh, -1)
        start = start_decoder(heads.frame.shape[-1])
        return jax.lax.scan(lambda decoder, frame: step(settings, decoder, *frame, delay=delay), start, inputs)[1]

    def judge(settings: Settings) -> tuple[float, Settings]:
        output = jax.device_get(run(settings, heads, fresh))
        rows = zip(*(column[output.label >= 0].tolist() for column in output), strict=True)
        quality, *line = _judge(
            truth, [Event(str(label), start, end, None, score) for label, start, end, score, _ in rows]
        )
        return quality, settings | dict(zip(("slope", "bias"), jnp.float32(line), strict=True))

    quality, best = max(map(judge, grid), key=lambda trial: trial[0])
    chosen = ", ".join(f"{key} {float(value):.3g}" for key, value in best.items() if key != "usual")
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
    return (3 * len(pairs) + sum(shares)) / 4 / max(len(truth) + len(kept) - len(pairs), 1), slope, bias
