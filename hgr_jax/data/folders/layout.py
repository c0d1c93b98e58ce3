"""What lies where in a user's folder: its splits, its `dataset.json`, and the files that are no data."""

import codecs
import collections
import dataclasses
import logging
import math
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hgr_jax.data.annotations import recording_name
from hgr_jax.data.files import MIB, check_kind, parse_json, read_text
from hgr_jax.data.recordings import SUFFIXES
from hgr_jax.data.recordings.read import frame_files
from hgr_jax.errors import HgrError
from hgr_jax.labels import clean_label
from hgr_jax.skeletons import Skeleton, get_skeleton

ANNOTATIONS = "annotations.csv"
DESCRIPTION = "dataset.json"
MAX_FILES = 1_000_000

# Validation is always taken out of the training data, so a folder of it joins that.
SPLITS = dict.fromkeys(("train", "training", "val", "valid", "validation"), "train") | {
    "test": "test",
    "testing": "test",
}
_TABLES = (ANNOTATIONS, "annotations.tsv", "annotations.txt")
_LITTER = re.compile(r"\..*|~\$.*|.*~|__macosx|__pycache__|@eadir|thumbs\.db|desktop\.ini|icon\r", re.IGNORECASE)
_NOTES = re.compile(r"((read_?me|licen[cs]e|notes)(\b.*)?\.(txt|md)|readme|licen[cs]e|skeleton\.json)", re.IGNORECASE)
# A run, a sweep or a model, which a user may keep beside the data.
_RESULTS = {"run.json", "sweep.json", "model.json"}
_PROBED_BYTES = 2**16

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Description:
    """The content of `dataset.json`. `labels` gives the label that a folder's name stands for."""

    skeleton: Skeleton | None = None
    fps: float | None = None
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)


def read_description(root: Path) -> Description:
    """Reads `dataset.json`, if there is one. A skeleton's file is looked for beside it."""
    path = find_file(root, DESCRIPTION)
    if path is None:
        return Description()
    content = parse_json(read_text(path, MIB), path)
    kinds: dict[str, tuple[type, ...]] = {"skeleton": (str,), "fps": (int, float), "labels": (dict,)}
    if not (
        isinstance(content, dict)
        and all(content.get(key) is None or type(content[key]) in kind for key, kind in kinds.items())
        and (content.get("fps") is None or 0 < content["fps"] < math.inf)
        and all(isinstance(label, str) and label.strip() for label in (content.get("labels") or {}).values())
    ):
        raise HgrError(f'{path}: expected {{"skeleton": "mediapipe", "fps": 30, "labels": {{"folder": "label"}}}}.')
    name = content.get("skeleton")
    try:
        skeleton = get_skeleton(root / name if name.lower().endswith(".json") else name) if name else None
    except HgrError as error:
        raise HgrError(f"{path}: {error}") from error
    labels = {clean_label(folder): clean_label(label) for folder, label in (content.get("labels") or {}).items()}
    return Description(skeleton, content.get("fps"), labels)


def find_file(folder: Path, name: str) -> Path | None:
    """The file of that name, in any letter case. The annotations may end as a tab-separated export does."""
    names = _TABLES if name == ANNOTATIONS else (name,)
    return min((path for path in folder.iterdir() if path.name.lower() in names), default=None)


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _LITTER.fullmatch(path.name))


def unwrap(folder: Path) -> Path:
    """The data's own folder in an unpacked archive, which often has it inside another."""
    inner = subfolders(folder)
    if len(inner) != 1 or find_file(folder, ANNOTATIONS) or find_file(folder, DESCRIPTION):
        return folder
    return unwrap(inner[0]) if subfolders(inner[0]) or find_file(inner[0], ANNOTATIONS) else folder


def list_files(root: Path) -> list[Path]:
    """Every file that may be data, in one order on every system. A folder of one file a frame stands for a file."""
    found: list[Path] = []
    count = 0
    for parent, folders, files in os.walk(root, followlinks=True, onerror=_raise):
        if (count := count + len(files)) > MAX_FILES:
            raise HgrError(f"{root} holds more than {MAX_FILES:,} files. Name the data's own folder.")
        real = Path(parent).resolve()
        is_loop = any(real == above.resolve() for above in Path(parent).parents if above.is_relative_to(root))
        paths = [Path(parent, name) for name in files if not _LITTER.fullmatch(name)]
        if is_loop or (Path(parent) != root and _are_results(paths)):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not _LITTER.fullmatch(name)]
        if Path(parent) == root:
            paths = [path for path in paths if path.name.lower() != DESCRIPTION]
        elif not folders and frame_files(Path(parent)):
            paths = [Path(parent)]
        found += [path for path in paths if not _NOTES.fullmatch(path.name) or _holds_frames(path)]
    return sorted(found, key=lambda file: relative_name(file, root))


def _are_results(files: Sequence[Path]) -> bool:
    """Whether these are the files of a run or a model. A gesture may be called `run` too."""
    named = [file for file in files if file.name in _RESULTS]
    if not named or any(map(_holds_frames, named)):
        return False
    if clips := [file.name for file in files if is_recording(file) and _holds_frames(file)]:
        logger.warning("%s holds %s, so it is passed over, with %s.", named[0].parent, named[0].name, some(clips))
    return True


