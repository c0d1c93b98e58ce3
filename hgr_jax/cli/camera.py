"""Options that `live` and `record` share."""

import argparse
from pathlib import Path

from hgr_jax.cli import options
from hgr_jax.errors import HgrError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--source", default="0", metavar="0|VIDEO", help="a camera's number or a video (default: 0)")
    parser.add_argument(
        "--landmarker", type=Path, metavar="FILE", help="MediaPipe's hand_landmarker.task (default: download it once)"
    )
    parser.add_argument("--mirror", action="store_true", help="flip the picture, so that left is the performer's left")
    options.add_rotation(parser)
    parser.add_argument("--no-window", action="store_true", help="open no window")
    parser.add_argument("--hands", type=int, choices=(1, 2), default=2, help="how many to look for (default: 2)")
    parser.add_argument("--font", type=Path, metavar="FILE", help="a font for labels in Chinese, Greek and the like")


def check_range(args: argparse.Namespace, name: str, low: float, high: float) -> None:
    value = getattr(args, name.replace("-", "_"))
    if not low <= value <= high:
        raise HgrError(f"--{name} must be from {low:g} to {high:g}, not {value:g}.")
