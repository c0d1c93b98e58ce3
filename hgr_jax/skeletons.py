"""The joints, bones and axes of each sensor.

A joint has the same name on every sensor. The common axes are the performer's own: x to their right, y up and z
towards them.
"""

import dataclasses
import functools
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hgr_jax.errors import HgrError

FINGERS = ("thumb", "index", "middle", "ring", "little")
MAX_JOINTS = 256
_MAX_BYTES = 2**20


@dataclasses.dataclass(frozen=True)
class Skeleton:
    """The layout of one frame, `[joint, xyz]`.

    Attributes:
        joints: Names, in the order of the file.
        parents: For each joint the joint that its bone starts at, or -1 for a root. There is one root for each hand
            or body.
        tips: The joints that end a limb: fingertips from the thumb on, or head, hands and feet.
        axes: The signs that turn the sensor's axes into the common ones.
        unit: Metres in one of the sensor's units, or None where its unit is the picture.
        dimensions: 2 where the sensor gives no depth. Frames in memory have a z all the same, which is 0.
    """

    name: str
    joints: tuple[str, ...]
    parents: tuple[int, ...]
    tips: tuple[int, ...]
    axes: tuple[int, int, int] = (1, 1, 1)
    unit: float | None = 1.0
    dimensions: int = 3

    @property
    def num_joints(self) -> int:
        return len(self.joints)

    @property
    def bones(self) -> tuple[tuple[int, int], ...]:
        """(parent, child) pairs."""
        return tuple((parent, child) for child, parent in enumerate(self.parents) if parent >= 0)

    @property
    def limbs(self) -> tuple[tuple[int, ...], ...]:
        """For each tip, the joints that lead to it alone, from the base outwards."""
        limbs = []
        for tip in self.tips:
            limb = [tip]
            while (parent := self.parents[limb[0]]) >= 0 and self.parents.count(parent) == 1:
                limb.insert(0, parent)
            limbs.append(tuple(limb))
        return tuple(limbs)

    @functools.cached_property
    def parts(self) -> tuple[tuple[int, ...], ...]:
        """The joints of each hand or body."""
        roots = list(range(self.num_joints))
        for _ in self.joints:
            roots = [root if self.parents[root] < 0 else self.parents[root] for root in roots]
        return tuple(tuple(joint for joint, own in enumerate(roots) if own == root) for root in sorted(set(roots)))

    @functools.cached_property
    def single(self) -> "Skeleton":
        """One hand of a left and a right that follow one another and are alike. Of any other skeleton, itself."""
        half = self.num_joints // 2
        joints = tuple(joint.removeprefix("left_") for joint in self.joints[:half])
        if not joints or self.joints != tuple(side + joint for side in ("left_", "right_") for joint in joints):
            return self
        tips = tuple(tip for tip in self.tips if tip < half)
        return dataclasses.replace(self, joints=joints, parents=self.parents[:half], tips=tips)

    def traded(self, one: str = "left", other: str = "right") -> list[int]:
        """The order of the joints in which those with `one` and with `other` in their names change places.

        >>> Skeleton("arms", ("head", "left_hand", "right_hand"), (-1, 0, 0), (1, 2)).traded()
        [0, 2, 1]
        """
        names = ("_".join({one: other, other: one}.get(word, word) for word in j.split("_")) for j in self.joints)
        return [self.joints.index(name) if name in self.joints else own for own, name in enumerate(names)]


def is_tracked(frames: Any) -> Any:
    """`[..., joint, xyz] -> [...]`, in NumPy or JAX. False where tracking was lost.

    A value is then not finite, or all joints lie at one point, as with zeros, -1 or any other marker.
    """
    first = frames[..., :1, :]
    apart = abs(frames - first) > 1e-6 * abs(first)  # Mixing joints for another skeleton rounds a marker.
    return (abs(frames) < math.inf).all((-2, -1)) & apart.any((-2, -1))


def is_absent(part: Any) -> Any:
    """As `~is_tracked`, but only where a whole hand or body is missing, and not just some of its joints."""
    finite = abs(part) < math.inf
    return ~finite[..., 0].any(-1) | (finite.all((-2, -1)) & ~is_tracked(part))


