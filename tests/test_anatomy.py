"""Frames must be the skeleton that they claim to be, and a lost one is lost however it is marked."""

import dataclasses
import io
import tarfile

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_recordings import HAND, NAMES, assert_frames, headed, table

from hgr_jax.data.clock import Clock
from hgr_jax.data.recordings import as_frames, as_recording, check_anatomy, read_recording
from hgr_jax.data.simulator import simulate_clip
from hgr_jax.errors import HgrError
from hgr_jax.ops import tracking
from hgr_jax.ops.resample import fill_parts
from hgr_jax.skeletons import SKELETONS, Skeleton

CLIP = simulate_clip(0, "Swipe Left").frames
CLIP = CLIP[np.isfinite(CLIP[:, 0, 0])]
FLAT = dataclasses.replace(HAND, dimensions=2)
MEDIAPIPE = [
    "WRIST",
    *(f"THUMB_{joint}" for joint in ("CMC", "MCP", "IP", "TIP")),
    *(
        f"{finger}_{joint}"
        for finger in ("INDEX_FINGER", "MIDDLE_FINGER", "RING_FINGER", "PINKY")
        for joint in ("MCP", "PIP", "DIP", "TIP")
    ),
]
MARKERS = [0, -1, -999, 9999.9, 1e30, (-1, -1, 0), np.nan, np.inf]


@pytest.fixture
def read(tmp_path):
    def read(text, skeleton=HAND):
        (tmp_path / "take.csv").write_text(text)
        return read_recording(tmp_path / "take.csv", skeleton)

    return read


@given(
    order=st.permutations(range(63)),
    spelling=st.sampled_from(
        ["{joint}_{axis}", "HandLandmark.{joint}.{axis}", "{axis}_{joint}", "Right {joint} {axis}"]
    ),
)
def test_mediapipes_own_names_give_the_order(tmp_path_factory, order, spelling):
    names = np.array([spelling.format(joint=joint, axis=axis) for joint in MEDIAPIPE for axis in "xyz"])
    path = tmp_path_factory.mktemp("named") / "take.csv"
    path.write_text(headed(names[order], table(CLIP[:5].reshape(5, 63)[:, order])))
    assert_frames(read_recording(path, HAND), CLIP[:5])


WRONG = {
    "all x, then all y, then all z": (CLIP.swapaxes(1, 2).reshape(CLIP.shape), HAND),
    "all x, then all y\\.": (CLIP[:1, :, :2].swapaxes(1, 2).reshape(1, 42), FLAT),
    "sorted by name": (CLIP[:, np.argsort(MEDIAPIPE)], HAND),
    "sorted as 0, 1, 10": (CLIP[:, np.argsort([str(number) for number in range(21)])], HAND),
    "reverse order": (CLIP[:, ::-1], HAND),
    "--skeleton mediapipe": (CLIP, SKELETONS["fpha"]),
    "swapped, as in --skeleton openxr": (simulate_clip(0, "Fist", "openxr").frames, SKELETONS["hololens2"]),
    "swapped, as in --skeleton hololens2": (simulate_clip(0, "Point", "hololens2").frames, SKELETONS["openxr"]),
    "starting with wrist": (CLIP[:, np.random.default_rng(0).permutation(21)], HAND),
    "two hands in turn": (np.stack([CLIP, CLIP + 0.4], 1).reshape(-1, 21, 3), HAND),
}


@pytest.mark.parametrize("cause", WRONG)
def test_frames_that_are_no_such_hand_are_refused(read, cause):
    frames, skeleton = WRONG[cause]
    with pytest.raises(HgrError, match=f"take.csv: .*{cause}"):
        read(table(frames), skeleton)
    with pytest.raises(HgrError, match=f"clip 3: .*{cause}"):
        as_recording(frames, skeleton, "clip 3")


@given(seed=st.integers(0, 10**6), name=st.sampled_from(list(SKELETONS)), length=st.sampled_from([2, 5, 60]))
def test_made_up_frames_pass(seed, name, length):
    random = np.random.default_rng(seed)
    noise = random.random((length, SKELETONS[name].num_joints, 3), np.float32)
    for frames in (noise, noise[0] + noise[:, :1] / 100):
        np.testing.assert_array_equal(as_recording(frames, SKELETONS[name]), frames)


def test_a_users_own_bones_may_join_any_joints():
    order = np.random.default_rng(0).permutation(21)
    chain = Skeleton("chain", tuple(f"j{joint}" for joint in order), tuple(range(-1, 20)), (20,))
    np.testing.assert_array_equal(as_recording(CLIP[:, order], chain), CLIP[:, order])


