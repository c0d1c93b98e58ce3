"""Compares simulated swipes with real ones: the 10th, 50th and 90th percentile of each measure.

python benchmarks/realism.py WEBCAM_STREAMS
"""

import sys
from pathlib import Path

import numpy as np

import hgr_jax as hgr
from hgr_jax.data import simulator, webcam
from hgr_jax.ops.invariants import hand_size

FPS = 30.0


def measures(frames):
    frames = frames[np.isfinite(frames).all((1, 2))]
    sizes = hand_size(frames, hgr.get_skeleton("mediapipe"))
    wrist, tip = np.linalg.norm((frames[-1] - frames[0])[[0, 12], :2], axis=-1) / sizes.max()
    return {
        "Seconds": len(frames) / FPS,
        "The fingertip's way, in palms": tip,
        "The wrist's way, in palms": wrist,
        "The fingertip's depth, in palms": np.median(frames[:, 12, 2] / sizes),
        "Greatest over least apparent size": sizes.max() / sizes.min(),
    }


def main():
    sources = {
        "real": [webcam.labelled(stream, FPS) for stream in webcam.read_cued_streams(Path(sys.argv[1]))],
        "natural": simulator.natural_recordings(train=100, test=0).train,
        "tidy": simulator.simulated_recordings(train=100, test=0).train,
    }
    for name, recordings in sources.items():
        rows = [measures(r.frames[e.start : e.end]) for r in recordings for e in r.events if "Swipe" in e.label]
        print(f"{name}: {len(rows)} swipes")
        for key in rows[0]:
            print(f"  {key:<36}", np.percentile([row[key] for row in rows], [10, 50, 90]).round(2))


if __name__ == "__main__":
    main()
