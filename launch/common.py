"""What the launchers share: their options, and the check of the `hgr` command before anything is started."""

import argparse
import contextlib
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from hgr_jax.cli import options
from hgr_jax.cli.main import parse as parse_hgr
from hgr_jax.config import load_config
from hgr_jax.errors import HgrError

JOINING = ("--distributed", "--coordinator", "--processes", "--process-id")
_STOPS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
_USAGE = "%(prog)s [options] -- train|sweep CONFIG --workdir DIR ..."


def count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def count_from_zero(text: str) -> int:
    return count(text, least=0)


def make_parser(description: str | None, usage: str | None = _USAGE) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        usage=usage,
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--dry-run", action="store_true", help="print the commands and run nothing")
    return parser


def add_program(parser: argparse.ArgumentParser) -> None:
    program = str(Path(sys.executable).with_name("hgr"))
    parser.add_argument("--hgr", default=program, metavar="PROGRAM", help="default: the one beside this Python")


def parse(parser: argparse.ArgumentParser, arguments: Sequence[str], *, passes_on: bool) -> argparse.Namespace:
    """The launcher's options, with what follows `--` as `command` and the unknown options as `passed`."""
    split = arguments.index("--") if "--" in arguments else len(arguments)
    own, command = arguments[:split], list(arguments[split + 1 :])
    args, passed = parser.parse_known_args(own) if passes_on else (parser.parse_args(own), [])
    if command[:1] not in (["train"], ["sweep"]):
        parser.error("end with `-- train ...` or `-- sweep ...`")
    check_config(parser, parse_command(parser, command, (*JOINING, "--shard")))
    args.command, args.passed = command, passed
    return args


def parse_command(
    parser: argparse.ArgumentParser, command: Sequence[str], reserved: Sequence[str]
) -> argparse.Namespace:
    """The command as `hgr` parses it. It may not have the `reserved` options."""
    for word in command:
        if word.partition("=")[0] in reserved:
            parser.error(f"leave out {word}: the launcher spreads the work itself")
    return parse_hgr(command)


def check_config(parser: argparse.ArgumentParser, run: argparse.Namespace) -> None:
    try:  # A mistyped key should not wait in a queue to show.
        load_config(run.config, options.overrides(run))
    except HgrError as error:
        parser.error(str(error))


def on_stop(handler: Callable[[int, object], None]) -> None:
    """Handles Ctrl-C, `kill` and a closed terminal, except where `nohup` or the like has turned one off.

    Windows has SIGBREAK in place of SIGHUP.
    """
    for number in _STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def say(message: str) -> None:
    with contextlib.suppress(OSError):  # A closed terminal must not get in the way of cleaning up.
        print(message, file=sys.stderr, flush=True)