@pytest.mark.parametrize(
    ("archive", "name", "count"),
    [("nvgesture", "mediapipe", 1530), ("webcam_streams", "mediapipe", 5), ("sbu", "sbu", 282)],
)
def test_no_real_recording_is_refused(real_data, tmp_path, archive, name, count):
    with tarfile.open(real_data / f"{archive}.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    files = [file for file in tmp_path.rglob("*") if file.suffix in (".npy", ".npz") or file.stem == "skeleton_pos"]
    assert len(files) == count
    flat = dataclasses.replace(SKELETONS[name], dimensions=2)
    for file in files:
        check_anatomy(as_frames(read_recording(file, name).frames, flat), flat, str(file))


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        (["timestamp_ms", "handedness"], lambda t: [33 * (t // 2), ("Left", "Right")[t % 2]]),
        (["frame", "hand_id"], lambda t: [t - (t > 4), int(t == 5)]),
        (["label"], lambda t: [("L", "R")[t % 2]]),
    ],
)
def test_rows_of_two_hands_are_refused_by_their_column(read, columns, cells):
    with pytest.raises(HgrError, match=f"`{columns[-1]}`.*two hands"):
        read(headed([*columns, *NAMES], table(CLIP[:10] + np.arange(10)[:, None, None] % 2, before=cells)))


def test_a_side_that_flickers_is_one_hand(read):
    text = table(CLIP[:10], before=lambda t: [t, "Left" if t in (3, 7) else "Right", 0.9 + t % 2 / 100])
    assert_frames(read(headed(["frame", "handedness", "handedness_score", *NAMES], text)), CLIP[:10])


def marked(frames, where, marker):
    frames = frames.copy()
    frames[where] = marker
    return frames


@pytest.mark.parametrize("marker", MARKERS, ids=str)
def test_any_marker_is_a_lost_frame(read, marker):
    frames, lost = marked(CLIP, np.s_[9:13], marker), marked(CLIP, np.s_[9:13], np.nan)
    assert_frames(read(table(frames)), lost)
    np.testing.assert_array_equal(fill_parts(frames, HAND)[0], fill_parts(lost, HAND)[0])
    ticks, expected = (Clock(50).resample(each, np.arange(len(CLIP)) / 30)[0] for each in (frames, lost))
    np.testing.assert_array_equal(*(as_recording(each, HAND) for each in (ticks, expected)))


@pytest.mark.parametrize("marker", [-1, -999, 0])
def test_a_marker_for_one_joint_loses_its_frame(marker):
    found = as_recording(marked(CLIP, np.s_[9, 8], marker), HAND)
    np.testing.assert_array_equal(found, marked(CLIP, 9, np.nan))


def test_a_joint_at_the_origin_is_no_marker():
    for frames in (CLIP - CLIP[:, :1], CLIP - CLIP[0, 0]):
        np.testing.assert_array_equal(as_recording(frames, HAND), frames)


@pytest.mark.parametrize("marker", [-1, -999, np.nan])
def test_one_hand_of_two_is_absent_however_it_is_marked(read, marker):
    two = SKELETONS["lmdhg"]
    frames = np.random.default_rng(0).random((8, 46, 3), np.float32)
    frames, zeros = marked(frames, np.s_[2:, :23], marker), marked(frames, np.s_[2:, :23], 0)
    assert_frames(read(table(frames), two), zeros)
    np.testing.assert_array_equal(as_frames(frames, two), zeros)
    np.testing.assert_array_equal(jax.vmap(lambda frame: tracking.zero_absent_parts(frame, two))(frames), zeros)
    np.testing.assert_array_equal(fill_parts(frames, two)[0], fill_parts(zeros, two)[0])


def test_raw_sbu_files_stand_upright_in_millimetres(read):
    body = "0 20,0 30,0 45,-6 30,-9 42,-10 55,6 30,9 42,10 55,-4 58,-4 75,-4 92,4 58,4 75,4 92".replace(",", "\n")
    x, y = np.loadtxt(io.StringIO(body)).T / 100
    raw = np.stack([np.r_[x + 0.3, x + 0.7], np.r_[y, y], np.full(30, 2.0)], -1)[None].repeat(5, 0)
    millimetres = np.stack([1280 - 2560 * raw[..., 0], 960 - 1920 * raw[..., 1], 10000 * raw[..., 2] / 7.8125], -1)
    for written, expected in ((raw, millimetres), (millimetres, millimetres), (millimetres / 1e3, millimetres / 1e3)):
        np.testing.assert_allclose(read(table(written), SKELETONS["sbu"]).frames, expected, atol=1e-3)
    with pytest.raises(HgrError, match="normalised values"):
        as_recording(raw, SKELETONS["sbu"])
