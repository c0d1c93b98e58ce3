"""Checks that frames look like the skeleton that they claim to be.

The limits lie beyond every clip of SHREC'17, SHREC'21, SBU, NVGesture and the webcam streams, with and without depth.
"""

import functools
from typing import NamedTuple

import numpy as np

from hgr_jax.data.recordings.lost import tracked_frames
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import SKELETONS, Skeleton

_SAMPLED_FRAMES = 16
_STRAIGHT = 0.5  # No wrong order makes limbs this straight.
_SHORT = 0.48  # Nor bones this short.
_MARGIN = 0.55  # By which another order must fit better.
_LONG, _CROOKED = 0.75, -0.1  # A fist is crooked too, and a body's bones are long, but neither is both.
_FEWEST_FRAMES = 4  # In fewer, a tracker's slip may look like a wrong order.
_ZIGZAGS = 10
_TWINS = {SKELETONS["openxr"].joints: "hololens2", SKELETONS["hololens2"].joints: "openxr"}
_REORDER = "Reorder them, or add a header that names the columns, such as x0, y0, z0."

# The SBU authors' formula for millimetres. It leaves y up, and the axes right-handed.
_SBU_SCALE = np.array([-2560, -1920, 10000 / 7.8125], np.float32)
_SBU_OFFSET = np.array([1280, 960, 0], np.float32)


class _Fit(NamedTuple):
    """How the limbs look. Joints in a random order have a length of 1 and a straightness of -0.5.

    Attributes:
        length: Of a bone, as a share of the mean distance between joints.
        straightness: The cosine between a bone and the one before it.
    """

    length: float
    straightness: float

    @property
    def quality(self) -> float:
        return self.straightness - self.length


def check_anatomy(frames: np.ndarray, skeleton: Skeleton, name: str = "frames") -> None:
    """Refuses a clip or recording `[time, joint, xyz]` whose joints are in another order, or are two hands in turn.

    Random numbers pass, as does a random cloud that moves. They are how people try out a program, and are no hand in
    any order, so there is nothing to misread.
    """
    if not skeleton.parts:
        return
    shown = [np.flatnonzero(tracked_frames(_joints_of(frames, part))) for part in skeleton.parts]
    part, rows = max(zip(skeleton.parts, shown, strict=True), key=lambda pair: len(pair[1]))
    if not len(rows):
        return
    if is_raw_sbu(frames, skeleton):
        raise HgrError(f"{name} has SBU's normalised values, in which y points down. Read it with hgr.read_recording.")
    with np.errstate(all="ignore"):
        complaint = _wrong_order(frames, rows, skeleton, part) or _two_in_turn(frames, rows, part)
    if complaint:
        raise HgrError(f"{name}: {complaint}")


def is_raw_sbu(frames: np.ndarray, skeleton: Skeleton) -> bool:
    """Whether these are the values of SBU's own files: places in the picture, with the heads above the feet."""
    if skeleton != SKELETONS["sbu"] or not len(frames := frames[tracked_frames(frames)]):
        return False
    head, foot = (frames[:, skeleton.joints.index(f"first_{joint}"), 1] for joint in ("head", "left_foot"))
    depth = np.median(frames[..., 2])
    return bool(np.abs(frames[..., :2]).max() < 3 and 1 < depth < 8 and np.mean(foot - head > 0.15) > 0.9)


def sbu_millimetres(frames: np.ndarray) -> np.ndarray:
    return frames * _SBU_SCALE + _SBU_OFFSET


def _joints_of(frames: np.ndarray, part: tuple[int, ...]) -> np.ndarray:
    return frames if len(part) == frames.shape[1] else frames[:, list(part)]


