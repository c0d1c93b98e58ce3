"""Times clip to label. e2eET runs beside Vispy and the same networks in PyTorch, on synthetic `shrec17` clips.

    python benchmarks/classifiers.py

Weights are random, which costs the same. Needs what `render.py` needs, and `pip install torch`.
"""

import contextlib
import itertools

import numpy as np
import torch
from peers.torch_e2eet import TorchE2eet
from peers.vispy_views import VispyViews
from timing import describe_machine, report, side_by_side
from untrained import untrained

from hgr_jax.data.pretrained import read_pretrained
from hgr_jax.data.simulator import LABELS, simulate_clip

CLIPS = [simulate_clip(seed, label, "shrec17", noise=0).frames for seed, label in enumerate(LABELS * 8)]
CLASSES = tuple(map(str, range(28)))


def time_e2eet(name, calls):
    classifier, clips = untrained(name, "shrec17", 30.0, CLASSES), itertools.cycle(CLIPS)
    config = classifier.config
    tensors = [
        read_pretrained(source) for source in (config.weights.format(encoder=config.encoder), config.tuner_weights)
    ]
    networks = TorchE2eet(config, len(CLASSES), *tensors)
    with contextlib.closing(VispyViews(classifier.skeleton, config.views, size=config.sizes[-1])) as vispy:
        seconds = side_by_side(
            lambda: classifier.classify([next(clips)]), lambda: networks(vispy(next(clips))), calls=calls
        )
    report(f"{name}, {config.sizes[-1]} px", *seconds)


def time_temporal(name):
    classifier, clips = untrained(name, "shrec17", 30.0, CLASSES), itertools.cycle(CLIPS)
    (one,) = side_by_side(lambda: classifier.classify([next(clips)]), calls=500)
    (many,) = side_by_side(lambda: classifier.classify(CLIPS), calls=10)
    one, many = 1e3 * np.median(one), 1e3 * np.median(many) / len(CLIPS)
    print(f"{name}: {one:.3f} for one clip, {many:.3f} for each of {len(CLIPS)}", flush=True)


def main():
    print(f"{describe_machine()}; torch {torch.__version__}. Times are medians, in ms.")
    time_temporal("temporal_shrec17")
    time_e2eet("e2eet_shrec17", 200)
    time_e2eet("e2eet_shrec17_paper", 10)


if __name__ == "__main__":
    main()
