"""Find the gestures in recordings."""

import argparse
import dataclasses

from hgr_jax.cli import options, output
from hgr_jax.errors import HgrError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_files(parser, ("shrec21", "shrec22"))
    parser.add_argument("--fps", type=float, metavar="N", help="default: the file's time column, or the model's rate")


def run(args: argparse.Namespace) -> None:
    from hgr_jax.data.annotations import by_recording
    from hgr_jax.data.contest import format_contest
    from hgr_jax.data.recordings import read_recording
    from hgr_jax.skeletons import get_skeleton

    detector = options.load_model(args, "detect")
    skeleton = get_skeleton(args.skeleton or detector.skeleton)
    events = {}
    for file in args.files:
        recording = read_recording(file, skeleton)
        times = recording.times if args.fps is None else None
        stream = detector.stream(fps=args.fps, hand=args.hand, skeleton=skeleton)
        try:
            events[file] = stream.extend(recording.frames, times=times) + stream.flush()
        except HgrError as error:
            raise HgrError(f"{file}: {error}") from error
    if args.format in ("table", "jsonl"):
        rows = [{"file": file} | dataclasses.asdict(event) for file, found in events.items() for event in found]
        print(output.format_rows(rows, ("file", "label", "start", "end", "decided", "score"), args.format), end="")
        return
    print(format_contest(by_recording(events, "the command line"), args.format), end="")
