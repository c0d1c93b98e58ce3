"""Train, score and save a detector on synthetic hands, with no download."""

import argparse
from pathlib import Path

from hgr_jax.cli import options
from hgr_jax.cli.train import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workdir", type=Path, default=Path("runs/quickstart"), metavar="DIR", help="default: %(default)s"
    )
    options.add_overrides(parser)


def run(args: argparse.Namespace) -> None:
    from hgr_jax.config import load_config
    from hgr_jax.experiments.train import train

    report(train(load_config("quickstart", options.overrides(args)), args.workdir), args.workdir)