def _holds_frames(file: Path) -> bool:
    """Whether a file starts as a recording does, whatever its name suggests."""
    if not (is_recording(file) and file.is_file()):
        return False
    with file.open("rb") as opened:
        start = b"".join(opened.read(_PROBED_BYTES).removeprefix(codecs.BOM_UTF8).split())
    if file.suffix.lower() == ".json":
        return bool(re.search(rb'(^|"frames":)\[(null|[\[\]])', start))
    return file.suffix.lower() in (".npy", ".npz") or 2 * len(re.findall(rb"[\d.,;]", start)) > max(len(start), 40)


def descend(root: Path, files: Sequence[Path]) -> tuple[Path, Sequence[Path]]:
    """The only folder below `root` that has data, with its files, if it shows itself to be a data set's own."""
    if find_file(root, ANNOTATIONS) or find_file(root, DESCRIPTION):
        return root, files
    tops = {parts[0] for file in files if len(parts := below(file, root)) > 1 and is_recording(file)}
    if len(tops) != 1 or (name := tops.pop()).lower() in SPLITS:
        return root, files
    inner, own = descend(root / name, list_files(root / name))
    has_split = any(SPLITS.get(path.name.lower()) == "train" and subfolders(path) for path in subfolders(inner))
    has_table = any(file.name.lower() in _TABLES for file in own)
    if inner == root / name and not (has_split or has_table or find_file(inner, DESCRIPTION)):
        return root, files
    pass_over([file for file in files if is_recording(file) and below(file, root)[0] != name], root)
    return inner, own


def _raise(error: OSError) -> None:
    raise error


def below(file: Path, folder: Path) -> tuple[str, ...]:
    """The names that lead from a folder to a file in it. `relative_to` takes seconds for a large folder."""
    return file.parts[len(folder.parts) :]


def relative_name(file: Path, root: Path) -> str:
    return unicodedata.normalize("NFC", "/".join(below(file, root)))


def is_recording(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES or file.is_dir()


def split_folders(root: Path, files: Sequence[Path]) -> dict[Path, str]:
    """The folders that hold examples, each with its split."""
    tops = {parts[0] for parts in (below(file, root) for file in files) if len(parts) > 1}
    folders = {root / name: SPLITS.get(name.lower(), "") for name in sorted(tops)}
    # A gesture may be called `train` too, but its folder holds the clips themselves.
    training = [folder for folder, split in folders.items() if split == "train"]
    annotated = find_file(root, ANNOTATIONS)
    if not any(annotated or subfolders(folder) or find_file(folder, ANNOTATIONS) for folder in training):
        return {root: "train"}
    if others := [folder.name for folder, split in folders.items() if not split]:
        raise HgrError(f"{root} has {some(others)} beside {training[0].name}/. Move that into a split, or out.")
    if len(training) > 1:
        logger.warning("%s: %s are pooled, and validation is drawn from them.", root, some([*map(str, training)]))
    return folders


def match_files(written: Iterable[str], files: Sequence[Path], table: Path) -> dict[str, Path]:
    """The file that each name in a table means: by its path, or else in any case, or else by its name alone."""

    def keys(name: str) -> list[tuple[int, str]]:
        path = posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/"))
        stem = recording_name(path).casefold()
        return list(enumerate([path, path.casefold(), f"{posixpath.dirname(path).casefold()}/{stem}", stem]))

    index = collections.defaultdict(list)
    for file in sorted(files, key=lambda file: not is_recording(file)):
        own = keys(relative_name(file, table.parent))
        # A table may name the video that lies beside a recording.
        for key in own if is_recording(file) else own[: 2 * (own[-1] not in index)]:
            index[key].append(file)
    matches = {}
    for name in written:
        if not name and len(found := [*filter(is_recording, files)]) != 1:
            raise HgrError(f"{table} has no column `file`, so it is for one recording, and there are {len(found)}.")
        found = next((index[key] for key in keys(name) if key in index), []) if name else found
        if not found:
            refuse_foreign(files)
            raise HgrError(f"{table} names {name!r}, which is not in {table.parent}. Add the file, or remove its rows.")
        if len(found) > 1:
            raise HgrError(f"{table}: {name!r} could be {found[0]} or {found[1]}. Give its path and extension.")
        matches[name] = found[0]
    return matches


def pass_over(files: Sequence[Path], folder: Path) -> None:
    """Says which files are not read, since any of them might be a clip that was misplaced."""
    if files:
        logger.warning(
            "%s: %s passed over. A clip lies in its label's folder, and data files end in %s. "
            "Save an Excel sheet as CSV.",
            *(folder, some([relative_name(file, folder) for file in files]), " ".join(SUFFIXES)),
        )


def refuse_foreign(files: Sequence[Path]) -> None:
    """Where data is missing, a spreadsheet or an archive among the files is the likely cause."""
    for file in files[:100]:
        check_kind(file)


def some(names: Sequence[str], most: int = 5) -> str:
    """A list that is short enough for a message.

    >>> some(["a", "b", "c"], 2)
    'a, b and 1 more'
    """
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
