"""Teach a copy of a saved model new classes, from a few clips of each.

The copy of `webcam` keeps its own gestures too. Any other knows the folder's classes alone, unless --keep is given.
Run again, the same command goes on from its last checkpoint.
"""

import argparse

from hgr_jax.cli import options
from hgr_jax.cli.train import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--data", required=True, metavar="PATH", help="your folder of clips or annotated recordings")
    parser.add_argument("--workdir", default="runs/finetuned", metavar="DIR", help="for the results (%(default)s)")
    parser.add_argument(
        "--keep", action=argparse.BooleanOptionalAction, help="keep a detector's own gestures, with no clips of them"
    )
    parser.add_argument(
        "--skeleton", metavar="NAME", help="the files' skeleton or its JSON file (default: the model's)"
    )
    parser.add_argument("--fps", type=float, metavar="N", help="the files' frame rate (default: the model's)")
    options.add_hand(parser)


def run(args: argparse.Namespace) -> None:
    from hgr_jax.experiments.finetune import finetune

    overrides = options.overrides(args) | ({"hand": args.hand} if args.hand else {})
    given = {"skeleton": args.skeleton, "fps": args.fps, "keep": args.keep, "overrides": overrides}
    report(finetune(args.model, args.data, args.workdir, **given, allow_import=args.allow_import), args.workdir)
