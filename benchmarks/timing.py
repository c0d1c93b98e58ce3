"""Timing that all the benchmarks share."""

import os
import platform
import time
from pathlib import Path

import jax
import numpy as np


def describe_machine():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    cpu = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    return f"{cpu}, {os.cpu_count()} cores; jax {jax.__version__} on {jax.devices()[0].device_kind}"


def side_by_side(*functions, calls, rounds=5):
    """The seconds of each call of each function. They take turns, so that a drift of the machine touches all alike."""
    seconds = [[] for _ in functions]
    for _ in range(rounds):
        for function, own in zip(functions, seconds, strict=True):
            time.sleep(0.3)  # The other library's idle threads spin for a while, on the same cores.
            function()
            for _ in range(max(calls // rounds, 1)):
                began = time.perf_counter()
                function()
                own.append(time.perf_counter() - began)
    return [np.array(own) for own in seconds]


def report(name, ours, peer):
    """One row: both medians and 99th percentiles in milliseconds, and the ratio of the medians."""
    cells = [f"{1e3 * np.median(each):9.3f} (p99 {1e3 * np.percentile(each, 99):8.3f})" for each in (ours, peer)]
    print(f"{name:<44} hgr_jax {cells[0]}   peer {cells[1]}   {np.median(peer) / np.median(ours):5.1f}x", flush=True)
