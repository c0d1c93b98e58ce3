"""Times `condense` against a reused Vispy canvas: three views of 224 px, with trails of 250 frames.

    python benchmarks/render.py

Both start from the same NumPy clips and end with NumPy pictures. Vispy needs `pip install vispy` and, on Debian,
`apt-get install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libfontconfig1`.
"""

import contextlib
import functools

import jax
import numpy as np
from peers.vispy_views import VispyViews
from timing import describe_machine, report, side_by_side

from hgr_jax.ops.render import condense
from hgr_jax.skeletons import SKELETONS

SKELETON = SKELETONS["shrec17"]
VIEWS = ("front-away", "custom", "top-down")
BATCH, FRAMES = 16, 60


def make_clips():
    """Hands of about 20 cm that wander about 30 cm, `[batch, time, joint, xyz]`."""
    random = np.random.default_rng(0)
    poses = np.zeros((BATCH, 1, SKELETON.num_joints, 3))
    for parent, child in SKELETON.bones:
        poses[:, :, child] = poses[:, :, parent] + random.normal((0, 0.035, 0), 0.015, (BATCH, 1, 3))
    return (poses + random.normal(0, 0.02, (BATCH, FRAMES, 1, 3)).cumsum(1)).astype(np.float32)


def main():
    clips = make_clips()
    render = functools.partial(condense, skeleton=SKELETON, views=VIEWS)
    one, many = jax.jit(render), jax.jit(jax.vmap(render))
    with contextlib.closing(VispyViews(SKELETON, VIEWS)) as vispy:
        ink = [pictures.mean(-1).ravel() for pictures in (np.asarray(one(clips[0])), vispy(clips[0]))]
        print(f"{describe_machine()}; Vispy on {vispy.renderer}. Times are medians, in ms a clip.")
        print(f"Correlation of their pictures: {np.corrcoef(ink)[0, 1]:.2f}")
        cases = [
            ("one clip", 1, lambda: np.asarray(one(clips[0])), lambda: vispy(clips[0])),
            (f"batch of {BATCH}", BATCH, lambda: np.asarray(many(clips)), lambda: [vispy(clip) for clip in clips]),
        ]
        for name, count, *functions in cases:
            report(name, *(seconds / count for seconds in side_by_side(*functions, calls=50)))


if __name__ == "__main__":
    main()
