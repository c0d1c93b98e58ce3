"""Recognise hand gestures from skeletons."""

import argparse
import atexit
import contextlib
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from hgr_jax import logs
from hgr_jax.errors import HgrError
from hgr_jax.storage import cache_folder

COMMANDS = (
    *("quickstart", "prepare", "record", "train", "finetune", "sweep", "evaluate"),
    *("detect", "classify", "live", "score", "render", "export"),
)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="hgr", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"hgr_jax.cli.{name}")
        text = module.__doc__ or ""
        command = commands.add_parser(name, help=text.splitlines()[0], description=text, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    # A config's keys are not known until it is loaded, so each `--config.KEY` becomes a `--config KEY=VALUE`.
    rewritten, rest = [], iter(arguments)
    for argument in rest:
        if argument.startswith("--config."):
            setting = argument.removeprefix("--config.")
            argument = "--config=" + (setting if "=" in setting else f"{setting}={next(rest, '')}")
        rewritten.append(argument)
    return parser.parse_args(rewritten)


def _keep_compiled_code() -> None:
    """Lets later commands, and the runs of a sweep, reuse what JAX compiles. JAX reads these when it is imported."""
    cache = cache_folder() / "compiled"
    with contextlib.suppress(OSError):  # Without a writable home, every command compiles afresh.
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache)
            os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**30))
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command. Results go to standard output, and everything else to standard error."""
    args = parse(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:  # The process is this command's own.
        _keep_compiled_code()
        if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would give a pipe or a file its local code page.
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
        # Looking for garbage among JAX's many objects, on import and at exit, is a fifth of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        with logs.shown():
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (HgrError, OSError) as error:
        print(f"hgr {args.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
