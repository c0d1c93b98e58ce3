"""Checkpoints, from which the same command goes on."""

import dataclasses
import time
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from hgr_jax.training.steps import TrainState


@dataclasses.dataclass
class Progress:
    """How far a run has come.

    Attributes:
        step: Steps taken, over all phases.
        rate: The peak learning rate of this phase.
        history: One record for each finished epoch.
    """

    phase: int = 0
    step: int = 0
    rate: float = 0.0
    seconds: float = 0.0
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)


class Checkpoints:
    """The two newest checkpoints in a folder. Orbax renames each into place once it is whole."""

    def __init__(self, folder: Path, seconds: float) -> None:
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(folder.absolute(), options=options)
        self._seconds, self._saved_at = seconds, time.monotonic()

    def progress(self) -> Progress:
        """Where the newest checkpoint stands, or the start."""
        step = self._manager.latest_step()
        if step is None:
            return Progress()
        return Progress(
            **self._manager.restore(step, args=ocp.args.Composite(progress=ocp.args.JsonRestore())).progress
        )

    def state(self, like: TrainState) -> TrainState:
        """The newest state, laid out on the devices as `like` is."""
        target = ocp.args.StandardRestore(jax.tree.map(ocp.utils.to_shape_dtype_struct, like))
        return self._manager.restore(self._manager.latest_step(), args=ocp.args.Composite(state=target)).state

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._seconds

    def save(self, progress: Progress, state: TrainState) -> None:
        items = {"progress": ocp.args.JsonSave(dataclasses.asdict(progress)), "state": ocp.args.StandardSave(state)}
        self._manager.save(progress.step, args=ocp.args.Composite(**items))
        self._saved_at = time.monotonic()

    def close(self) -> None:
        self._manager.close()
