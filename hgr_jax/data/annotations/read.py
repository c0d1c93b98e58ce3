"""Reads events from a contest file, a table or the JSON lines of `hgr detect`."""

import dataclasses
import logging
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hgr_jax.data.annotations import contest as contests
from hgr_jax.data.annotations.contest import CONTESTS, MAX_EVENT_BYTES, check_span, parse_frame
from hgr_jax.data.annotations.seconds import REMEDY, parse_milliseconds
from hgr_jax.data.annotations.table import COLUMNS, UNIT, Rows, table_rows
from hgr_jax.data.files import parse_json, read_text
from hgr_jax.errors import HgrError
from hgr_jax.events import Event
from hgr_jax.labels import clean_label

Events = dict[str, list[Event]]

logger = logging.getLogger(__name__)


class Annotations(NamedTuple):
    """The events and the performer of each `file` as it is written, which is "" in a table without that column."""

    events: Events
    subjects: dict[str, str]
    in_milliseconds: bool


def recording_name(file: str | Path) -> str:
    """The name that a recording has in every format: its file's, without folder or extension.

    >>> recording_name("test_set/sequences/109.txt"), recording_name("take.2")
    ('109', 'take.2')
    """
    return re.sub(r"(?<=.)\.[A-Za-z][A-Za-z0-9]{1,4}$", "", posixpath.basename(_normalise(file)))


def by_recording(events: Mapping[str, Sequence[Event]], source: str | Path) -> Events:
    """Keys events by recording instead of by file. `source` says, in an error, where the files are listed."""
    files: dict[str, str] = {}
    named: Events = {}
    for file, recording in events.items():
        name = recording_name(file)
        if _normalise(files.setdefault(name, file)) != _normalise(file):
            raise HgrError(f"{source}: {files[name]!r} and {file!r} would both be recording {name!r}. Rename one.")
        named.setdefault(name, []).extend(recording)
    return named


def read_annotations(path: str | Path, *, fps: float | None = None) -> Annotations:
    """Reads a table of `file,label,start,end`. A row `file,,,` has no gestures. `fps` is that of its time codes."""
    if (rows := table_rows(read_text(path := Path(path), MAX_EVENT_BYTES), path)) is None:
        raise HgrError(
            f"{path} has no header with all the columns. Start it with the line `{','.join(COLUMNS)}`, or export it "
            "from ELAN with hh:mm:ss.ms."
        )
    subjects: dict[str, str] = {}
    for number, row in rows:
        file, subject = row.get("file", ""), clean_label(row.get("subject", "")).casefold()
        if subject not in ("", "no focal subject") and subjects.setdefault(file, subject) != subject:
            raise HgrError(
                f"{path}, line {number}: {file} has the subjects {subjects[file]!r} and {subject!r}. Give it one."
            )
    return _collect(rows, path, fps)._replace(subjects=subjects)


def read_events(path: str | Path, protocol: str, **options: Any) -> Events:
    """`read_event_files` for one file."""
    return read_event_files([path], protocol, **options)[0]


def read_event_files(
    paths: Sequence[str | Path],
    protocol: str,
    *,
    contest: str | None = None,
    fps: float | None = None,
    name: str | None = None,
    to_frames: Callable[[list[Event]], list[Event]] | None = None,
) -> list[Events]:
    """Reads files of events that are scored together, keyed by `recording_name`. Their content decides their format.

    Args:
        protocol: How the events will be scored. A contest's protocol implies that contest's frame numbering.
        contest: Whose numbering the contest files share, where neither the protocol nor a file tells.
        fps: The rate that turns a table of times into frames.
        name: The recording of a table that names none. By default the only one of the others, or else its own name.
        to_frames: Numbers a recording's events in milliseconds, where they do not simply count at `fps`.
    """
    texts = {path: read_text(path, MAX_EVENT_BYTES) for path in dict.fromkeys(map(Path, paths))}
    events: dict[Path, Events] = {}
    for path, text in texts.items():
        if (rows := _rows(text, path)) is not None:
            events[path], _, timed = _collect(rows, path, fps)
            if timed and not fps:
                raise HgrError(f"{path}: start and end are times, and the frame rate is not known. Add --fps.")
            for file, own in events[path].items() if timed and fps else ():
                events[path][file] = to_frames(own) if to_frames else [_at_rate(event, fps or 0) for event in own]
    if contest_texts := {path: text for path, text in texts.items() if path not in events}:
        contest = contest or _choose_contest(contest_texts, protocol, alone=not events and len(paths) > 1)
        events |= {path: contests.parse_contest(text, contest, path) for path, text in contest_texts.items()}
    named = {file for own in events.values() for file in own if file}
    name = name or (named.pop() if len(named) == 1 else None)
    return [by_recording({file or name or p.name: own for file, own in events[p].items()}, p) for p in map(Path, paths)]


