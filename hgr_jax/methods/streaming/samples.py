"""The stretches that a streaming detector learns from: as recorded, busy pauses, visits and splices."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from hgr_jax.data.feed.timeline import Timeline
from hgr_jax.events import GAP_SECONDS
from hgr_jax.ops.augment import rotation_matrix
from hgr_jax.ops.invariants import hand_size
from hgr_jax.skeletons import Skeleton

_PIECES = 4  # The most in one splice.
_PAUSE_PIECES = 0.15  # The share of pieces that are cut from a pause.
_CANDIDATES = 6  # Moments of pauses, of which a busy one is taken.
_MOVES = 0.15  # Hand sizes. A gesture that stays within this around its middle is a pose, and has no way back.

# In seconds.
_CLEARANCE = 0.6  # Played backwards, the way into a gesture and out of it would look like one.
_CONTEXT = 0.5  # The most that a piece keeps on either side of its gesture.
_LEAD_IN = 1.1  # The most that a splice shows before its first piece.
_BRIEF = 1.5  # No longer gesture is repeated, and a splice may begin inside one.


class Stretch(NamedTuple):
    """Frames, and what goes on in each.

    Attributes:
        run: A number that changes where a gesture or a pause begins.
        length: The frames that this gesture or pause has in its recording.
        link: The frame is made up, and leads from one spliced gesture to the next.
        since: The frames since this gesture or pause began, or very many if its track began with it.
        tracked: The hand has not yet left.
    """

    frames: jax.Array
    label: jax.Array
    run: jax.Array
    length: jax.Array
    link: jax.Array
    since: jax.Array
    tracked: jax.Array


def recorded(timeline: Timeline, times: jax.Array, anchor: jax.Array) -> Stretch:
    """The frames at `times`, counted from frame `anchor`."""
    places = timeline.locate(times, anchor)
    start, end = timeline.run[places].T
    first, last = timeline.track[anchor]
    since = jnp.where(start > first, places - start, len(timeline.frames))
    frames, link = timeline.read(times, anchor), jnp.zeros(len(times), bool)
    return Stretch(frames, timeline.label[places], start, end - start, link, since, times < last - anchor)


class Visit(NamedTuple):
    """A hand that rises into view, performs at once and sinks.

    Attributes:
        times: Of its frames, counted from frame `anchor`.
        away: For each frame, the share of the way out of view.
        tracked: It has not yet been lost for longer than a gap.
    """

    times: jax.Array
    anchor: jax.Array
    away: jax.Array
    tracked: jax.Array


def visit(draws: jax.Array, timeline: Timeline, times: jax.Array, fps: float, idle: int) -> Visit:
    """From eight uniform `draws`, and `times` that are 0 at the first frame that is taught."""
    choice, kind, stay, rising, found, wait, sinking, lost = draws
    gesture, pause = (_pick(*each, choice) for each in zip(timeline[4:6], timeline.counts[1:], strict=True))
    anchor = jnp.where(kind < _PAUSE_PIECES, pause, gesture)
    length = timeline.run[anchor, 1] - anchor
    length = jnp.where(timeline.label[anchor] == idle, jnp.minimum(length, 1.5 * stay * fps), length)
    rising, sinking = ((0.35 + 0.55 * each) * fps for each in (rising, sinking))
    leaves = length + wait**2 * fps
    gone = leaves + (0.35 + 0.4 * lost) * sinking
    times = jnp.maximum(times, 0) - (0.35 + 0.6 * found) * rising - 0.3 * stay * fps
    held = jnp.minimum(times, gone)  # A tracker repeats the last frame for a while.
    share = jnp.clip(jnp.maximum(-(held + 0.3 * stay * fps) / rising, (held - leaves) / sinking), 0, 1)
    return Visit(held, anchor, share * share * (3 - 2 * share), times < gone + GAP_SECONDS * fps)


def carried_away(draws: jax.Array, frames: jax.Array, away: jax.Array, skeleton: Skeleton) -> jax.Array:
    """Moves and tips a hand by `away` `[time]` of a way out of view, mostly downwards. It takes four `draws`."""
    heading, far, tipped, rolled = draws
    heading = (2 * heading - 1) ** 3 * jnp.pi / 2
    _, y, z = skeleton.axes
    way = jnp.stack([jnp.sin(heading), -y * jnp.cos(heading), 0]) * (1 + 3 * far) * hand_size(frames[0], skeleton)
    tip = -y * z * 1.3 * tipped * (skeleton.dimensions == 3)
    turn = rotation_matrix(jnp.stack([tip, 0, rolled - 0.5])) - jnp.eye(3)
    return frames + away[:, None, None] * (way + ((frames - frames[:, :1])[..., None, :] * turn).sum(-1))


def busy_pause(key: jax.Array, timeline: Timeline, times: jax.Array, fps: float) -> tuple[jax.Array, jax.Array]:
    """The times and anchor of a hard negative: a pause in which the hand moves, half of the time played backwards."""
    places, (choice, turn, *_) = jax.random.uniform(key, (2, _CANDIDATES))
    moments = _pick(timeline.pauses, timeline.counts[2], places)
    steps = jax.vmap(timeline.read, (None, 0))(jnp.array([0, 0.08 * fps]), moments)
    speed = jnp.linalg.norm(steps[:, 1] - steps[:, 0], axis=-1).max(1)
    anchor, backwards = moments[(jnp.cumsum(speed)[:-1] < choice * speed.sum()).sum()], turn < 0.5
    first, end = timeline.run[anchor] - anchor
    margin = jnp.minimum(backwards * _CLEARANCE * fps, (end - 1 - first) / 2)
    return jnp.clip(jnp.where(backwards, -times, times), first + margin, end - 1 - margin), anchor


def _pick(frames: jax.Array, count: jax.Array, draws: jax.Array) -> jax.Array:
    return frames[(draws * count).astype(jnp.int32)]


class _Pieces(NamedTuple):
    """Each is read from `lead` frames before its `anchor` for `span` frames, and `gap` frames lead to the next."""

    anchor: jax.Array
    lead: jax.Array
    span: jax.Array
    gap: jax.Array


def spliced(
    key: jax.Array, timeline: Timeline, times: jax.Array, config: ConfigDict, skeleton: Skeleton, fps: float, idle: int
) -> Stretch:
    """Two or more gestures in quick succession, or one repeated with a quick way back. `idle` labels the links.

    `times` rise from about 0. In a link one piece fades into the next, and each may go on moving as it was recorded.
    """
    draws = jax.random.uniform(key, (16, _PIECES))  # All at once, since each call adds much to the compile time.
    pieces, repeated = _pieces(draws[:8], timeline, config, skeleton, fps, idle)
    (more, skipped, lead_in, eased), (coasts, returns, *_) = draws[8:10]
    times += jnp.maximum(pieces.span[0] - _BRIEF * fps, 0) * skipped**0.5 - (0.1 + 0.9 * lead_in) * _LEAD_IN * fps

    begins = jnp.cumsum(pieces.span + pieces.gap) - pieces.span - pieces.gap
    last = 1 + (more * (_PIECES - 1)).astype(jnp.int32)
    this = jnp.clip((times[:, None] >= begins).sum(1) - 1, 0, last)
    following = jnp.minimum(this + 1, last)
    past = jnp.where(this < last, jnp.maximum(times - begins[this] - pieces.span[this], 0), 0)
    pace = draws[10] * (coasts < 0.6)
    own = times - begins[this] - past * (1 - pace[this]) - pieces.lead[this]
    # The hand may come back once more, and rest where the gesture would begin.
    rests = repeated & (returns < config.returns) & (this == last)
    own = jnp.where(rests, 0, own)
    coming = jnp.minimum(times - begins[following], 0) * pace[following] - pieces.lead[following]

    scale, shift = _placement(draws[11:], timeline, pieces, repeated, skeleton)
    leaving, arriving = (
        _at(timeline, *each) for each in ((own, pieces.anchor[this]), (coming, pieces.anchor[following]))
    )
    one = leaving.frames * scale[this] + shift[this]
    two = arriving.frames * scale[following] + shift[following]
    share = jnp.minimum(past / pieces.gap[this], 1)[:, None, None]
    share = jnp.where(eased < 0.5, share, share * share * (3 - 2 * share))
    if len(skeleton.parts) > 1:  # An absent hand is zeros. It comes or goes at once.
        share = jnp.where((one != 0).any(-1, keepdims=True) & (two != 0).any(-1, keepdims=True), share, share > 0.5)
    link = past > 0.5
    label, run = jnp.where(link | rests, idle, leaving.label), leaving.run + this * len(timeline.frames)
    run, tracked = jnp.where(link | rests, -1, run), leaving.tracked | (this < last)
    return Stretch(one + share * (two - one), label, run, leaving.length, link, leaving.since, tracked)


def _at(timeline: Timeline, times: jax.Array, anchors: jax.Array) -> Stretch:
    """`recorded`, with an anchor for each time."""
    return jax.tree.map(lambda leaf: leaf[:, 0], jax.vmap(recorded, (None, 0, 0))(timeline, times[:, None], anchors))


def _pieces(
    draws: jax.Array, timeline: Timeline, config: ConfigDict, skeleton: Skeleton, fps: float, idle: int
) -> tuple[_Pieces, jax.Array]:
    gesture, pause, kind, pause_length, lead, tail, gap, (repeats, tight, *_) = draws
    gestures = _pick(timeline.gestures, timeline.counts[1], gesture)
    pauses = _pick(timeline.pauses, timeline.counts[2], pause)
    frames = timeline.run[gestures[0], 1] - gestures[0]
    middle = timeline.read(frames * jnp.linspace(0.3, 0.7, 5), gestures[0])
    moves = jnp.ptp(middle, axis=0).max() > _MOVES * hand_size(middle[0], skeleton)
    repeated = (repeats < config.repeated) & (frames < _BRIEF * fps) & moves
    anchor = jnp.where(repeated, gestures[0], jnp.where(kind < _PAUSE_PIECES, pauses, gestures))
    length = timeline.run[anchor, 1] - anchor
    length = jnp.where(timeline.label[anchor] == idle, jnp.minimum(length, (0.4 + 0.8 * pause_length) * fps), length)
    lead, tail = jnp.where(repeated | (tight < 0.5), 0, jnp.stack([lead, tail]) ** 2 * _CONTEXT * fps)
    shortest, longest = jnp.where(repeated, jnp.array(config.way_back), jnp.array(config.gap))
    gap = jnp.maximum((shortest + gap**2 * (longest - shortest)) * fps, 2)
    return _Pieces(anchor, lead, lead + length - 1 + tail, gap), repeated


def _placement(
    draws: jax.Array, timeline: Timeline, pieces: _Pieces, repeated: jax.Array, skeleton: Skeleton
) -> tuple[jax.Array, jax.Array]:
    """A factor and a shift for each piece, so that one hand seems to do them all, each near where the last ended."""
    if len(skeleton.parts) > 1:
        return jnp.ones((_PIECES, 1, 1)), jnp.zeros((_PIECES, 1, 1))
    first, last = (_at(timeline, times, pieces.anchor).frames for times in (-pieces.lead, pieces.span - pieces.lead))
    size = hand_size(first, skeleton)
    scale = (size[0] / size)[:, None]
    travel = (last[:, 0] - first[:, 0]) * scale
    back = -travel * (0.6 + 0.5 * draws[0, :, None])
    step = (1.4 * draws[1:4].T - 0.7) * size[0] * (draws[4, :, None] < 0.6)
    # A sensor may never show the root moving along some axis.
    moves = travel + jnp.where(repeated, back, step * (travel != 0).any(0))
    return scale[:, None], (jnp.cumsum(moves, axis=0) - moves - first[:, 0] * scale)[:, None]
