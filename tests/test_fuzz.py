"""Seeded damage to every kind of file: each is read or refused by name. HGR_TEST_FUZZ sets the rounds."""

import os
import random
import struct
import zlib

import generated
import numpy as np
import pytest
import scipy.io
from test_layouts import EXPORTS, FILES, LEFT, RIGHT, write
from test_recordings import HAND, VARIANTS

from hgr_jax.data.annotations import read_events
from hgr_jax.data.builders._matlab import read_matlab
from hgr_jax.data.recordings import read_recording
from hgr_jax.errors import HgrError

ROUNDS = int(os.environ.get("HGR_TEST_FUZZ", 10))
PIECES = [bytes([byte]) for byte in b',;\t| \n\r"#-.:e0\0\xff[]{}']
PIECES += [
    b"nan",
    b"inf",
    b"1e308",
    b"-1",
    b"99999999999",
    b"null",
    b"left",
    b"frame",
    b"x",
    b"\xff\xff\xff\x7f",
    b"00:00:",
]
PIECES += ["²".encode(), b"9" * 5000, b"\n\n", b"2024-05-01T12:00:00"]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def damaged(content, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, piece = rng.randrange(min(len(content), rng.choice([100, 1000, 10**9])) + 1), rng.choice(PIECES)
        rest = content[at + rng.choice([0, 1, len(piece), len(piece), 30, 1000]) :]
        content = rng.choice(
            [content[:at] + piece + rest] * 5
            + [content[:at], content[at:], content * 2, content.replace(content[at : at + 3] or b",", piece[:20])]
        )[: 2**18]
    return content


def fuzz(path, read):
    content, rng = path.read_bytes(), random.Random(path.name)
    for _ in range(ROUNDS):
        path.write_bytes(damaged(content, rng))
        try:
            read(path)
        except HgrError as error:
            assert path.name in str(error)


@pytest.mark.parametrize(("layout", "suffix"), [*(file for file in FILES if file[1]), ("", ".npz"), ("pandas", ".txt")])
def test_recordings(tmp_path, layout, suffix):
    path = tmp_path / f"{layout}_take{suffix}"
    if suffix == ".npz":
        np.savez(path, frames=RIGHT, times=np.arange(12) / 30)
    elif layout in VARIANTS:
        path.write_text(VARIANTS[layout])
    else:
        write(path, layout, LEFT[2:6], RIGHT[2:6])

    def read(path):
        recording = read_recording(path, HAND, hand="right")
        assert recording.frames.shape == (len(recording.numbers), 21, 3)

    fuzz(path, read)


EVENTS = {
    "contest": "1;TAP;10;20;V;30;40;\n",
    "lines": '{"file": "a", "label": "V", "start": 1, "end": 5, "score": 1}\n',
}


@pytest.mark.parametrize("export", [*EXPORTS, *EVENTS])
def test_events(tmp_path, export):
    (path := tmp_path / f"{export}.txt").write_text((EXPORTS | EVENTS)[export].replace("|", "\t"))
    fuzz(path, lambda path: read_events(path, "shrec21", fps=25))


def test_matlab_files(tmp_path):
    content = {"skeleton": generated.cells(RIGHT[:2, :2]), "labels": generated.cells(["C", ""]), "other": {"a": 1}}
    for name in ("a.mat", "b.mat", "c.mat"):
        scipy.io.savemat(tmp_path / name, content)
        assert read_matlab(tmp_path / name, ["labels"], "")[0][0, 0] == "C"
        fuzz(tmp_path / name, lambda path: read_matlab(path, ["skeleton", "labels"], ""))


def matlab_array(kind, shape, content, name=b""):
    body = struct.pack("<8I", 6, 8, kind, 0, 5, 8, *shape) + struct.pack("<HH4s", 1, 1, name or b"_") + content
    return struct.pack("<II", 14, len(body)) + body


EMPTY = struct.pack("<II", 14, 0)


def deep(levels):
    array = EMPTY
    for _ in range(levels):
        array = matlab_array(1, (1, 1), array)
    return array


@pytest.mark.parametrize(
    "inner",
    [
        lambda: matlab_array(1, (10**5, 10**5), EMPTY),
        lambda: matlab_array(1, (10**6, 1), EMPTY * 10**6),
        lambda: matlab_array(4, (10**5, 10**5), struct.pack("<II", 16, 0)),  # SciPy would make that many spaces.
        lambda: deep(2000),
    ],
    ids=["declared", "empty", "text", "deep"],
)
def test_a_huge_array_inside_a_matlab_cell_is_refused(tmp_path, inner):
    packed = zlib.compress(matlab_array(1, (1, 1), inner(), b"s"))
    header = b"MATLAB 5.0".ljust(124) + b"\0\1IM"
    (tmp_path / "a.mat").write_bytes(header + struct.pack("<II", 15, len(packed)) + packed)
    with pytest.raises(HgrError, match="expands to more than"):
        read_matlab(tmp_path / "a.mat", ["s"], "")
