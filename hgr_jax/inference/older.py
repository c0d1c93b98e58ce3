"""What models of formats 1 and 2 did not record about their data, recovered from what they did."""

import dataclasses

import numpy as np
from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict

from hgr_jax.data.task import Task
from hgr_jax.methods.base import Variables
from hgr_jax.ops.invariants import key_joints


def with_hand(task: Task, config: ConfigDict) -> Task:
    """The task with `hand`, where it lacks it. A benchmark's config is right about that, and a user's need not be."""
    return dataclasses.replace(task, hand=task.hand or ("both" if config.dataset in ("folder", "") else config.hand))


def with_travel(task: Task, config: ConfigDict, variables: Variables) -> Task:
    """The task with `travels`, where it lacks it and the data set's name or the inputs' statistics show it."""
    if task.travels is not None or len(task.skeleton.parts) != 1:
        return task
    if config.dataset not in ("folder", ""):
        return dataclasses.replace(task, travels=True)
    stats, keys = flatten_dict(variables.get("batch_stats", {}), sep="/"), len(key_joints(task.skeleton))
    travels = None
    if config.method == "temporal" and config.branches[0].startswith("path"):
        # The variance of each key joint's place in a clip, in hand sizes: about 0.5 with swipes, and 0.005 centred.
        travels = bool(np.reshape(stats["networks_0/BatchNorm_0/var"][: 3 * keys], (keys, 3)).sum(1).min() > 0.05)
    elif config.method == "streaming":
        # The wrist's mean speed, and the knuckles' about it. If they are the origin, only augmentation parts the two.
        speeds = np.asarray(stats["BatchNorm_0/mean"][-keys:])
        travels = bool(speeds[0] > 1.22 * speeds[-2:].mean())
    return dataclasses.replace(task, travels=travels)
