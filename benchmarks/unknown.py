"""How well `temporal` answers `unknown` for five of NVGesture's 25 classes that it was never taught.

    python benchmarks/unknown.py NVGESTURE [--test] [--seeds 2]

NVGESTURE is a folder of its MediaPipe landmarks, as train/LABEL/N.npy and test/LABEL/N.npy. The classes are shuffled
into five groups. By default groups 0 to 2 are withheld in turn, and only the training part is read: the last 30% of
each class stand in for other people. The rule was chosen so. --test withholds groups 3 and 4, and scores the test part.
"""

import argparse
from pathlib import Path

import numpy as np
from timing import describe_machine

import hgr_jax as hgr
from hgr_jax.data.folders import load_folder


def inner_split(whole, withheld):
    """Clips to learn from, and the others together with every clip of a withheld class."""
    seen, unseen = [], []
    for label in whole.labels:
        own = sorted((clip for clip in whole.train if clip.label == label), key=lambda clip: int(Path(clip.name).stem))
        count = 0 if label in withheld else round(0.7 * len(own))
        seen, unseen = seen + own[:count], unseen + own[count:]
    return seen, unseen


def measure(whole, withheld, seed, test):
    seen, unseen = (whole.train, whole.test) if test else inner_split(whole, withheld)
    labels = tuple(label for label in whole.labels if label not in withheld)
    dataset = hgr.Dataset("nvgesture", whole.skeleton, whole.fps, labels, [c for c in seen if c.label in labels])
    model = hgr.fit(hgr.load_config("temporal", {"seed": seed}), dataset)
    scores = hgr.evaluate(model, unseen, allow_unknown=True)
    rows, margins = map(np.array, zip(*model.judge([clip.frames for clip in unseen]), strict=True))
    known = np.isin([clip.label for clip in unseen], labels)

    def at_90(familiar):
        return np.mean(familiar[~known] < np.quantile(familiar[known], 0.1))

    return {
        "accuracy": scores["accuracy"],
        "accepted": scores["unknown"]["accepted"],
        "rejected": scores["unknown"]["rejected"],
        "rejected if 90% are accepted": at_90(margins),
        "the same by probability alone": at_90(rows.max(1)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    whole, results = load_folder(args.data, None, None), []
    groups = np.random.default_rng(0).permutation(whole.labels).reshape(5, -1).tolist()
    print(describe_machine())
    for withheld in groups[3:] if args.test else groups[:3]:
        for seed in range(args.seeds):
            results.append(measure(whole, withheld, seed, args.test))
            print(
                f"{withheld}, seed {seed}:", *(f"{key} {value:.3f};" for key, value in results[-1].items()), flush=True
            )
    print("Means:", *(f"{key} {np.mean([each[key] for each in results]):.3f};" for key in results[0]))


if __name__ == "__main__":
    main()
