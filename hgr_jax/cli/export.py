"""Write a model as one ONNX or StableHLO file, or as a web page.

An export goes from raw joints to events or labels. It is checked against the model before it appears.
"""

import argparse
import logging
from pathlib import Path

from hgr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--output", required=True, metavar="PATH", help="such as model.onnx, or a folder for web")
    parser.add_argument("--format", choices=("onnx", "stablehlo", "web"), help="default: the one that PATH ends in")
    parser.add_argument("--early", action="store_true", help="give a detector's early events in place of final ones")
    parser.add_argument("--force", action="store_true", help="replace files that exist")
    parser.add_argument(
        "--check", nargs="+", default=[], metavar="FILE", help="recordings or clips to check the export on as well"
    )
    parser.add_argument(
        "--landmarker", type=Path, metavar="FILE", help="for web, hand_landmarker.task (default: download it once)"
    )


def run(args: argparse.Namespace) -> None:
    from hgr_jax.data.recordings import read_recording
    from hgr_jax.export import export_model
    from hgr_jax.inference.classifier import check_clip

    model = options.load_model(args)
    hand = "left" if model.config.hand == "left" else "right"  # Of a file that shows two.
    own = (check_clip(read_recording(file, model.skeleton, hand=hand).frames, file) for file in args.check)
    settings = {name: getattr(args, name) for name in ("format", "force", "early", "landmarker")}
    export_model(model, args.output, check=own, **settings)
    if args.format == "web" and Path(args.output, "index.html").exists():
        logging.getLogger(__name__).info(
            "To try it, run `python -m http.server --bind 127.0.0.1` in that folder, and open http://localhost:8000."
        )
    print(args.output)
