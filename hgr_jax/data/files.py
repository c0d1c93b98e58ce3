"""Opens a user's file, with one clear message for each way in which that fails, and writes one whole or not at all."""

import contextlib
import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hgr_jax.errors import HgrError
from hgr_jax.storage import is_remote

MIB = 2**20
_SHEET = "Save the sheet as 'CSV UTF-8', and use that file."
# By how each starts.
_FOREIGN = {
    rb"Rar!\x1a\x07": "a RAR archive, which is not read. Unpack it, as with `unrar x` or 7-Zip, and name the folder.",
    rb"7z\xbc\xaf": "a 7-Zip archive, which is not read. Unpack it, and name the folder.",
    rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/)": f"an Excel or other Office file. {_SHEET}",
    rb"\xd0\xcf\x11\xe0": f"an Excel or other Office file. {_SHEET}",
    rb"PK\x03\x04.{26}mimetypeapplication/vnd.oasis": f"an OpenDocument file. {_SHEET}",
}


def check_file(path: Path, max_bytes: int) -> None:
    """Refuses a missing file, a folder, a foreign kind of file and one past the limit, before it is read."""
    if path.is_dir():
        raise HgrError(f"{path} is a folder. Name a file in it.")
    if not path.exists():
        raise HgrError(f"{path} does not exist. Check the path.")
    check_kind(path)
    check_size(path, path.stat().st_size, max_bytes)


def check_size(path: Path, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise HgrError(f"{path} is over the limit of {max_bytes / MIB:g} MiB. Split it into smaller files.")


def check_kind(path: Path) -> None:
    """Refuses the files that people often bring and that nothing here reads, for what they are."""
    if path.is_file():  # A pipe cannot be read twice.
        with path.open("rb") as file:
            start = file.read(128)
        if kind := next((kind for mark, kind in _FOREIGN.items() if re.match(mark, start, re.DOTALL)), None):
            raise HgrError(f"{path} is {kind}")


def read_text(path: Path, max_bytes: int) -> str:
    """Returns the text of a UTF-8 file or pipe, without its byte-order mark and with every line end as `\\n`."""
    return "".join(text for text, _ in read_chunks(path, max_bytes, 16 * MIB))


def read_chunks(path: Path, max_bytes: int, size: int) -> Iterator[tuple[str, float]]:
    """That text in whole lines of about `size` characters, each with the share of the file that has then been read."""
    check_file(path, max_bytes)
    done, total = 0, path.stat().st_size
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(size) + file.readline(size)
            while text:
                check_size(path, done := done + len(text), max_bytes)  # A pipe has no size to check beforehand.
                following = file.read(size) + file.readline(size)
                yield text, min(done / max(total, done), 0.999) if following else 1.0
                text = following
    except UnicodeDecodeError as error:
        if b"\0" in error.object and not error.object.startswith((b"\xff\xfe", b"\xfe\xff")):  # Those are UTF-16.
            raise HgrError(f"{path} is packed, or binary in a format that is not read. See docs/files.md.") from error
        raise HgrError(f"{path} is not UTF-8 text. Save it as UTF-8; in a spreadsheet, as 'CSV UTF-8'.") from error


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """Parses JSON that starts on `first_line` of `path`."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise HgrError(
            f"{path}, line {first_line + error.lineno - 1}, column {error.colno}: not valid JSON ({error.msg}). "
            "If the file is cut off, copy or write it again."
        ) from error
    except (RecursionError, ValueError) as error:
        raise HgrError(f"{path}: the JSON is nested too deeply or has an endless number. Write it again.") from error


@contextlib.contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A path to write at. It replaces `path` when the block ends, and leaves no trace if the block fails."""
    path = path.resolve()  # A link keeps pointing at the file.
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".saving-") as scratch:
        yield (draft := Path(scratch, path.name))
        draft.replace(path)


def write_whole(path: Path, content: str | bytes) -> None:
    """Writes a file in one step, text as UTF-8. A failure leaves what was there before."""
    with contextlib.nullcontext(path) if is_remote(path) else drafted(path) as draft:  # A bucket needs no draft.
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
