"""One recording or clip from a file: NumPy, JSON, or a table and its columns."""

from hgr_jax.data.recordings.anatomy import check_anatomy
from hgr_jax.data.recordings.frames import Frames
from hgr_jax.data.recordings.lost import tracked_frames
from hgr_jax.data.recordings.read import SUFFIXES, as_frames, as_recording, read_recording

__all__ = ["SUFFIXES", "Frames", "as_frames", "as_recording", "check_anatomy", "read_recording", "tracked_frames"]
