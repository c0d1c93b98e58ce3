"""Find the gestures in recordings."""

import argparse
import dataclasses
from typing import TYPE_CHECKING

from hgr_jax.cli import options, output
from hgr_jax.errors import HgrError
from hgr_jax.events import Event
from hgr_jax.metrics.matching import CONTEST_LABELS

if TYPE_CHECKING:
    from hgr_jax.data.recordings import Frames
    from hgr_jax.inference.detector import Detector
    from hgr_jax.skeletons import Skeleton


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_files(parser, ("csv", *CONTEST_LABELS))
    parser.add_argument("--fps", type=float, metavar="N", help="default: the file's time column, or the model's rate")
    parser.add_argument("--early", action="store_true", help="report each gesture as soon as it is recognised")


def run(args: argparse.Namespace) -> None:
    from hgr_jax.data.annotations import by_recording
    from hgr_jax.data.annotations.contest import format_contest
    from hgr_jax.skeletons import get_skeleton

    detector = options.load_model(args, "detect")
    skeleton = get_skeleton(args.skeleton or detector.skeleton)
    events = {
        file: find_events(detector, options.read_file(args, file, skeleton), skeleton, file, args, early=args.early)
        for file in args.files
    }
    if args.format not in CONTEST_LABELS:
        rows = [{"file": file} | dataclasses.asdict(event) for file, found in events.items() for event in found]
        print(output.format_rows(rows, ("file", "label", "start", "end", "decided", "score"), args.format), end="")
        return
    print(format_contest(by_recording(events, "the command line"), args.format), end="")


def find_events(
    detector: "Detector",
    recording: "Frames",
    skeleton: "Skeleton",
    file: object,
    args: argparse.Namespace,
    *,
    early: bool = False,
) -> list[Event]:
    """The events of one file in its own frame numbers, under the options `--fps` and `--hand`."""
    stream, times = detector.stream(fps=args.fps, hand=args.hand, skeleton=skeleton, early=early), recording.times
    if args.fps is not None and (times is not None or args.fps != detector.fps):
        # The clock bridges skipped numbers. As lost frames, they could be the very ones that it samples.
        recording = recording if recording.written.all() else recording.select(recording.written)
        times = (recording.numbers - recording.numbers[0]) / args.fps
    try:
        return list(map(recording.renumber, stream.extend(recording.frames, times=times) + stream.flush()))
    except HgrError as error:
        raise HgrError(f"{file}: {error}") from error
