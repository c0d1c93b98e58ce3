import dataclasses
import itertools
import json
import types

import jax
import numpy as np
import pytest

from hgr_jax.data import simulator
from hgr_jax.data.recordings import read_recording
from hgr_jax.data.task import Task
from hgr_jax.errors import HgrError
from hgr_jax.inference.adapter import Adapter
from hgr_jax.ops import augment
from hgr_jax.skeletons import SKELETONS, Skeleton, get_skeleton

HAND = SKELETONS["mediapipe"]
FLAT = dataclasses.replace(HAND, name="flat", dimensions=2)
PEN = {"joints": ["wrist", "index_tip", "thumb_tip"], "bones": [["wrist", "index_tip"], [0, 2]]}
HANDS = [name for name in SKELETONS if name not in ("sbu", "mediapipe_two_hands")]
POINTS = np.random.default_rng(0).normal(size=(6, 21, 3)).round(3).astype(np.float32)


@pytest.fixture
def from_file(tmp_path):
    def read(content, name="pen.json"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return get_skeleton(str(tmp_path / name))

    return read


def adapter(model, given, hand=None, trained="right"):
    task = Task(get_skeleton(model), 30.0, ("fist",), ("fist",))
    return Adapter(types.SimpleNamespace(task=task, config=types.SimpleNamespace(hand=trained)), given, hand)


def test_a_skeleton_from_a_file(from_file):
    pen = Skeleton("pen", tuple(PEN["joints"]), (-1, 0, 0), (1, 2), unit=None)
    assert from_file(PEN) == from_file({"joints": PEN["joints"], "parents": [None, "wrist", 0]}) == pen
    assert from_file({"like": "mediapipe", "dimensions": 2}, "flat.json") == FLAT
    assert from_file(PEN | {"axes": [1, -1], "dimensions": 2}).axes == (1, -1, 1)


@pytest.mark.parametrize("name", SKELETONS)
def test_a_models_own_description_is_such_a_file(from_file, name):
    assert from_file(dataclasses.asdict(SKELETONS[name])) == dataclasses.replace(SKELETONS[name], name=f"own {name}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "line 1"),
        ([], "an object"),
        (PEN | {"dimension": 2}, "not among the keys"),
        (PEN | {"dimensions": 4}, "2 or 3"),
        (PEN | {"axes": [1, 1]}, "axes"),
        (PEN | {"tips": ["nose"]}, "'nose' is no joint"),
        (PEN | {"joints": ["a", "b", "a"]}, "two joints are named 'a'"),
        (PEN | {"bones": [[0, 1], [2, 1]]}, "two bones end in 'index_tip'"),
        (PEN | {"bones": [[0, 1], [1, 2], [2, 0]]}, "loop"),
        (PEN | {"bones": [[0, 1]]}, "no bone reaches 'thumb_tip'"),
        ({"joints": PEN["joints"]}, "either"),
        ({"like": "kinect"}, "one of mediapipe"),
    ],
)
def test_a_bad_file_is_explained(from_file, content, message):
    with pytest.raises(HgrError, match=f"pen.json is no skeleton: .*{message}"):
        from_file(content)


def table(values, names=None):
    return "".join(",".join(map(str, row)) + "\n" for row in [*filter(None, [names]), *values.reshape(len(values), -1)])


FLAT_FILES = {
    "plain.csv": table(POINTS[..., :2]),
    "counted.csv": table(np.column_stack([np.arange(6), POINTS[..., :2].reshape(6, -1)])),
    "confidence.csv": table(POINTS, [f"{axis}{joint}" for joint in range(21) for axis in "xyc"]),
    "pairs.json": json.dumps(POINTS[..., :2].tolist()),
    "keys.json": json.dumps([[{"x": x, "y": y} for x, y, _ in frame] for frame in POINTS.tolist()]),
}


@pytest.mark.parametrize("name", FLAT_FILES)
def test_two_values_a_joint(tmp_path, name):
    (tmp_path / name).write_text(FLAT_FILES[name])
    np.testing.assert_array_equal(read_recording(tmp_path / name, FLAT).frames, POINTS * (1, 1, 0))
    with pytest.raises(HgrError, match=f"{name}.*It is 2-D"):
        read_recording(tmp_path / name, HAND)


def test_depth_may_be_dropped_but_not_made_up():
    np.testing.assert_array_equal(adapter(FLAT, HAND)(POINTS), POINTS * (1, 1, 0))
    with pytest.raises(HgrError, match="flat has no depth"):
        adapter(HAND, FLAT)


def test_augmentation_keeps_a_flat_hand_flat():
    def disturb(key, frames):
        amounts = {"rotation": 20, "stretch": 0.2, "proportions": 0.1, "reach": 0.3, "tilt": 20, "jitter": 0.1}
        return augment.random_offset_segments(
            key, augment.random_performer(key, frames, FLAT, **amounts), probability=1
        )

    flat = POINTS * np.float32([1, 1, 0])
    moved = jax.jit(jax.vmap(disturb, (0, None)))(jax.random.split(jax.random.key(0), 16), flat)
    assert not moved[..., 2].any()
    assert (np.abs(moved - flat).max((1, 2, 3)) > 0.1).all()


def filmed(name, hand="right"):
    """One synthetic gesture, as that sensor sees it without errors."""
    return simulator.simulate_clip(0, "Pinch", name, hand=hand, noise=0).frames


def shape_of(frames):
    centred = frames - frames.mean(1, keepdims=True)
    return centred / np.sqrt(np.square(centred).sum(-1).mean())


@pytest.mark.parametrize(("given", "model"), list(itertools.permutations(HANDS, 2)))
def test_every_pair_of_hands_is_mapped_or_refused(given, model):
    if model == "lmdhg":
        with pytest.raises(HgrError, match=f"{given} lacks .*left_elbow"):
            adapter(model, given)
        return
    error = np.linalg.norm(shape_of(adapter(model, given)(filmed(given))) - shape_of(filmed(model)), axis=-1)
    assert error.max() < 0.25  # Of the hand's spread, which is 5 cm. A camera's perspective accounts for most.


def test_one_hand_of_two_is_chosen_and_mirrored():
    left = filmed("lmdhg", "left")
    left[:, 23:] = np.nan
    expected = adapter("shrec17", None, "left")(filmed("shrec17", "left"))
    np.testing.assert_allclose(shape_of(adapter("shrec17", "lmdhg", "left")(left)), shape_of(expected), atol=1e-3)
    with pytest.raises(HgrError, match="--hand"):
        adapter("shrec17", "lmdhg", trained="both")


def test_two_hands_of_a_camera_are_mapped_to_one_but_one_not_to_two():
    both = filmed("mediapipe_two_hands")
    np.testing.assert_array_equal(adapter("mediapipe", "mediapipe_two_hands")(both), both[:, 21:])
    with pytest.raises(HgrError, match="mediapipe lacks left_wrist"):
        adapter("mediapipe_two_hands", "mediapipe")


def test_a_mirror_swaps_two_hands():
    left = filmed("lmdhg", "left")
    mirrored = adapter("lmdhg", None, "left")(left)
    np.testing.assert_array_equal(mirrored[:, 23:], left[:, :23] * (-1, 1, 1))
    assert not mirrored[:, :23].any()