def _at_rate(event: Event, fps: float) -> Event:
    return dataclasses.replace(event, start=round(event.start * fps / 1000), end=round(event.end * fps / 1000))


def _choose_contest(texts: Mapping[Path, str], protocol: str, *, alone: bool) -> str:
    """Whose numbering these contest files have. `alone` says that they are scored only against each other."""
    clues = {contest: path for path, text in texts.items() if (contest := contests.identify_contest(text, path))}
    if protocol in CONTESTS:
        for contest in clues.keys() - {protocol}:
            logger.warning(
                "%s looks like a %s file but is read with %s frame numbers. If that is wrong, add --contest %s.",
                *(clues[contest], contest, protocol, contest),
            )
        return protocol
    if len(clues) == 1:
        [(contest, path)] = clues.items()
        logger.info("%s is a %s file by its content, so its frames are numbered that way.", path, contest)
        return contest
    if alone and not clues:
        return "shrec22"  # The same shift on both sides changes no score, and this numbering allows a frame 0.
    raise HgrError(
        f"{next(iter(texts))} is a contest file, but it is not clear of which contest: SHREC'21 counts frames from 1 "
        "and SHREC'22 from 0. Add --contest shrec21 or --contest shrec22."
    )


def _normalise(file: str | Path) -> str:
    return posixpath.normpath(str(file).replace("\\", "/"))


def _rows(text: str, path: Path) -> Rows | None:
    """The numbered rows of JSON lines or of a table, or None for a contest file."""
    if not text.strip() or text.lstrip().startswith("{"):
        rows = [(at, parse_json(line, path, at)) for at, line in enumerate(text.split("\n"), 1) if line.strip()]
        if number := next((at for at, row in rows if not isinstance(row, dict) or "file" not in row), None):
            raise HgrError(f"{path}, line {number}: expected one object a line, with keys {', '.join(COLUMNS)}.")
        return rows
    if (found := table_rows(text, path)) is None and ";" not in text:
        raise HgrError(
            f"{path} is not a file of events. Give a table with the header `{','.join(COLUMNS)}`, a tab-separated "
            "export of BORIS or of ELAN with hh:mm:ss.ms, the output of `hgr detect --format jsonl`, or a contest file."
        )
    return found


def _collect(rows: Rows, path: Path, fps: float | None) -> Annotations:
    events: Events = {}
    timed = any(row.get(UNIT) or ":" in str(row.get("start")) for _, row in rows)
    for number, row in rows:
        place = f"{path}, line {number}"
        cells = {key: str(value).strip() for key, value in row.items() if value is not None}
        missing = [key for key in COLUMNS["file" not in row :] if not cells.get(key)]
        # Other cells may be remarks, unless they could be the event under other keys.
        others = cells.keys() - {"file"} if set(COLUMNS) - row.keys() else COLUMNS[1:]
        if missing and (not cells.get("file") or any(map(cells.get, others))):
            raise HgrError(f"{place}: there is no {missing[0]}. An event needs {', '.join(COLUMNS)}.")
        recording = events.setdefault(cells.get("file", ""), [])
        if not missing:
            start, end = (
                parse_milliseconds(cells[key], cells.get(UNIT, ""), fps, f"{place}: {key}")
                if timed
                else _frame(cells, key, place)
                for key in ("start", "end")
            )
            recording.append(_event(cells, start, end, place))
    return Annotations(events, {}, timed)


def _event(cells: Mapping[str, str], start: int, end: int, place: str) -> Event:
    if end < start:
        raise HgrError(f"{place}: {cells['label']} ends at {cells['end']}, before its start. Correct one of the two.")
    check_span(place, label := clean_label(cells["label"]), start, end)
    try:
        score = float(cells["score"].replace(",", ".")) if cells.get("score") else None
    except ValueError as error:
        raise HgrError(f"{place}: the score {cells['score'][:40]!r} is not a number. Correct or remove it.") from error
    return Event(label, start, end, _frame(cells, "decided", place) if cells.get("decided") else None, score)


def _frame(cells: Mapping[str, str], key: str, place: str) -> int:
    if (frame := parse_frame(cells[key])) is None:
        raise HgrError(f"{place}: {key} is {cells[key][:40]!r}, which is no frame number in plain digits. {REMEDY}")
    return frame
