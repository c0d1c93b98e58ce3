"""The hands in a file, and the one that is read. A file's own left and right only select: they mirror nothing."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hgr_jax.data.recordings.lost import tracked_frames
from hgr_jax.data.recordings.timing import plain_name
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import SKELETONS, Skeleton

SIDE = re.compile(r"(?:^|_)(?:(l)(?:eft)?|r(?:ight)?)(?:h|_?hand)?(?:_|$)")
# The pose with its visibility, then no face, a face, or one with irises. The left and the right hand follow.
_HOLISTIC = (258, 1662, 1692)

Hands = Mapping[str, np.ndarray]

logger = logging.getLogger(__name__)


def side_of(label: str) -> str | None:
    match = SIDE.search(plain_name(label))
    return match and ("left" if match[1] else "right")


def holistic(width: int, skeleton: Skeleton) -> Hands:
    """The columns `[joint, axis]` of each hand, if MediaPipe Holistic's rows have that many values."""
    if width not in _HOLISTIC or skeleton.single.joints != SKELETONS["mediapipe"].joints:
        return {}
    left, right = np.arange(width - 126, width).reshape(2, 21, 3)[..., : skeleton.dimensions]
    return {"left": left, "right": right}


def pick(hands: Hands, skeleton: Skeleton, hand: str | None, path: Path, told_by: str = "") -> np.ndarray:
    """Of `[time, joint, axis]` for each label, one hand, or the left and the right if the skeleton has both."""
    if (first := next(iter(hands.values()))).shape[1] == skeleton.num_joints:
        return _one_hand(hands, hand, path, told_by)
    sides = {side_of(label): frames for label, frames in hands.items() if tracked_frames(frames).any()}
    if None in sides:
        raise HgrError(f"{path} does not call each hand left or right, and the {skeleton.name} skeleton has both.")
    return np.concatenate([sides.get(side, np.full_like(first, np.nan)) for side in ("left", "right")], 1)


def is_another(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """For pairs of frames, whether the hand jumps by half its size, or turns into its mirror image."""
    jumps = np.abs(after - before).mean(1).max(1) > np.ptp(before, axis=1).max(1) / 2
    one, other = (each[..., 0] - each[..., :1, 0] for each in (before, after))
    return jumps | (2 * np.abs(other + one).sum(1) < np.abs(other - one).sum(1))


def _one_hand(hands: Hands, hand: str | None, path: Path, told_by: str) -> np.ndarray:
    """The only hand that is seen, or else that on the side of `hand`."""
    shown = {label: tracked_frames(frames) for label, frames in hands.items()} if [*hands] != [""] else {}
    seen = [label for label in shown if shown[label].any()] or [next(iter(hands))]
    if len(seen) == 1:
        if (side := side_of(seen[0])) and hand not in (side, "both") and (hand or side == "left"):
            logger.warning("%s shows only a hand that it calls %s. If that is so, add --hand %s.", path, side, side)
        return hands[seen[0]]
    if sum(shown[label] for label in seen).max() == 1:  # type: ignore[union-attr]
        # A tracker mistakes the side now and then, or numbers a hand anew. The hand then stays where it was.
        merged, owners = np.full_like(hands[seen[0]], np.nan), np.full(len(hands[seen[0]]), -1)
        for owner, label in enumerate(seen):
            merged[shown[label]], owners[shown[label]] = hands[label][shown[label]], owner
        [rows] = np.nonzero(owners >= 0)
        [changes] = np.nonzero(np.diff(owners[rows]))
        if is_another(merged[rows[changes]], merged[rows[changes + 1]]).mean() < 0.5 or not any(map(side_of, seen)):
            return merged
    if len(chosen := [label for label in seen if hand and side_of(label) == hand]) == 1:
        return hands[chosen[0]]
    sided = {"left", "right"} <= {*map(side_of, seen)} and not chosen
    raise HgrError(
        f"{path}{told_by and ': '}{told_by} shows two hands, {seen[0]!r} and {seen[1]!r}. "
        + ("Choose one with --hand left or --hand right." if sided else "Call one left and one right, or keep one.")
    )
