"""Draw a clip as the pictures that e2eet classifies.

The views lie side by side. Each shows the last pose and the fading trail of every fingertip.
"""

import argparse
from pathlib import Path

from hgr_jax.errors import HgrError

MIN_SIZE, MAX_SIZE = 16, 2048


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a clip of one gesture")
    parser.add_argument("--skeleton", required=True, metavar="NAME", help="the layout of the file's joints")
    parser.add_argument("--output", required=True, type=Path, metavar="PICTURE", help="such as views.png")
    parser.add_argument(
        "--views",
        nargs="+",
        metavar="VIEW",
        help="of top-down, front-to, front-away, side-right, side-left and custom (default: all)",
    )
    parser.add_argument("--size", type=int, default=224, metavar="N", help="a view's side in pixels (default: 224)")
    parser.add_argument("--force", action="store_true", help="replace PICTURE if it exists")


def run(args: argparse.Namespace) -> None:
    import jax
    import numpy as np
    from PIL import Image

    from hgr_jax.data.recordings import read_recording
    from hgr_jax.ops.render import condense
    from hgr_jax.ops.views import VIEWS
    from hgr_jax.skeletons import get_skeleton

    if not MIN_SIZE <= args.size <= MAX_SIZE:
        raise HgrError(f"--size must be from {MIN_SIZE} to {MAX_SIZE} pixels, not {args.size}.")
    if Image.registered_extensions().get(args.output.suffix.lower()) not in Image.SAVE:
        raise HgrError(f"{args.output} does not name a kind of picture. End it in .png or .jpg.")
    if args.output.exists() and not args.force:
        raise HgrError(f"{args.output} already exists. Choose another --output, or add --force to replace it.")

    skeleton = get_skeleton(args.skeleton)
    frames = read_recording(args.file, skeleton).frames
    pictures = np.asarray(jax.jit(lambda clip: condense(clip, skeleton, args.views or VIEWS, size=args.size))(frames))
    if not pictures.any():
        raise HgrError(f"{args.file} has no tracked frame, so there is nothing to draw.")
    try:
        args.output.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.rint(255 * np.hstack(list(pictures))).astype(np.uint8)).save(args.output)
    except (OSError, ValueError) as error:
        raise HgrError(f"{args.output} could not be written ({error}). Choose another --output.") from error
    print(args.output)