def _from_bones(
    name: str,
    bones: Sequence[tuple[str, str | None]],
    tips: Sequence[str],
    axes: tuple[int, int, int] = (1, 1, 1),
    unit: float | None = 1.0,
) -> Skeleton:
    """Builds a skeleton from (joint, parent) names."""
    joints = tuple(joint for joint, _ in bones)
    parents = tuple(joints.index(parent) if parent else -1 for _, parent in bones)
    return Skeleton(name, joints, parents, tuple(map(joints.index, tips)), axes, unit)


def _chain(base: str, *joints: str) -> list[tuple[str, str | None]]:
    return list(zip(joints, (base, *joints), strict=False))


def _fingers(
    thumb_base: str, base: str, thumb: str = "cmc mcp ip tip", finger: str = "mcp pip dip tip"
) -> list[tuple[str, str | None]]:
    bones = _chain(thumb_base, *(f"thumb_{part}" for part in thumb.split()))
    for name in FINGERS[1:]:
        bones += _chain(base, *(f"{name}_{part}" for part in finger.split()))
    return bones


def _prefixed(prefixes: Sequence[str], bones: Sequence[tuple[str, str | None]]) -> list[tuple[str, str | None]]:
    return [(prefix + joint, parent and prefix + parent) for prefix in prefixes for joint, parent in bones]


_TIPS = [f"{finger}_tip" for finger in FINGERS]
_WRIST: list[tuple[str, str | None]] = [("wrist", None)]
_HAND = _fingers("wrist", "wrist")
_XR_HAND = _fingers("wrist", "wrist", finger="cmc mcp pip dip tip")
_LEAP_ARM = [("palm", None), ("wrist", "palm"), ("elbow", "wrist"), *_fingers("wrist", "palm")]
_BODY = [
    ("head", "neck"),
    ("neck", "torso"),
    ("torso", None),
    *_chain("neck", "left_shoulder", "left_elbow", "left_hand"),
    *_chain("neck", "right_shoulder", "right_elbow", "right_hand"),
    *_chain("torso", "left_hip", "left_knee", "left_foot"),
    *_chain("torso", "right_hip", "right_knee", "right_foot"),
]
_BODY_TIPS = ("head", "left_hand", "right_hand", "left_foot", "right_foot")

SKELETONS = {
    skeleton.name: skeleton
    for skeleton in (
        _from_bones("mediapipe", _WRIST + _HAND, _TIPS, axes=(1, -1, 1), unit=None),
        _from_bones(
            "mediapipe_two_hands",
            _prefixed(("left_", "right_"), _WRIST + _HAND),
            [side + tip for side in ("left_", "right_") for tip in _TIPS],
            axes=(1, -1, 1),
            unit=None,
        ),
        # SHREC'21 calls its first joint the palm, but it lies at the wrist, 9 cm from the middle knuckle.
        _from_bones("leap", _WRIST + _fingers("wrist", "wrist", thumb="mcp ip tip"), _TIPS, axes=(1, 1, -1)),
        _from_bones("hololens2", [*_WRIST, ("palm", "wrist"), *_XR_HAND], _TIPS, axes=(1, 1, -1)),
        _from_bones("shrec17", [*_WRIST, ("palm", "wrist"), *_fingers("wrist", "palm")], _TIPS),
        _from_bones(
            "fpha",
            _WRIST + _HAND[::4] + [bone for place, bone in enumerate(_HAND) if place % 4],
            _TIPS,
            axes=(1, -1, -1),
            unit=0.001,
        ),
        _from_bones(
            "lmdhg",
            _prefixed(("left_", "right_"), _LEAP_ARM),
            [side + tip for side in ("left_", "right_") for tip in _TIPS],
            unit=0.001,
        ),
        _from_bones(
            "sbu",
            _prefixed(("first_", "second_"), _BODY),
            [body + tip for body in ("first_", "second_") for tip in _BODY_TIPS],
            unit=0.001,
        ),
        _from_bones("openxr", [("palm", "wrist"), *_WRIST, *_XR_HAND], _TIPS),
        _from_bones("webxr", _WRIST + _XR_HAND, _TIPS),
        # The end of the arm, and then of each of a digit's four bones. The thumb's first bone has no length.
        _from_bones("leapc", _WRIST + _HAND, _TIPS, unit=0.001),
    )
}


