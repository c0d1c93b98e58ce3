"""Several processes that train one model. The first of them, the leader, alone touches the run's folder."""

import concurrent.futures
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import psutil
from jax.experimental import multihost_utils

from hgr_jax.errors import HgrError


def join(coordinator: str | None = None, processes: int | None = None, process_id: int | None = None) -> None:
    """Starts `jax.distributed`. With no arguments, JAX finds the hosts of a Cloud TPU slice or a Slurm job."""
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    given, options = (coordinator, processes, process_id), {}
    if given != (None, None, None):
        if coordinator is None or processes is None or process_id is None or not 0 <= process_id < processes:
            raise HgrError("Give --coordinator HOST:PORT, --processes N and a --process-id from 0 to N - 1 together.")
        # JAX's coordinator listens on every interface, which a run on one machine has no need of.
        bind = coordinator if coordinator.startswith(("localhost:", "127.")) else None
        options = {"cluster_detection_method": "deactivate", "coordinator_bind_address": bind}
    try:
        jax.distributed.initialize(*given, **options)  # type: ignore[arg-type]
    except ValueError as error:
        raise HgrError(
            f"No TPU slice or Slurm job was found ({error}). Give --coordinator, --processes and --process-id."
        ) from error


def is_leader() -> bool:
    return jax.process_index() == 0


def capacity(device: jax.Device) -> int:
    """A device's memory in bytes. A CPU reports none, and has the machine's."""
    return (device.memory_stats() or {}).get("bytes_limit") or psutil.virtual_memory().total


def agree(*values: int) -> list[int]:
    """The maximum of each value over all processes. Whatever depends on a clock or a signal is agreed through this."""
    if jax.process_count() == 1:
        return list(values)
    return multihost_utils.process_allgather(np.array(values, np.int32)).max(0).tolist()


def gather(value: Any) -> list[Any]:
    """Each process's value, on every process. They all run one program, so they may trust each other's pickles."""
    if jax.process_count() == 1:
        return [value]
    own = np.frombuffer(pickle.dumps(value), np.uint8)
    size = 1 << agree(len(own))[0].bit_length()  # Few sizes, so that little is compiled. Pickle ignores the padding.
    return [pickle.loads(row.tobytes()) for row in multihost_utils.process_allgather(np.pad(own, (0, size - len(own))))]


def together(work: Callable[[], Any]) -> Any:
    """Each process's own result of `work`. If one of them fails, all raise its message, and none is left waiting."""
    if jax.process_count() == 1:
        return work()
    try:
        result = work()
    except Exception as error:
        agree(1)
        gather(str(error))
        raise
    if agree(0) == [1]:
        raise HgrError(next(filter(None, gather("")), "Another process failed."))
    return result


def on_leader(work: Callable[[], Any]) -> Any:
    """Runs `work` on the leader. Every process gets its result, or raises its error."""
    return gather(together(work if is_leader() else lambda: None))[0]


def spread(
    work: Callable[[Sequence[Any]], Sequence[Any]], items: Sequence[Any], devices: Sequence[jax.Device] | None = None
) -> list[Any]:
    """`work(items)`, one result an item. Each device does a share, in a thread of its own process."""
    devices = list(devices or jax.devices())[: len(items)]
    own = [number for number, device in enumerate(devices) if device.process_index == jax.process_index()]

    def share(number: int) -> Sequence[Any]:
        with jax.default_device(devices[number]):
            return work(items[number :: len(devices)])

    results: list[Any] = [None] * len(items)
    with concurrent.futures.ThreadPoolExecutor(max(len(own), 1)) as pool:
        each = pool.map if len(own) > 1 else map  # One share stays in this thread, where Ctrl-C reaches it.
        for shares in gather(together(lambda: dict(zip(own, each(share, own), strict=True)))):  # type: ignore[operator]
            for number, done in shares.items():
                results[number :: len(devices)] = done
    return results