def _wrong_order(frames: np.ndarray, rows: np.ndarray, skeleton: Skeleton, part: tuple[int, ...]) -> str | None:
    if not (chains := _chains(skeleton, part)).size:
        return None
    places = np.arange(0, len(rows), -(-len(rows) // _SAMPLED_FRAMES))
    sample = frames[rows[places]].astype(float)
    straightness, is_built_in = _straightness(sample, chains), _is_built_in(skeleton)
    size = skeleton.dimensions
    by_axis = _straightness(sample[..., :size].reshape(len(sample), size, -1).swapaxes(1, 2), chains)
    is_by_axis = by_axis > max(straightness + (0.02 if is_built_in else _MARGIN), 0)
    is_swapped = is_built_in and _has_palm_for_wrist(sample, skeleton)
    if not (is_by_axis or is_swapped or (is_built_in and straightness < _STRAIGHT)):
        return None
    if len(rows) > 1 and _is_noise(sample, frames[rows[abs(places - 1)]], chains):
        return None
    refusal = f"the bones fit no {skeleton.name} skeleton with the values in this order."
    if is_by_axis:
        return f"{refusal} They fit as all {', then all '.join('xyz'[:size])}. {_REORDER}"
    if is_swapped and len(rows) > 1 and not _is_cloud(sample):
        return f"{refusal} The wrist and the palm are swapped, as in --skeleton {_TWINS[skeleton.joints]}."
    if (fit := _fit(sample, chains, part)).length < _SHORT:
        return None
    others = {cause: _fit(sample[:, order], chains, part) for cause, order in _other_orders(skeleton).items()}
    cause = max(others, key=lambda cause: np.nan_to_num(others[cause].quality, nan=-np.inf))
    best = others[cause]
    if best.straightness > 0.1 and best.length < fit.length and best.quality > fit.quality + _MARGIN:
        return f"{refusal} {cause}"
    is_wrong = len(rows) >= _FEWEST_FRAMES and fit.length > _LONG and fit.straightness < _CROOKED
    if is_wrong and not _is_cloud(_joints_of(sample, part)):
        return (
            f"{refusal} Give {', '.join('xyz'[:size])} of each joint in turn, starting with "
            f"{', '.join(skeleton.joints[:3])}, or describe your own skeleton in a JSON file."
        )
    return None


@functools.lru_cache(maxsize=64)
def _chains(skeleton: Skeleton, part: tuple[int, ...]) -> np.ndarray:
    """`[3, n]`: the joints of each two bones that follow one another along a limb."""
    above = skeleton.parents
    ends = [joint for limb in skeleton.limbs for joint in limb[1:] if joint in part and above[above[joint]] >= 0]
    return np.array([(above[above[joint]], above[joint], joint) for joint in ends], int).T


def _has_palm_for_wrist(frames: np.ndarray, skeleton: Skeleton) -> bool:
    if skeleton.joints not in _TWINS:
        return False
    palm, wrist, knuckle = (frames[:, skeleton.joints.index(joint)] for joint in ("palm", "wrist", "middle_mcp"))
    return bool(np.median(np.square(palm - knuckle).sum(1) / np.square(wrist - knuckle).sum(1)) > 2)


def _straightness(frames: np.ndarray, chains: np.ndarray) -> float:
    first, middle, last = (frames[:, joints] for joints in chains)
    return _cosine(middle - first, last - middle)


def _cosine(one: np.ndarray, other: np.ndarray) -> float:
    """Of the median frame."""
    cosines = (one * other).sum((1, 2)) / np.sqrt((one * one).sum((1, 2)) * (other * other).sum((1, 2)))
    return float(np.sort(cosines)[len(cosines) // 2])


def _fit(frames: np.ndarray, chains: np.ndarray, part: tuple[int, ...]) -> _Fit:
    points = _joints_of(frames, part)
    apart = np.linalg.norm(points[:, None] - points[:, :, None], axis=-1).mean((1, 2))
    bones = np.linalg.norm(frames[:, chains[2]] - frames[:, chains[1]], axis=-1).mean(1)
    return _Fit(float(np.median(bones / apart)), _straightness(frames, chains))


def _is_noise(frames: np.ndarray, neighbours: np.ndarray, chains: np.ndarray) -> bool:
    """Whether the bones of a frame say nothing about those of the frame next to it."""
    return _cosine(*(each[:, chains[2]] - each[:, chains[1]] for each in (frames, neighbours))) < 0.6


def _is_cloud(points: np.ndarray) -> bool:
    """Whether the points keep their shape exactly, or are always a ball. A tracked hand in any order is neither."""
    extents = np.linalg.svd(points - points.mean(1, keepdims=True), compute_uv=False)
    return bool(np.ptp(extents, axis=0).max() < 1e-4 * extents.max() or (extents[:, -1] > 0.4 * extents[:, 0]).all())


def _is_built_in(skeleton: Skeleton) -> bool:
    """Only then are the bones known to be real ones. A user's may join any two joints."""
    return any((skeleton.joints, skeleton.parents) == (each.joints, each.parents) for each in SKELETONS.values())


def _other_orders(skeleton: Skeleton) -> dict[str, list[int]]:
    """The order of the joints that undoes each usual mistake, by what to tell the user."""
    count, joints = skeleton.num_joints, skeleton.joints
    orders = {
        "in reverse order": joints[::-1],
        "sorted by name": sorted(joints, key=lambda joint: joint.replace("little", "pinky")),
        "sorted as 0, 1, 10, 11": [joints[number] for number in sorted(range(count), key=str)],
    }
    causes = {f"They fit with the joints {how}. {_REORDER}": order for how, order in orders.items()}
    for name, other in SKELETONS.items():
        if set(other.joints) == set(joints) and other.joints != joints:
            causes[f"They fit the skeleton {name}: name that one, as with --skeleton {name}."] = other.joints
    return {cause: [order.index(joint) for joint in joints] for cause, order in causes.items()}


def _two_in_turn(frames: np.ndarray, rows: np.ndarray, part: tuple[int, ...]) -> str | None:
    """Looks for a hand that jumps by more than its size and back, in frame after frame."""
    if len(rows) < _ZIGZAGS + 2:
        return None
    root, tip = frames[rows, part[0]], frames[rows, part[len(part) // 2]]
    jump = np.square(root[1:] - root[:-1]).sum(1)[1:]
    zigzags = (jump > np.square(tip - root).sum(1)[2:]) & (jump > 9 * np.square(root[2:] - root[:-2]).sum(1))
    if (start := first_run(zigzags, _ZIGZAGS)) is None:
        return None
    return (
        f"from frame {rows[start]} on, the frames show two hands in turn. Give each hand a recording of its own, with "
        "one row a frame."
    )


def first_run(flags: np.ndarray, length: int) -> int | None:
    """Where `length` flags in a row are first true."""
    [at] = np.nonzero(flags)
    if len(at) < length or not (whole := at[length - 1 :] - at[: len(at) - length + 1] == length - 1).any():
        return None
    return int(at[whole.argmax()])
