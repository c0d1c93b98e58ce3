"""Score a saved model on a split of the data set that it was trained on."""

import argparse
import json

from hgr_jax.cli import options, output
from hgr_jax.errors import HgrError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--data", default="", metavar="PATH", help="folder or archive (default: the prepared copy)")
    parser.add_argument("--split", choices=("train", "validation", "test"), default="test")
    parser.add_argument(
        "--protocol", choices=("shrec21", "shrec22", "strict"), help="default: the benchmark's on test, else strict"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    from hgr_jax.config import override
    from hgr_jax.experiments import datasets
    from hgr_jax.experiments.evaluate import evaluate

    model = options.load_model(args)
    if not model.config.dataset:
        raise HgrError(f"{args.model} was trained on data given in Python. Score it there, with `hgr.evaluate`.")
    config = override(model.config, {"data": args.data})
    dataset = datasets.load_dataset(config)
    if (dataset.skeleton, dataset.fps, dataset.labels) != (
        model.skeleton,
        model.method.task.fps,
        model.method.task.classes,
    ):
        raise HgrError(f"{dataset.name} does not have the skeleton, frame rate and labels of {args.model}.")
    examples = datasets.split_examples(config, dataset)[args.split]
    if not examples:
        raise HgrError(f"This run has no {args.split} split. Choose another with --split.")
    if args.split == "validation" and model.method.learns_from_validation:
        raise HgrError(f"{args.model} also learned from its validation split, so a score on it would mislead.")
    scores = evaluate(model, examples, args.protocol or datasets.protocol_for(dataset, args.split))
    if args.json:
        print(json.dumps({"dataset": dataset.name, "split": args.split} | scores, indent=2, ensure_ascii=False))
    else:
        print(f"{config.method} on {dataset.name}, {args.split} split\n{output.format_scores(scores)}")
