"""Reads a user's folder of clips or of annotated recordings. docs/own-data.md shows the layouts."""

import contextlib
import dataclasses
import itertools
import logging
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from hgr_jax.data.annotations import read_annotations
from hgr_jax.data.annotations.seconds import check_not_seconds
from hgr_jax.data.clock import check_fps
from hgr_jax.data.folders import layout
from hgr_jax.data.folders.contents import Content, Reader
from hgr_jax.data.folders.layout import ANNOTATIONS, DESCRIPTION, Description, below, some
from hgr_jax.data.folders.rates import measure_fps, with_resampled
from hgr_jax.data.lazy import is_lazy
from hgr_jax.data.recordings import Frames, read_recording
from hgr_jax.data.splits import originals
from hgr_jax.data.types import DIGEST_LENGTH, Clip, Dataset, Recording
from hgr_jax.errors import HgrError
from hgr_jax.events import Event
from hgr_jax.labels import BACKGROUND, clean_label
from hgr_jax.skeletons import SKELETONS, Skeleton

USUAL_FPS = 30.0

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class _Entry:
    """A file with its label if it is a clip, or else its events, in its own frame numbers or in milliseconds."""

    path: Path
    split: str
    subject: str | None
    label: str | None = None
    events: tuple[Event, ...] = ()
    in_milliseconds: bool = False

    @property
    def labels(self) -> list[str]:
        return [event.label for event in self.events] if self.label is None else [self.label]


def load_folder(
    path: Path,
    skeleton: Skeleton | None,
    fps: float | None,
    *,
    hand: str | None = None,
    usual_skeleton: Skeleton | None = None,
    usual_fps: float = USUAL_FPS,
    copy_of: str | None = None,
) -> Dataset:
    """Reads `<label>/<clip>` as clips, or the files beside `annotations.csv` as recordings.

    A large folder is read into the cache, and its examples' frames are lazy.

    Args:
        path: The folder or an archive of it. It may hold `train/` and `test/`.
        skeleton: That of the files. None takes it from `dataset.json`, else `usual_skeleton`, else the only one that
            fits.
        fps: The rate of files without times. The others are resampled to it. None takes it from `dataset.json`, else
            from the times, else `usual_fps`.
        hand: `left` or `right`: which to read of a file that shows two.
        copy_of: Where `path` is a temporary copy, the original's address, by which the cache then knows it.
    """
    with _unpacked(path := Path(path)) as root:
        copy_of = copy_of or (None if root == path else str(path.resolve()))
        root, files = layout.descend(root, layout.list_files(root))
        described = layout.read_description(root)
        if skeleton and described.skeleton not in (None, skeleton):
            logger.warning("%s names another skeleton, but the files are read as %s.", DESCRIPTION, skeleton.name)
        described = dataclasses.replace(described, fps=fps or described.fps)
        entries = _list(root, files, described)
        labels = _check_labels(entries, described, root)
        _check_depth(entries, labels, root)
        skeleton = skeleton or described.skeleton or usual_skeleton or _only_fitting_skeleton(entries[0].path, hand)
        fps, splits = _read(entries, Reader(root, skeleton, hand, copy_of), described.fps, usual_fps, root)
    name = path.resolve().name if path.is_dir() else path.name
    logger.info(
        "%s: %d training and %d test %s of %s at %g fps. Labels: %s.",
        *(name, len(splits["train"]), len(splits["test"]), "clips" if entries[0].label else "recordings"),
        *(skeleton.name, fps, some(labels, 40)),
    )
    return Dataset(name, skeleton, float(fps), labels, splits["train"], splits["test"])


@contextlib.contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise HgrError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        yield path
        return
    from hgr_jax.data.benchmarks.sources import unpack  # Slow to import, and `hgr detect` has no use for it.

    with tempfile.TemporaryDirectory() as scratch:
        unpack(path, folder := Path(scratch) / path.name, "(?s).+")
        try:
            yield layout.unwrap(folder)
        except HgrError as error:
            raise HgrError(str(error).replace(str(folder), str(path))) from error


