"""Draw a clip as the pictures that e2eet classifies, or animate a recording.

The views lie side by side. A still picture shows the last pose and the fading trail of every fingertip. A .gif or .webp
plays in real time, and can carry annotations and a model's events as captions.
"""

import argparse
import dataclasses
import io
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgr_jax.cli import options
from hgr_jax.cli.detect import find_events
from hgr_jax.data.files import write_whole
from hgr_jax.errors import HgrError
from hgr_jax.events import Event

if TYPE_CHECKING:
    from hgr_jax.data.recordings import Frames
    from hgr_jax.skeletons import Skeleton

MIN_SIZE, MAX_SIZE = 16, 2048
_STILL_SIZE, _MOVING_SIZE = 224, 320
_USUAL_FPS = 30.0

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a clip or a recording")
    parser.add_argument("--skeleton", metavar="NAME", help="the layout of the file's joints (default: the model's)")
    parser.add_argument("--output", required=True, type=Path, metavar="PICTURE", help="such as views.png or take.gif")
    parser.add_argument(
        "--views",
        nargs="+",
        metavar="VIEW",
        help="of top-down, front-to, front-away, side-right, side-left and custom "
        "(default: all; in an animation front-away and top-down)",
    )
    parser.add_argument(
        "--size", type=int, metavar="N", help=f"a view's side in pixels (default: {_STILL_SIZE}; moving {_MOVING_SIZE})"
    )
    parser.add_argument("--start", type=int, metavar="FRAME", help="the first frame to draw, as the file numbers them")
    parser.add_argument("--end", type=int, metavar="FRAME", help="the frame to stop before")
    parser.add_argument("--force", action="store_true", help="replace PICTURE if it exists")
    moving = parser.add_argument_group("animation")
    moving.add_argument("--animate", action=argparse.BooleanOptionalAction, help="default: for .gif and .webp")
    moving.add_argument(
        "--fps", type=float, metavar="N", help=f"default: the file's time column, the model's rate, or {_USUAL_FPS:g}"
    )
    moving.add_argument("--events", type=Path, metavar="EVENTS", help="captions from a file that `hgr score` reads")
    moving.add_argument("--contest", choices=("shrec21", "shrec22"), help="whose frame numbering EVENTS has")
    moving.add_argument("--model", metavar="MODEL", help="captions from a saved model")
    moving.add_argument("--hand", choices=("left", "right"), help="the hand in the file (default: the model's)")
    moving.add_argument("--font", type=Path, metavar="FONT", help="a font file, for labels beyond English letters")
    options.add_loading(parser)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from hgr_jax.data.recordings import read_recording
    from hgr_jax.skeletons import get_skeleton

    suffix = args.output.suffix.lower()
    moving = suffix in (".gif", ".webp") if args.animate is None else args.animate
    _check(args, suffix, moving)
    model = options.load_model(args) if args.model else None
    skeleton = get_skeleton(args.skeleton if model is None else args.skeleton or model.skeleton)
    recording = read_recording(args.file, skeleton, hand=args.hand)
    first, last = recording.numbers[[0, -1]].tolist()
    start, end = first if args.start is None else args.start, last + 1 if args.end is None else min(args.end, last + 1)
    if not first <= start < end:
        raise HgrError(f"{args.file} has frames {first} to {last}. Give a --start among them, and an --end after it.")
    span = slice(*np.searchsorted(recording.numbers, [start, end]).tolist())
    if np.isnan(recording.frames[span]).all():
        raise HgrError(f"{args.file} has no tracked frame from {start} to {end}, so there is nothing to draw.")
    try:
        content = (
            _animation(args, recording, span, skeleton, model) if moving else _still(args, recording, span, skeleton)
        )
        write_whole(args.output, content)
    except HgrError:
        raise
    except (OSError, ValueError) as error:
        raise HgrError(f"{args.output} could not be written ({error}). Choose another --output.") from error
    print(args.output)


