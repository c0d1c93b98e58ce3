"""Options that several commands share."""

import argparse
import dataclasses
import logging
import os
from typing import TYPE_CHECKING, Any

from hgr_jax.errors import HgrError
from hgr_jax.storage import cache_folder

if TYPE_CHECKING:
    from ml_collections import ConfigDict

    from hgr_jax.data.recordings import Frames
    from hgr_jax.skeletons import Skeleton


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        action="append",
        default=[],
        dest="overrides",
        metavar="KEY=VALUE",
        help="change a config value; also written --config.KEY=VALUE",
    )


def overrides(args: argparse.Namespace) -> dict[str, Any]:
    return {key: value for key, _, value in (setting.partition("=") for setting in args.overrides)}


def add_hand(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hand",
        choices=("left", "right", "both"),
        help="the hand in the data, which is read where a file shows two (default: config.hand)",
    )


def add_run(parser: argparse.ArgumentParser) -> None:
    """What `train` and `sweep` take."""
    parser.add_argument("config", metavar="CONFIG", help="the name of a config, or a Python file")
    parser.add_argument("--workdir", required=True, metavar="DIR", help="where the results go; may be gs://")
    parser.add_argument("--data", metavar="PATH", help="a benchmark's or your own folder or archive; may be gs://")
    parser.add_argument("--skeleton", metavar="NAME", help="that of your own or of simulated data, or a JSON file")
    parser.add_argument("--fps", type=float, metavar="N", help="the frame rate of your own or of simulated data")
    add_hand(parser)
    add_overrides(parser)
    scale = parser.add_argument_group("hardware")
    scale.add_argument("--preset", choices=("gpu", "tpu"), help="a whole batch on each device, and bfloat16")
    scale.add_argument("--profile", action="store_true", help="trace a few steps into DIR/tensorboard")
    scale.add_argument("--distributed", action="store_true", help="join the other hosts of a TPU slice or Slurm job")
    scale.add_argument("--coordinator", metavar="HOST:PORT", help="join processes by hand, with the next two options")
    scale.add_argument("--processes", type=int, metavar="N")
    scale.add_argument("--process-id", type=int, metavar="I")


def run_config(args: argparse.Namespace) -> "ConfigDict":
    """The config that the options describe. Joins the other processes, which must come before any computation."""
    from hgr_jax.config import load_config, override, with_preset

    config = load_config(args.config)
    given = {key: getattr(args, key) for key in ("data", "skeleton", "fps", "hand") if getattr(args, key) is not None}
    given |= {"profile": True} if args.profile else {}
    config = override(with_preset(config, args.preset) if args.preset else config, overrides(args) | given)
    by_hand = (args.coordinator, args.processes, args.process_id)
    if args.distributed or by_hand != (None, None, None):
        import jax

        from hgr_jax.training.hosts import is_leader, join

        if os.environ.get("JAX_COMPILATION_CACHE_DIR") == str(cache_folder() / "compiled"):
            # Only process 0 writes to a cache. On its next run it would skip a compilation in which the other hosts,
            # whose own caches are empty, wait for its share of a GPU's autotuning.
            jax.config.update("jax_enable_compilation_cache", False)
        join(*by_hand)
        if not is_leader():
            logging.getLogger("hgr_jax").setLevel(logging.ERROR)
    return config


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved model's folder, or `webcam` for the built-in one")
    add_loading(parser)


def add_loading(parser: argparse.ArgumentParser) -> None:
    """What every command that loads a model takes."""
    add_overrides(parser)
    parser.add_argument(
        "--allow-import",
        action="append",
        default=[],
        metavar="MODULE",
        help="let the model import its network or class from this module of yours; repeatable",
    )


def add_rotation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rotate",
        type=int,
        choices=(0, 90, 180, 270, -90),
        default=0,
        metavar="DEGREES",
        help="turn the picture clockwise by 90, 180 or 270, for a camera that is not upright",
    )


def add_files(parser: argparse.ArgumentParser, formats: tuple[str, ...]) -> None:
    """What `detect` and `classify` take."""
    add_model(parser)
    parser.add_argument("files", nargs="+", metavar="FILE", help="a NumPy, JSON, Parquet or text file of frames")
    parser.add_argument("--skeleton", metavar="NAME", help="the files' skeleton (default: the model's)")
    parser.add_argument(
        "--hand", choices=("left", "right"), help="the hand in the files (default: the model's), or which of two"
    )
    add_rotation(parser)
    parser.add_argument("--format", choices=("table", "jsonl", *formats), default="table")


def read_file(args: argparse.Namespace, file: str, skeleton: "Skeleton") -> "Frames":
    """One of the files of `add_files`, upright."""
    from hgr_jax.data.camera import rotate_frames
    from hgr_jax.data.recordings import read_recording

    recording = read_recording(file, skeleton, hand=args.hand)
    return dataclasses.replace(recording, frames=rotate_frames(recording.frames, args.rotate, skeleton))


def load_model(args: argparse.Namespace, command: str | None = None) -> Any:
    """The model, which must be of the kind that has the method `command`."""
    from hgr_jax.inference.saved import load

    model = load(args.model, overrides=overrides(args), allow_import=args.allow_import)
    if command and not model.skeleton.num_joints:
        raise HgrError(f"{args.model} was trained on ready-made pictures, and reads no skeletons. Use `hgr evaluate`.")
    if command and not hasattr(model, command):
        other = "classify" if command == "detect" else "detect"
        raise HgrError(f"{args.model} is a {type(model).__name__.lower()}. Use `hgr {other}`.")
    return model