def get_skeleton(skeleton: str | Path | Skeleton) -> Skeleton:
    """Returns the skeleton of that name, or the one in that JSON file. A `Skeleton` passes through."""
    if isinstance(skeleton, Skeleton):
        return skeleton
    if isinstance(skeleton, str) and (name := skeleton.strip().lower()) in SKELETONS:
        return SKELETONS[name]
    path = Path(skeleton)
    if not path.is_file():
        raise HgrError(
            f"There is no skeleton named {str(skeleton)!r}. Choose one of: {', '.join(SKELETONS)}, or give a JSON file."
        )
    try:
        _require(path.stat().st_size <= _MAX_BYTES, "it is over the limit of 1 MiB")
        return _from_json(json.loads(path.read_text(encoding="utf-8-sig")), path)
    except (ValueError, RecursionError) as error:
        raise HgrError(f"{path} is no skeleton: {error}. docs/own-data.md describes the file.") from error


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def _from_json(content: Any, path: Path) -> Skeleton:
    _require(isinstance(content, dict), 'expected an object with "joints" and "bones"')
    keys = {"like", "bones", *(field.name for field in dataclasses.fields(Skeleton))}
    _require(content.keys() <= keys, f"{sorted(content.keys() - keys)} is not among the keys {sorted(keys)}")
    name = content.get("name", path.stem)
    if "like" in content:
        _require(content["like"] in list(SKELETONS), f'"like" names one of {", ".join(SKELETONS)}')
        like = dataclasses.asdict(SKELETONS[content["like"]])
        own_joints = content.keys() & {"joints", "bones", "parents"}
        content = ({key: like[key] for key in ("axes", "unit")} if own_joints else like) | content
    joints, axes = content.get("joints"), content.get("axes", (1, 1, 1))
    unit, dimensions = content.get("unit"), content.get("dimensions", 3)
    _require(isinstance(name, str) and name, '"name" is text')
    _require(_is_list(joints, str) and 2 <= len(joints) <= MAX_JOINTS, f'"joints" lists 2 to {MAX_JOINTS} names')
    _require(len(set(joints)) == len(joints), f"two joints are named {max(joints, key=joints.count)!r}")
    _require(dimensions in (2, 3), '"dimensions" is 2 or 3')
    _require(
        _is_list(axes, int, float) and dimensions <= len(axes) <= 3 and set(axes) <= {1, -1},
        '"axes" lists 1 or -1 each',
    )
    _require(unit is None or (type(unit) in (int, float) and unit > 0), '"unit" is a length in metres, or null')
    parents = _parents(content, joints)
    tips = content.get("tips") or [joint for joint in range(len(joints)) if joint not in parents]
    _require(_is_list(tips, int, str), '"tips" lists joints')
    tips = tuple(dict.fromkeys(_joint(tip, joints) for tip in tips))
    x, y, z = map(int, [*axes, 1][:3])
    # Some readers and cameras go by a built-in skeleton's name.
    name = f"own {name}" if name in SKELETONS else name
    return Skeleton(name, tuple(joints), parents, tips, (x, y, z), unit, int(dimensions))


def _is_list(value: Any, *kinds: type) -> bool:
    return isinstance(value, list | tuple) and all(type(item) in kinds for item in value)


def _joint(joint: Any, joints: Sequence[str]) -> int:
    """The place of a joint that is given by name or by number."""
    _require(joint in joints or (type(joint) is int and 0 <= joint < len(joints)), f"{joint!r} is no joint of it")
    return joints.index(joint) if isinstance(joint, str) else joint


def _parents(content: dict[str, Any], joints: Sequence[str]) -> tuple[int, ...]:
    _require(("bones" in content) != ("parents" in content), 'it needs either "bones" or "parents"')
    if "parents" in content:
        given = content["parents"]
        _require(isinstance(given, list | tuple) and len(given) == len(joints), '"parents" has one entry a joint')
        parents = [-1 if parent in (None, -1) else _joint(parent, joints) for parent in given]
    else:
        bones, parents = content["bones"], [-1] * len(joints)
        _require(_is_list(bones, list) and all(len(bone) == 2 for bone in bones), '"bones" lists [parent, child] pairs')
        for parent, child in ((_joint(joint, joints) for joint in bone) for bone in bones):
            _require(parents[child] < 0, f"two bones end in {joints[child]!r}, and a joint has one parent")
            parents[child] = parent
    above = list(parents)
    for _ in joints:
        above = [-1 if joint < 0 else parents[joint] for joint in above]
    _require(max(above) < 0, f"the bones at {joints[max(above)]!r} form a loop")
    for joint, parent in enumerate(parents):
        _require(parent >= 0 or joint in parents, f"no bone reaches {joints[joint]!r}")
    return tuple(parents)
