"""Train a config over seeds, folds and settings, and print the mean and spread.

Settings are compared on validation data. Run again, a sweep goes on where it stopped.
"""

import argparse
import dataclasses
import functools
import statistics

from hgr_jax.cli import options, tables
from hgr_jax.errors import HgrError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("--seeds", type=int, nargs="+", metavar="N", help="default: config.seed")
    parser.add_argument("--folds", type=int, nargs="+", metavar="N", help="validation folds (default: config.fold)")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--grid", nargs="+", action="append", metavar=("KEY", "VALUE"), help="values to try; repeatable"
    )
    choice.add_argument("--search-views", action="store_true", help="e2eET's greedy search: singles, pairs, triples")
    choice.add_argument("--test", action="store_true", help="report the test split, for a finished recipe")


def run(args: argparse.Namespace) -> None:
    config = options.run_config(args)
    from hgr_jax.config import override
    from hgr_jax.experiments import sweep
    from hgr_jax.experiments.workdir import write_json

    split = "test" if args.test else "validation"
    seeds, folds = sorted(set(args.seeds or [config.seed])), sorted(set(args.folds or [config.fold]))
    trial = functools.partial(sweep.run_trial, config, args.workdir, seeds=seeds, folds=folds, split=split)
    grid = {key: values for key, *values in args.grid or ()}
    if not all(grid.values()) or {"seed", "fold", "score_test"} & grid.keys():
        raise HgrError("--grid takes a key and then its values. Seeds and folds have options of their own.")
    settings = sweep.grid_settings(grid)
    for setting in settings:  # A mistake in the last value should not wait for hours to show.
        override(config, setting)
    trials = sweep.search_views(trial) if args.search_views else [trial(setting) for setting in settings]
    summary = {"split": split, "seeds": seeds, "folds": folds, "trials": [dataclasses.asdict(each) for each in trials]}
    write_json(args.workdir / "sweep.json", summary)
    rows = [[sweep.describe(each.setting) or "as configured", *map(_spread, each.figures.values())] for each in trials]
    print(f"{split} split, mean ± standard deviation over seeds {seeds} and folds {folds}")
    print(tables.format_table([["setting", *trials[0].figures], *rows]))


def _spread(values: list[float]) -> str:
    mean = statistics.fmean(values)
    places = 4 if mean < 10 else 0
    return f"{mean:.{places}f}" + (f" ± {statistics.stdev(values):.{places}f}" if len(values) > 1 else "")
