"""The folder that `hgr record` writes and `hgr train` reads."""

import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from hgr_jax.apps.geometry import SKELETON, TWO_HANDS
from hgr_jax.apps.trails import Moment
from hgr_jax.data.clock import LOWEST_FPS
from hgr_jax.data.files import MIB, parse_json, read_text, write_whole
from hgr_jax.data.folders import layout
from hgr_jax.errors import HgrError
from hgr_jax.labels import BACKGROUND, clean_label

_PLAIN = re.compile(r"[^\W_][\w +()-]{0,49}")
# Windows' devices, and names that mean something else to `hgr train`.
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d|train(ing)?|val(id(ation)?)?|test(ing)?", re.IGNORECASE)


class Takes:
    """A folder of takes, new or begun earlier. Nothing in it is ever written over."""

    def __init__(self, root: Path, *, mirror: bool, two_handed: bool = False) -> None:
        self.root, self.two_handed, self._mirror = root, two_handed, mirror
        self._skeleton = TWO_HANDS if two_handed else SKELETON
        if root.exists() and not root.is_dir():
            raise HgrError(f"{root} is a file. Name a folder.")
        self._description()

    def count(self, label: str) -> int:
        folder = self.root / self._folder_name(label, self._description())
        return sum(layout.is_recording(file) for file in folder.glob("[!.]*"))

    def save(self, label: str, moments: Sequence[Moment]) -> Path:
        """Writes a take as the next `NNN.npz` of its label."""
        with self._lock():
            folder = self.root / self._describe(moments, label)
            numbers = [int(file.stem) for file in folder.glob("*") if file.stem.isdecimal()]
            return _write(folder / f"{max(numbers, default=0) + 1:03d}.npz", moments)

    def save_as(self, path: Path, moments: Sequence[Moment]) -> None:
        """Writes a take at a free path in the folder."""
        with self._lock():
            self._describe(moments, None)
            _write(path, moments)

    def _lock(self) -> filelock.BaseFileLock:
        self.root.mkdir(parents=True, exist_ok=True)
        return filelock.FileLock(self.root / ".lock")

    def _description(self) -> dict[str, Any]:
        path = self.root / layout.DESCRIPTION
        if not path.exists():
            return {}
        if (skeleton := layout.read_description(self.root).skeleton) not in (None, SKELETON, TWO_HANDS):
            raise HgrError(f"{path} describes another skeleton than {SKELETON.name}. Record into another folder.")
        if skeleton not in (None, self._skeleton):
            was, remedy = ("without", "Leave it out") if self.two_handed else ("with", "Add it")
            raise HgrError(f"{self.root} was recorded {was} --two-handed. {remedy}, or record into another folder.")
        description = parse_json(read_text(path, MIB), path)
        if description.get("mirror", self._mirror) != self._mirror:
            was, remedy = ("without", "Leave it out") if self._mirror else ("with", "Add it")
            raise HgrError(f"{self.root} was recorded {was} --mirror. {remedy}, or left and right would be mixed.")
        return description

    def _describe(self, moments: Sequence[Moment], label: str | None) -> str:
        """Brings `dataset.json` up to date, and returns the name of the label's folder."""
        old = self._description()
        rate = 1 / np.median(np.diff([moment.time for moment in moments]))
        new = {"skeleton": self._skeleton.name, "fps": max(round(rate), LOWEST_FPS), "mirror": self._mirror} | old
        name = self._folder_name(label, old) if label else ""
        if label and name != label:
            new["labels"] = (old.get("labels") or {}) | {name: label}
        if new != old:
            write_whole(self.root / layout.DESCRIPTION, json.dumps(new, indent=2, ensure_ascii=False) + "\n")
        return name

    def _folder_name(self, label: str, description: dict[str, Any]) -> str:
        """The label itself, where every system takes that as a folder's name."""
        labels = description.get("labels") or {}
        for name in labels:
            if labels[name] == label and Path(name).name == name != "..":
                return name
        taken = {clean_label(path.name) for path in self.root.glob("*")}
        clashes = label in labels or (label not in taken and label.casefold() in map(str.casefold, taken))
        if _PLAIN.fullmatch(label) and not _RESERVED.fullmatch(label) and not clashes:
            return label
        return next(name for n in range(1, 10**6) if (name := f"gesture_{n}") not in {*taken, *labels})


def check_labels(texts: Sequence[str]) -> list[str]:
    """The labels as `hgr train` will spell them, each once."""
    labels = [BACKGROUND if text.casefold() == BACKGROUND else text for text in map(clean_label, texts)]
    for label in labels:
        if not label or not label.replace("\u200c", "").replace("\u200d", "").isprintable():
            raise HgrError(f"{label!r} cannot be a label. Give each gesture a name of visible characters.")
    return list(dict.fromkeys(labels))


def _write(path: Path, moments: Sequence[Moment]) -> Path:
    content = io.BytesIO()
    times = np.array([moment.time for moment in moments])
    np.savez(content, frames=np.stack([moment.frame for moment in moments]), times=times - times[0])
    write_whole(path, content.getvalue())
    return path
