"""Time and peak memory of reading long tables of synthetic hands at 30 fps, each in a process of its own.

Usage: python benchmarks/tables.py HOURS [FILE...], where FILE is a key of LAYOUTS
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from hgr_jax.data.simulator import simulate_recording

LAYOUTS = {
    "one hand.csv": {"Right": 21},
    "two hands.csv": {"Left": 21, "Right": 21},
    "two hands.parquet": {"left_hand": 21, "right_hand": 21},
    "kaggle.parquet": {"face": 468, "left_hand": 21, "pose": 33, "right_hand": 21},
}
MINUTE = 1800
READ = """
import sys, time
from pathlib import Path
from hgr_jax import HgrError, read_recording
start = time.process_time()
try:
    result = f"{len(read_recording(sys.argv[1], 'mediapipe', hand='right').frames):,} frames"
except HgrError as error:
    result = str(error)
peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3
print(f"{time.process_time() - start:.1f} s of CPU, {peak:.0f} MB, {result}")
"""


def write(path, parts, minutes):
    take = np.resize(simulate_recording(0).frames, (MINUTE, 21, 3))
    points = np.concatenate([take[:, np.arange(count) % 21] for count in parts.values()], 1).reshape(-1, 3)
    size = sum(parts.values())
    minute = pa.table(
        {
            "type": np.tile(np.repeat([*parts], [*parts.values()]), MINUTE),
            "landmark_index": np.tile(np.concatenate([*map(np.arange, parts.values())]), MINUTE).astype(np.int16),
            **dict(zip("xyz", points.astype(float).T.copy(), strict=True)),
        }
    )
    frames = np.arange(MINUTE, dtype=np.int32).repeat(size)
    writer = csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter
    with writer(path, minute.add_column(0, "frame", pa.array(frames)).schema) as file:
        for number in range(minutes):
            file.write_table(minute.add_column(0, "frame", pa.array(frames + number * MINUTE)))


if __name__ == "__main__":
    for name in sys.argv[2:] or LAYOUTS:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name), LAYOUTS[name], round(60 * float(sys.argv[1])))
            print(f"{name}, {path.stat().st_size / 1e6:.0f} MB: ", end="", flush=True)
            subprocess.run([sys.executable, "-c", READ, path], check=True)
