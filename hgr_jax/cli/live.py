"""Recognise gestures from a camera or in a video.

Prints each event as a JSON line. Left and right are as seen in the picture. Q or Ctrl-C stops it.
"""

import argparse
import contextlib
import dataclasses
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from hgr_jax import pretrained
from hgr_jax.cli import camera, options, output
from hgr_jax.errors import HgrError
from hgr_jax.events import Event

if TYPE_CHECKING:
    from hgr_jax.apps.recognition import Recognizer

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        nargs="?",
        default=pretrained.FOLDER / pretrained.WEBCAM,
        metavar="MODEL",
        help="a saved model's folder (default: the built-in `webcam`)",
    )
    options.add_loading(parser)
    camera.add_arguments(parser)
    parser.add_argument("--early", action="store_true", help="report each gesture as soon as it is recognised")
    parser.add_argument("--output", type=Path, metavar="VIDEO", help="write what the window shows, as in seen.mp4")
    parser.add_argument("--force", action="store_true", help="replace that video if it exists")
    group = parser.add_argument_group("for a classifier")
    group.add_argument("--detector", metavar="MODEL", help="finds the segments (default: presence and motion)")
    group.add_argument("--min-score", type=float, default=0.5, metavar="P", help="of an event (default: 0.5)")
    group.add_argument("--keep-unknown", action="store_true", help="report the answer `unknown` too")
    group.add_argument(
        "--return-time",
        type=float,
        metavar="SECONDS",
        help="a movement that undoes a gesture this soon is only the way back (default: 1)",
    )


def run(args: argparse.Namespace) -> None:
    from hgr_jax.apps import screen
    from hgr_jax.apps.drawing import Pen
    from hgr_jax.apps.landmarks import landmarker_file, open_landmarker
    from hgr_jax.apps.live import watch
    from hgr_jax.apps.overlay import Overlay
    from hgr_jax.apps.sources import open_source

    def report(event: Event, hand: str, seconds: float) -> None:
        row = {"file": args.source, **dataclasses.asdict(event), "hand": hand, "time": round(seconds, 3)}
        print(output.format_rows([row], list(row), "jsonl"), end="", flush=True)

    camera.check_range(args, "min-score", 0, 1)
    if args.return_time is not None:
        camera.check_range(args, "return-time", 0, 60)
    window, pen = not args.no_window, Pen(args.font)
    if args.output:
        screen.check_output(args.output, args.source, force=args.force)
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(open_source(args.source, mirror=args.mirror, rotate=args.rotate, paced=window))
        if window:
            screen.check_display()
        recognizer = _recognizer(args)
        overlay = Overlay(recognizer, pen) if window or args.output else None
        landmarker = stack.enter_context(open_landmarker(landmarker_file(args.landmarker), args.hands))
        show = stack.enter_context(screen.open_window("hgr live")) if window else None
        write = stack.enter_context(screen.open_video(args.output, source.fps)) if args.output else None
        watch(source, landmarker, recognizer, report, overlay=overlay, show=show, write=write)


def _recognizer(args: argparse.Namespace) -> "Recognizer":
    from hgr_jax.apps.recognition import Recognizer
    from hgr_jax.apps.segments import RETURN_SECONDS
    from hgr_jax.apps.sides import check_model, skeleton_for
    from hgr_jax.inference.detector import Detector
    from hgr_jax.inference.saved import load

    model, detector = options.load_model(args), None
    check_model(model, str(args.model))
    if args.hands < len(skeleton_for(model).parts):
        raise HgrError(f"{args.model} reads two hands together. Leave out --hands 1.")
    if args.early and not isinstance(model, Detector):
        raise HgrError(f"{args.model} is a classifier, and names a gesture only once it is over. Leave out --early.")
    if args.detector:
        if isinstance(model, Detector):
            raise HgrError(f"{args.model} is a detector, and finds its own segments. Leave out --detector.")
        if not isinstance(finder := load(args.detector, allow_import=args.allow_import), Detector):
            raise HgrError(f"{args.detector} is a classifier. Give --detector a detector, or leave it out.")
        check_model(detector := finder, args.detector)
        if skeleton_for(finder) != skeleton_for(model):
            raise HgrError(f"Only one of {args.model} and {args.detector} reads two hands. Choose another --detector.")
    if args.return_time is not None and (detector or isinstance(model, Detector)):
        _log.warning("--return-time has no effect here, since a detector decides for itself what is a way back.")
    seconds = RETURN_SECONDS if args.return_time is None else args.return_time
    return Recognizer(
        model,
        detector,
        least_score=args.min_score,
        return_seconds=seconds,
        early=args.early,
        keep_unknown=args.keep_unknown,
    )