def _read(
    entries: Sequence[_Entry], reader: Reader, fps: float | None, usual_fps: float, root: Path
) -> tuple[float, dict[str, list]]:
    """The frame rate, and the examples of each split at that rate."""
    pairs = list(zip(entries, reader.read([entry.path for entry in entries]), strict=True))
    kept = originals((content.digest, each.path, each.split, (each.label, each.events)) for each, content in pairs)
    contents = dict(pairs[place] for place in kept)
    if not fps and any(entry.in_milliseconds and content.times is None for entry, content in contents.items()):
        raise HgrError(f"{root}: the annotations are in seconds, and not every file gives its frame rate. Add --fps.")
    times = [content.times for content in contents.values() if content.times is not None]
    fps = check_fps(fps or measure_fps(times, usual_fps, root))
    numbered = [(e.events, int(c.numbers[-1]) + 1) for e, c in contents.items() if e.events and not e.in_milliseconds]
    check_not_seconds(numbered, fps, root / ANNOTATIONS)
    resampled = reader.at_rate([(e.path, c) for e, c in contents.items() if c.times is not None], fps)
    splits: dict[str, list] = {"train": [], "test": []}
    for entry, content in contents.items():
        example = _example(entry, content, fps, root)
        splits[entry.split].append(example if content.times is None else with_resampled(example, *next(resampled)))
    return fps, splits


def _list(root: Path, files: Sequence[Path], described: Description) -> list[_Entry]:
    folders = layout.split_folders(root, files)
    if table := layout.find_file(root, ANNOTATIONS):
        return [
            dataclasses.replace(entry, split=folders.get(root / below(entry.path, root)[0], "train"))
            for entry in _list_recordings(table, files, "train", described)
        ]
    entries = []
    if root not in folders:
        layout.pass_over([file for file in files if len(below(file, root)) == 1], root)
    for folder, split in folders.items():
        own = [file for file in files if file.parts[: len(folder.parts)] == folder.parts]
        table = layout.find_file(folder, ANNOTATIONS)
        entries += (
            _list_recordings(table, own, split, described) if table else _list_clips(folder, own, split, described)
        )
    if len({entry.label is None for entry in entries}) > 1:
        raise HgrError(f"{root}: one split has {ANNOTATIONS} and another has clips. Give them the same layout.")
    return entries


def _list_clips(folder: Path, files: Sequence[Path], split: str, described: Description) -> list[_Entry]:
    clips, others = [], []
    for file in files:
        if len(parts := below(file, folder)) > 1 and layout.is_recording(file):
            # Very many clips share each of these.
            subject = sys.intern(clean_label(parts[1]).casefold()) if len(parts) > 2 else None
            clips.append(_Entry(file, split, subject, sys.intern(_label(parts[0], described))))
        else:
            others.append(file)
    if not clips:
        layout.refuse_foreign(others)
        raise HgrError(
            f"{folder} has neither clips nor {ANNOTATIONS}. Put each clip in a folder named for its label, as "
            f"in wave/1.csv or with a file a frame in wave/1/0.npy, or list the gestures of whole recordings in "
            f"{ANNOTATIONS} (file,label,start,end)."
        )
    layout.pass_over(others, folder)
    filled = {below(clip.path, folder)[0] for clip in clips}
    if empty := sorted({path.name for path in layout.subfolders(folder)} - filled):
        logger.warning("%s: there is no clip in %s.", folder, some(empty))
    return clips


def _list_recordings(table: Path, files: Sequence[Path], split: str, described: Description) -> list[_Entry]:
    annotations, subjects, timed = read_annotations(table, fps=described.fps)
    files = [file for file in files if file != table]
    events: dict[Path, list[Event]] = {}
    people: dict[Path, str | None] = {}
    for written, file in layout.match_files(annotations, files, table).items():
        named = (dataclasses.replace(event, label=_label(event.label, described)) for event in annotations[written])
        events.setdefault(file, []).extend(event for event in named if event.label != BACKGROUND)
        people[file] = people.get(file) or subjects.get(written)
    unlisted = [file for file in files if file not in events]
    if missing := [file.relative_to(table.parent).as_posix() for file in unlisted if layout.is_recording(file)]:
        raise HgrError(
            f"{table} does not mention {some(missing)}. List the gestures, add the row `{missing[0]},,,` if there are "
            "none, or move the file out of the folder."
        )
    layout.pass_over(unlisted, table.parent)
    return [
        _Entry(file, split, people[file], events=_in_order(events[file], file, table), in_milliseconds=timed)
        for file in files
        if file in events
    ]


def _label(written: str, described: Description) -> str:
    label = described.labels.get(clean_label(written), clean_label(written))
    return BACKGROUND if label.casefold() == BACKGROUND else label


def _in_order(events: Iterable[Event], file: Path, table: Path) -> tuple[Event, ...]:
    ordered = sorted((Event(event.label, event.start, event.end) for event in events), key=lambda event: event.start)
    for first, second in itertools.pairwise(ordered):
        if second.start < first.end:
            raise HgrError(
                f"{table}: in {file.name}, {_span(first)} overlaps {_span(second)}. A frame belongs to one gesture: "
                "correct or remove a row."
            )
    return tuple(ordered)


def _span(event: Event) -> str:
    return f"{event.label} from {event.start} to {event.end}"