def _check(args: argparse.Namespace, suffix: str, moving: bool) -> None:
    from PIL import Image

    from hgr_jax.report.animation import SUFFIXES

    if not (args.skeleton or args.model):
        raise HgrError(f"Name the layout of the joints in {args.file} with --skeleton.")
    if args.size is not None and not MIN_SIZE <= args.size <= MAX_SIZE:
        raise HgrError(f"--size must be from {MIN_SIZE} to {MAX_SIZE} pixels, not {args.size}.")
    if args.fps is not None and not 0 < args.fps < float("inf"):
        raise HgrError(f"--fps must be a positive number of frames a second, not {args.fps:g}.")
    if moving and suffix not in SUFFIXES:
        raise HgrError(f"{args.output} cannot hold an animation. End it in {', '.join(SUFFIXES[:-1])} or .png.")
    if Image.registered_extensions().get(suffix) not in Image.SAVE:
        raise HgrError(f"{args.output} does not name a kind of picture. End it in .png, .jpg, .gif or .webp.")
    if not moving and (args.model or args.events):
        raise HgrError("Only an animation has captions. End --output in .gif or .webp.")
    if args.output.exists() and not args.force:
        raise HgrError(f"{args.output} already exists. Choose another --output, or add --force to replace it.")


def _still(args: argparse.Namespace, recording: "Frames", span: slice, skeleton: "Skeleton") -> bytes:
    import jax
    import numpy as np
    from PIL import Image

    from hgr_jax.ops.render import condense
    from hgr_jax.ops.views import VIEWS

    draw = jax.jit(lambda clip: condense(clip, skeleton, args.views or VIEWS, size=args.size or _STILL_SIZE))
    pixels, file = np.hstack(list(np.asarray(draw(recording.frames[span])))), io.BytesIO()
    kind = Image.registered_extensions()[args.output.suffix.lower()]
    Image.fromarray(np.rint(255 * pixels).astype(np.uint8)).save(file, kind)
    return file.getvalue()


def _animation(args: argparse.Namespace, recording: "Frames", span: slice, skeleton: "Skeleton", model: Any) -> bytes:
    import numpy as np

    from hgr_jax.report import animation, sketch

    times, fps = recording.times, args.fps or (model.method.task.fps if model else None)
    if args.fps or times is None:
        if not fps:
            logger.info(
                "%s has no times, so it plays at %g frames a second. --fps changes that.", args.file, _USUAL_FPS
            )
        times = (recording.numbers - recording.numbers[0]) / (fps or _USUAL_FPS)
    lanes = {"truth": _annotations(args, recording, fps or _USUAL_FPS)} if args.events else {}
    if model:
        lanes["model"] = _predictions(args, recording, span, skeleton, model)
    views, size = args.views or list(sketch.useful_views(recording.frames[span], skeleton)), args.size or _MOVING_SIZE
    seconds = animation.longest_seconds(len(views), size, len(lanes))
    stop = int(np.searchsorted(times, times[span.start] + seconds))
    if stop < span.stop:
        logger.warning(
            "An animation of this size lasts at most %.3g s, so it ends before frame %d of %d. Go on with --start %d.",
            *(seconds, recording.numbers[stop], recording.numbers[-1] + 1, recording.numbers[stop]),
        )
        span = slice(span.start, stop)
    lanes = {name: [_shift(recording.locate(event), -span.start) for event in events] for name, events in lanes.items()}
    pictures = animation.animate(
        recording.frames[span], times[span], skeleton, views, size=size, lanes=lanes, font=args.font
    )
    return animation.encode(pictures, args.output.suffix.lower())


def _annotations(args: argparse.Namespace, recording: "Frames", fps: float) -> list[Event]:
    from hgr_jax.data.annotations import read_events, recording_name
    from hgr_jax.data.annotations.seconds import check_not_seconds

    name, to_frames = recording_name(args.file), lambda events: recording.number_times(events, fps)
    events = read_events(args.events, "strict", contest=args.contest, fps=fps, name=args.file.name, to_frames=to_frames)
    if name not in events:
        raise HgrError(
            f"{args.events} has nothing for the recording {name!r}. Name its own file, or leave out --events."
        )
    check_not_seconds([(events[name], recording.numbers[-1] + 1)], fps, args.events)
    return events[name]


def _predictions(
    args: argparse.Namespace, recording: "Frames", span: slice, skeleton: "Skeleton", model: Any
) -> list[Event]:
    """A detector reads the whole recording, as in `hgr detect`. A classifier labels the chosen frames."""
    if hasattr(model, "detect"):
        return find_events(model, recording, skeleton, args.file, args)
    [prediction] = model.classify([recording.select(span).evenly()], hand=args.hand, skeleton=skeleton)
    return [recording.renumber(Event(prediction.label, span.start, span.stop, score=prediction.score))]


def _shift(event: Event, frames: int) -> Event:
    decided = None if event.decided is None else event.decided + frames
    return dataclasses.replace(event, start=event.start + frames, end=event.end + frames, decided=decided)
