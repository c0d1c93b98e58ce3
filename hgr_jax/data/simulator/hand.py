"""Forward kinematics: from a hand's state to the positions of its joints.

Positions are in metres, in the common axes of `hgr_jax.skeletons`. A state is one vector, so that movements add up:

- `POSITION`: the middle knuckle.
- `ANGLES`: `YAW`, `LEAN`, `PITCH` and `TWIST`, in degrees. At zero the fingers point up and the palm faces the camera.
- `POSE`: for each finger from the thumb, its spread towards the thumb's side and three flexions, in degrees.
"""

import dataclasses

import numpy as np

from hgr_jax.skeletons import FINGERS

STATE_SIZE = 27
POSITION, ANGLES, POSE = slice(0, 3), slice(3, 7), slice(7, STATE_SIZE)
YAW = 3  # About the vertical: turns fingers that point at the camera to the right.
LEAN = 4  # About the line of sight: turns upright fingers to the right.
PITCH = 5  # Turns upright fingers towards the camera, then down.
TWIST = 6  # About the hand's own length: turns the palm to the right.

JOINTS = (
    "wrist",
    "palm",
    *(f"{finger}_cmc" for finger in FINGERS[1:]),
    *(f"thumb_{part}" for part in ("cmc", "mcp", "ip", "tip")),
    *(f"{finger}_{part}" for finger in FINGERS[1:] for part in ("mcp", "pip", "dip", "tip")),
    "elbow",
)

# An adult's right hand from the wrist, close to the median hands of SHREC'17 and SHREC'21.
_BASES = np.array([[-22, 20, -8], [-22, 90, 0], [0, 91, 2], [18, 85, 0], [36, 75, -3]]) / 1000
_BONES = np.array([[42, 32, 25], [41, 23, 19], [45, 27, 20], [42, 25, 20], [33, 19, 17]]) / 1000
_FOREARM = 0.26
_TOWARDS_ELBOW = np.array([0.0, -0.8, 0.6])


@dataclasses.dataclass(frozen=True, eq=False)
class Hand:
    """The shape of one hand.

    Attributes:
        side: 1 for a right hand, -1 for a left one.
        bases: `[finger, xyz]`: where each finger starts, from the wrist, as if on a right hand.
        bones: `[finger, 3]` lengths.
    """

    side: int
    bases: np.ndarray
    bones: np.ndarray

    @property
    def palm(self) -> float:
        """From the wrist to the middle knuckle."""
        return float(self.bases[2, 1])

    @property
    def length(self) -> float:
        """From the wrist to the tip of the middle finger."""
        return float(self.bases[2, 1] + self.bones[2].sum())


def random_hand(rng: np.random.Generator, side: int) -> Hand:
    size, width, fingers = rng.uniform([0.85, 0.85, 0.9], [1.15, 1.15, 1.1])
    bases = _BASES * [width, 1, 1] + rng.normal(0, 0.0015, _BASES.shape)
    bones = _BONES * fingers * rng.uniform(0.94, 1.06, _BONES.shape)
    return Hand(side, size * bases, size * bones)


def rotation(angles: np.ndarray) -> np.ndarray:
    """Turns `[..., 4]` angles into `[..., 3, 3]` matrices, whose columns are the hand's own axes."""
    radians = -np.radians(angles)
    matrices = np.zeros((*angles.shape, 3, 3), angles.dtype)
    cos, sin = np.cos(radians), np.sin(radians)
    for place, axis in enumerate((1, 2, 0, 1)):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        matrices[..., place, axis, axis] = 1
        matrices[..., place, i, i] = matrices[..., place, j, j] = cos[..., place]
        matrices[..., place, j, i], matrices[..., place, i, j] = sin[..., place], -sin[..., place]
    yaw, lean, pitch, twist = np.moveaxis(matrices, -3, 0)
    return yaw @ lean @ pitch @ twist


def joint_positions(hand: Hand, states: np.ndarray) -> np.ndarray:
    """Turns `[time, STATE_SIZE]` states into `[time, joint, xyz]` positions, in the order of `JOINTS`."""
    states = states.astype(np.float32)
    knuckle = hand.bases[2]
    local = np.zeros((len(states), len(JOINTS), 3), np.float32)
    local[:, 1] = knuckle / 2
    local[:, 2:6] = hand.bases[1:] * [0.5, 0.22, 1]
    local[:, 6:-1] = _fingers(hand, states[:, POSE])
    local -= knuckle.astype(np.float32)
    local[..., 0] *= hand.side

    turn = rotation(states[:, ANGLES])
    joints = local @ turn.swapaxes(1, 2) + states[:, None, POSITION]
    # The wrist bends, so the forearm follows the hand only in part.
    joints[:, -1] = joints[:, 0] + _FOREARM * _normalised(_TOWARDS_ELBOW - 0.7 * turn[..., 1])
    return joints


def _fingers(hand: Hand, poses: np.ndarray) -> np.ndarray:
    """The four joints of each finger, `[time, 20, xyz]`. A finger bends in the plane of `along` and `inwards`."""
    angles = np.radians(poses.T).reshape(5, 4, -1)  # Time goes last: NumPy is slow over short inner axes.
    spread, flexions = angles[:, 0], angles[:, 1:].copy()
    along = np.stack([-np.sin(spread), np.cos(spread), np.zeros_like(spread)])
    inwards = np.zeros_like(along)
    inwards[2] = -1

    # The thumb's first flexion lifts it off the palm. The other two bend it across, towards the little finger.
    lift = flexions[0, 0].copy()
    flexions[0, 0] = 0
    across = np.stack([np.cos(spread[0]), np.sin(spread[0]), np.zeros_like(lift)])
    along[:, 0] = np.cos(lift) * along[:, 0] + np.sin(lift) * inwards[:, 0]
    inwards[:, 0] = across

    bend = np.cumsum(flexions, axis=1)
    bones = hand.bones[..., None].astype(np.float32)
    joints = np.empty((3, 5, 4, len(poses)), np.float32)
    joints[:] = hand.bases.T[..., None, None]
    for direction, share in ((along, np.cos(bend)), (inwards, np.sin(bend))):
        joints[:, :, 1:] += direction[:, :, None] * np.cumsum(bones * share, axis=1)
    return joints.reshape(3, 20, -1).T


def _normalised(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