def _check_labels(entries: Sequence[_Entry], described: Description, root: Path) -> tuple[str, ...]:
    """The labels in alphabetical order."""
    labels = sorted({label for entry in entries for label in entry.labels}, key=lambda label: (label.casefold(), label))
    for pair in itertools.pairwise(labels):
        if pair[0].casefold() == pair[1].casefold() and not set(pair) & set(described.labels.values()):
            raise HgrError(
                f"{root}: the labels {pair[0]!r} and {pair[1]!r} differ only in case. Spell them alike, or list them "
                f'under "labels" in {DESCRIPTION} if they are two gestures.'
            )
    taught = {label for entry in entries if entry.split == "train" for label in entry.labels}
    if not taught - {BACKGROUND}:
        raise HgrError(f"{root} has no gesture to train on. Add clips or annotations that are not {BACKGROUND}.")
    if untaught := [label for label in labels if label not in taught and label != BACKGROUND]:
        raise HgrError(f"{root}: {some(untaught)} is only in the test split. Add training examples, or remove it.")
    return tuple(labels)


def _check_depth(entries: Sequence[_Entry], labels: Sequence[str], root: Path) -> None:
    """One label with several folders in it may be a gesture and its subjects, or a data set and its gestures."""
    if not entries[0].label or len(labels) > 1 or layout.find_file(root, DESCRIPTION):
        return
    folders = sorted({entry.path.parent for entry in entries if entry.split == "train" and entry.subject})
    if len(folders) > 1:
        inner = Path(os.path.commonpath(folders))
        names = some(sorted({folder.relative_to(inner).parts[0] for folder in folders if folder != inner}))
        raise HgrError(
            f"{root} would have one class, {labels[0]!r}. If {names} are the gestures, name {inner} as the data. "
            f"If they are people, put a {DESCRIPTION} that holds {{}} in {root}."
        )


def _only_fitting_skeleton(file: Path, hand: str | None) -> Skeleton:
    sizes, errors = {}, []
    for skeleton in SKELETONS.values():
        try:
            sizes[skeleton] = np.nan_to_num(np.ptp(read_recording(file, skeleton, hand=hand).frames, axis=1)).max()
        except HgrError as error:
            errors.append(error)
    # No hand is less than a centimetre across.
    if not (fitting := [each for each, size in sizes.items() if not each.unit or size * each.unit > 0.01] or [*sizes]):
        raise min(errors, key=lambda error: "skeleton has" in str(error))  # With the right count, it says more.
    # A file of two hands also fits the skeleton of one. That comes first only if it is the same sensor's.
    fitting = [each for each in fitting if each.single is each or each.single.joints != fitting[0].joints]
    if len(fitting := [each for each in fitting if each.num_joints == max(s.num_joints for s in fitting)]) > 1:
        raise HgrError(
            f"{file} has {fitting[0].num_joints} joints, as {' and '.join(each.name for each in fitting)} do, in "
            f"different orders or axes. Say which it is, as with --skeleton {fitting[0].name}."
        )
    logger.warning("%s is read as %s by its joint count. If it is not, add --skeleton.", file, fitting[0].name)
    return fitting[0]


def _example(entry: _Entry, content: Content, fps: float, root: Path) -> Clip | Recording:
    """At the file's own rate."""
    name = layout.relative_name(entry.path, root)
    origin = content.digest[:DIGEST_LENGTH] if is_lazy(content.frames) or content.times is not None else None
    if entry.label is not None:
        return Clip(name, content.frames, entry.label, entry.subject, origin)
    numbers, times = np.asarray(content.numbers), None if content.times is None else np.asarray(content.times)
    events = _events(entry, Frames(content.frames, times, numbers, np.ones(len(numbers), bool)), fps)
    return Recording(name, content.frames, events, entry.subject, origin)


def _events(entry: _Entry, content: Frames, fps: float) -> tuple[Event, ...]:
    """As places among the file's frames."""
    first, last = content.numbers[[0, -1]].tolist()
    events = []
    for event in content.number_times(entry.events, fps) if entry.in_milliseconds else entry.events:
        if event.start > last or (event.end <= first if entry.in_milliseconds else event.start < first):
            raise HgrError(
                f"{entry.path} has {last + 1 - first} frames, but {ANNOTATIONS} has {_span(event)}. "
                f"Give frame numbers as the file has them, from {first} to {last}."
            )
        if event.end > last + 1:
            logger.warning("%s: %s is cut at the last frame, %d.", entry.path, _span(event), last)
        located = content.locate(event)
        if located.start < located.end or event.start == event.end:
            events.append(located)
        else:
            logger.warning("%s has no row for %s, which is left out.", entry.path, _span(event))
    return tuple(events)
