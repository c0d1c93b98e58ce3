"""Record your own gestures, or turn videos into skeleton files.

Asks for each LABEL in turn, and writes the folder that `hgr train` reads. Run it again to go on where it stopped.
"""

import argparse
import contextlib
import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from hgr_jax.cli import camera
from hgr_jax.errors import HgrError

if TYPE_CHECKING:
    from hgr_jax.apps.takes import Takes

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the takes go")
    parser.add_argument("labels", nargs="*", metavar="LABEL", help="the names of the gestures")
    parser.add_argument("--takes", type=int, default=10, metavar="N", help="of each gesture, in all (default: 10)")
    parser.add_argument("--countdown", type=float, default=3.0, metavar="SECONDS", help="default: 3")
    parser.add_argument(
        "--seconds", type=float, default=3.0, metavar="N", help="of a take in which nothing moves (default: 3)"
    )
    parser.add_argument("--no-background", action="store_true", help="do not ask for takes of idle motion")
    parser.add_argument("--two-handed", action="store_true", help="keep both hands in each take")
    parser.add_argument("--videos", type=Path, metavar="DIR", help="convert DIR/<label>/<video> instead of prompting")
    camera.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from hgr_jax.apps.landmarks import landmarker_file, open_landmarker
    from hgr_jax.apps.recording import convert
    from hgr_jax.apps.takes import Takes

    if bool(args.labels) == bool(args.videos):
        raise HgrError("Name either the gestures, as in `hgr record takes wave stop`, or a folder with --videos.")
    if args.videos and not args.videos.is_dir():
        raise HgrError(f"{args.videos} is not a folder. Give --videos the folder that holds <label>/<video>.")
    if args.two_handed and args.hands == 1:
        raise HgrError("--two-handed looks for two hands. Leave out --hands 1.")
    takes = Takes(args.folder, mirror=args.mirror, two_handed=args.two_handed)
    if args.videos:
        file = landmarker_file(args.landmarker)
        convert(args.videos, takes, lambda: open_landmarker(file, args.hands), mirror=args.mirror, rotate=args.rotate)
    else:
        _prompt(args, takes)
    if args.folder.exists():
        folder = shlex.quote(str(args.folder))
        _log.info("Next: hgr train temporal --data %s --workdir runs/own", folder)
        view = " --mirror" * args.mirror + f" --rotate {args.rotate}" * bool(args.rotate)
        _log.info("Then: hgr live runs/own/model%s", view)
        if not args.two_handed:
            _log.info("Or add them to the built-in model: hgr finetune webcam --data %s", folder)
        print(args.folder)


def _prompt(args: argparse.Namespace, takes: "Takes") -> None:
    from hgr_jax.apps import screen
    from hgr_jax.apps.drawing import Pen
    from hgr_jax.apps.landmarks import landmarker_file, open_landmarker
    from hgr_jax.apps.recording import Prompter, record
    from hgr_jax.apps.sources import open_source
    from hgr_jax.apps.takes import check_labels
    from hgr_jax.labels import BACKGROUND

    camera.check_range(args, "takes", 1, 10_000)
    camera.check_range(args, "countdown", 0, 60)
    camera.check_range(args, "seconds", 0.5, 600)
    labels = check_labels(args.labels + [BACKGROUND] * (not args.no_background))
    prompter = Prompter(takes, labels, args.takes, countdown=args.countdown, seconds=args.seconds)
    if not prompter.queue:
        _log.info("%s already has %d takes of each gesture. Raise --takes to record more.", args.folder, args.takes)
        return
    window, pen = not args.no_window, Pen(args.font)
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(open_source(args.source, mirror=args.mirror, rotate=args.rotate, paced=window))
        if window:
            screen.check_display()
        landmarker = stack.enter_context(open_landmarker(landmarker_file(args.landmarker), args.hands))
        show = stack.enter_context(screen.open_window("hgr record")) if window else None
        record(source, landmarker, prompter, pen, show)
