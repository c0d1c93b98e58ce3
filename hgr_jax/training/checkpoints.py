"""Checkpoints, kept by Orbax's `CheckpointManager`. They hold plain arrays, so any topology resumes any other."""

import contextlib
import dataclasses
import functools
import json
import logging
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hgr_jax import storage, trees
from hgr_jax.errors import HgrError
from hgr_jax.training.step import TrainState

_log = logging.getLogger(__name__)
_COMMITTED = rb'"commit_timestamp_nsecs": \d'
_STARTING = threading.Lock()  # Orbax numbers the saves of a process with one counter, and a sweep's threads share it.


@dataclasses.dataclass
class Progress:
    """How far a run has come.

    Attributes:
        step: Steps taken, over all phases.
        rate: The peak learning rate of this phase.
        totals: The sum of each metric over this epoch's steps.
        history: One record for each finished epoch.
    """

    phase: int = 0
    step: int = 0
    rate: float = 0.0
    seconds: float = 0.0
    totals: dict[str, float] = dataclasses.field(default_factory=dict)
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)


class Checkpoints:
    """The two newest checkpoints in a folder, each with the items `state` and `progress`. Only the leader uses it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @functools.cached_property
    def _manager(self) -> Any:
        import orbax.checkpoint as ocp

        if remote := storage.is_remote(self._folder):
            _seal_or_remove(self._folder)
        else:
            self._folder.mkdir(parents=True, exist_ok=True)
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2,
            create=False,
            lightweight_initialize=True,
            cleanup_tmp_directories=not remote,  # On a bucket it takes every folder that lacks its seal.
            multiprocessing_options=trees.alone(),
            async_options=ocp.AsyncOptions(create_directories_asynchronously=False),
        )
        handlers = {
            "state": ocp.StandardCheckpointHandler(multiprocessing_options=trees.alone()),
            "progress": ocp.JsonCheckpointHandler(multiprocessing_options=trees.alone()),
        }
        manager = ocp.CheckpointManager(self._folder, options=options, item_handlers=handlers)
        manager.reached_preemption = lambda step: False  # It asks JAX's preemption service, which `hosts` turns off.
        return manager

    def newest(self, like: Callable[[int], TrainState]) -> tuple[Progress, TrainState | None]:
        """The newest checkpoint that can be read, or the start and None. `like(phase)` gives a state's shapes."""
        with storage.reaching(self._folder):
            steps, faults = self._manager.all_steps(), {}
        for step in sorted(steps, reverse=True):
            try:
                found = _read(self._folder / str(step), like)
            except (FileNotFoundError, ValueError, TypeError, LookupError, AttributeError) as error:
                faults[step] = str(error).partition(" [")[0]
                continue
            for newer, fault in faults.items():
                _log.warning("The checkpoint of step %d cannot be read (%s), and is replaced.", newer, fault)
                self._manager.delete(newer)
            return found
        if faults:
            raise HgrError(
                f"No checkpoint in {self._folder} can be read ({faults[max(faults)]}). Restore them, and the network "
                "that they were trained with, or train in another folder."
            )
        return Progress(), None

    def save(self, progress: Progress, state: TrainState) -> None:
        """Starts to write a state that is on the host, and returns. A failure shows at the next call."""
        import orbax.checkpoint as ocp

        record = dataclasses.asdict(progress)
        record["digest"] = trees.named_digest(trees.named(state), json.dumps(record))
        items = ocp.args.Composite(state=ocp.args.StandardSave(state), progress=ocp.args.JsonSave(record))
        self.wait()
        with storage.reaching(self._folder), _STARTING, self._explained():
            if progress.step not in self._manager.all_steps():
                self._manager.save(progress.step, args=items, force=True)

    def wait(self) -> None:
        with storage.reaching(self._folder), self._explained():
            self._manager.wait_until_finished()

    def close(self) -> None:
        """Lets a save that is under way finish."""
        if "_manager" in vars(self):
            with contextlib.suppress(Exception):
                self._manager.close()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # The second is TensorStore's name for a full disk.
            if storage.is_remote(self._folder):
                raise
            raise HgrError(
                f"A checkpoint could not be written in {self._folder} ({str(error).partition(' [')[0]}). "
                "Older checkpoints are unharmed. Make room, and run the same command again."
            ) from error


def _seal_or_remove(folder: Path) -> None:
    """On a bucket Orbax seals a checkpoint with a file. Whole ones lack it if 0.2 or a user copied them from a disk."""
    for step in (step for step in (folder.iterdir() if folder.exists() else ()) if step.name.isdecimal()):
        if not (seal := step / "commit_success.txt").exists():
            facts = (part / "_CHECKPOINT_METADATA" for part in (step, step / "state"))  # The second is 0.2's.
            committed = any(file.exists() and re.search(_COMMITTED, file.read_bytes()) for file in facts)
            if committed and (step / "progress" / "metadata").exists():
                seal.write_bytes(b"")
            else:
                step.rmtree()  # type: ignore[attr-defined]


def _read(folder: Path, like: Callable[[int], TrainState]) -> tuple[Progress, TrainState]:
    record, arrays = json.loads((folder / "progress" / "metadata").read_bytes()), trees.read_arrays(folder / "state")
    stored, layout = record.pop("digest", None), like(record["phase"])  # Release 0.1 wrote no digest.
    if "totals" in record:
        actual = trees.named_digest(arrays, json.dumps(record))
    else:
        actual = trees.digest(map(arrays.get, sorted(arrays, key=_place_before_0_3)), json.dumps(record))
        record["totals"], arrays = _from_before_0_3(arrays, layout)
    if stored not in (None, actual):
        raise ValueError("its content does not match its digest")
    return Progress(**record), trees.assemble(layout, arrays)


def _place_before_0_3(name: str) -> tuple:
    top, *rest = name.split(".")
    return ["step", "variables", "optimizer", "kept", "totals"].index(top), rest


def _from_before_0_3(arrays: dict[str, Any], layout: TrainState) -> tuple[dict[str, float], dict[str, Any]]:
    """Those releases had AdamW alone, flat names in its state, and the epoch's totals among the arrays."""
    totals = {name[7:]: float(value) for name, value in arrays.items() if name.startswith("totals.")}
    counts = [name for name in trees.named(layout) if name.startswith("opt_state.") and name.endswith(".count")]
    renamed = dict.fromkeys(counts, arrays["optimizer.1.count"])
    for name, value in arrays.items():
        if name.startswith("optimizer.1."):
            renamed["opt_state.1.0." + name.removeprefix("optimizer.1.").replace("/", ".")] = value
        elif not name.startswith("totals."):
            renamed[name.replace("kept", "ema" if layout.ema else "best", name.startswith("kept"))] = value
    return totals, renamed
