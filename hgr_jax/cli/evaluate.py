"""Score a saved model on a benchmark, or on a folder of your own.

Of a folder with no test/ in it, the test split is whatever the model was not trained on.
"""

import argparse
import json
import logging
from pathlib import Path

from hgr_jax.cli import options
from hgr_jax.cli.train import format_run
from hgr_jax.data.files import write_whole
from hgr_jax.errors import HgrError
from hgr_jax.metrics.curves import as_csv
from hgr_jax.metrics.matching import PROTOCOLS

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--data", default="", metavar="PATH", help="folder or archive (default: the prepared copy)")
    parser.add_argument("--dataset", metavar="NAME", help="a benchmark, or `folder` (default: the model's own)")
    parser.add_argument("--skeleton", metavar="NAME", help="a folder's skeleton (default: the model's)")
    parser.add_argument("--fps", type=float, metavar="N", help="a folder's frame rate (default: the model's)")
    parser.add_argument("--hand", choices=("left", "right"), help="the hand in the data (default: the model's)")
    parser.add_argument("--split", choices=("train", "validation", "test"), help="default: test, if there is one")
    parser.add_argument(
        "--protocol", choices=PROTOCOLS, help="default: onset with --early, the benchmark's on test, or else strict"
    )
    parser.add_argument("--early", action="store_true", help="score a detector's early events")
    parser.add_argument(
        "--allow-unknown", action="store_true", help="a classifier should answer `unknown` for labels that it lacks"
    )
    parser.add_argument("--curves", type=Path, metavar="FILE", help="write the scores at every threshold, as CSV")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--report", type=Path, metavar="FILE", help="default: report.html here, or the next free name")


def run(args: argparse.Namespace) -> None:
    for option in ("report", "curves"):
        if (path := getattr(args, option)) and path.exists():
            raise HgrError(f"{path} already exists. Choose another --{option}.")
    model = options.load_model(args)
    if args.curves and not getattr(model.method, "answers_early", False):
        raise HgrError(f"{args.model} has no threshold to vary. Leave out --curves, or give a streaming model.")
    from hgr_jax.experiments import datasets
    from hgr_jax.experiments.evaluate import run_evaluation
    from hgr_jax.experiments.held_out import select
    from hgr_jax.report.page import render_report
    from hgr_jax.training.hosts import spread

    chosen = select(
        model.method, args.dataset, args.data, args.split, skeleton=args.skeleton, fps=args.fps, hand=args.hand
    )
    dataset, split = chosen.dataset, chosen.split
    protocol = args.protocol or ("onset" if args.early else datasets.protocol_for(dataset, split))
    sensor = {"skeleton": dataset.skeleton, "fps": dataset.fps, "hand": args.hand}
    evaluation = run_evaluation(
        model,
        chosen.examples,
        protocol,
        split=split,
        early=args.early,
        allow_unknown=args.allow_unknown,
        spread=spread,
        **sensor,
    )
    facts = {"method": model.config.method, "dataset": dataset.name} | ({"note": chosen.note} if chosen.note else {})
    if args.json:
        print(json.dumps(facts | {"split": split} | evaluation.scores, indent=2, ensure_ascii=False), flush=True)
    else:
        print(format_run(facts, split, evaluation.scores), flush=True)
    if args.curves:
        write_whole(args.curves, as_csv(evaluation.curves))
    path = args.report or _free_name()
    try:
        write_whole(path, render_report(facts, evaluation))
    except OSError as error:
        if args.report:
            raise
        _log.warning("No report was written (%s). Name a place for it with --report.", error)
    else:
        _log.info("The report is in %s", path)


def _free_name() -> Path:
    path, number = Path("report.html"), 1
    while path.exists():
        path, number = Path(f"report-{number + 1}.html"), number + 1
    return path
