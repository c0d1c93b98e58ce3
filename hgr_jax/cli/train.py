"""Train a model, save it and score it.

Run again, the same command goes on from its last checkpoint.
"""

import argparse
from pathlib import Path
from typing import Any

from hgr_jax.cli import options, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)


def run(args: argparse.Namespace) -> None:
    config = options.run_config(args)
    from hgr_jax.experiments.train import train

    report(train(config, args.workdir), args.workdir)


def report(metrics: dict[str, Any], workdir: Path) -> None:
    for split in ("test", "validation"):
        if split in metrics:
            print(
                f"{metrics['method']} on {metrics['dataset']}, {split} split\n{output.format_scores(metrics[split])}\n"
            )
            break
    print(f"The model is in {workdir / 'model'}")
