"""What an exported file computes, as a pure function of named arrays, and what it says about itself."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hgr_jax.data.feed.clips import SHORT_FRAMES
from hgr_jax.data.task import Task
from hgr_jax.events import gap_frames
from hgr_jax.inference.model import label_matrix
from hgr_jax.inference.runner import stepper
from hgr_jax.inference.state import pack, unpack
from hgr_jax.methods.base import Method, Variables
from hgr_jax.methods.classification import MOST_FRAMES, ClassifierMethod
from hgr_jax.methods.detection import FINAL, NO_LABEL, DetectorMethod, Mode
from hgr_jax.ops.thinning import thinned_indices

FORMAT_VERSION = 1
UNKNOWN_LABEL = -2
"""A classifier's `label` for its answer `unknown`."""


@dataclasses.dataclass(frozen=True)
class Graph:
    """`function` takes `inputs` in their order and returns `outputs` by name. `description` is JSON."""

    function: Callable[..., dict[str, jax.Array]]
    inputs: dict[str, jax.ShapeDtypeStruct]
    outputs: tuple[str, ...]
    description: dict[str, Any]


def detector_graph(method: DetectorMethod, variables: Variables, mode: Mode = FINAL) -> Graph:
    """One step, with the whole state as one vector that starts as zeros."""
    task = method.task
    answers = np.array([*map(task.labels.index, task.answers), NO_LABEL], np.int32)  # The index -1 reads this last one.
    like = jax.eval_shape(method.init_state)
    initial = np.trim_zeros(np.asarray(jax.jit(lambda: pack(method.init_state()))()), "b")

    def step(frame: jax.Array, vector: jax.Array) -> dict[str, jax.Array]:
        head = jnp.where(unpack(vector, like).time > 0, vector[: len(initial)], initial)
        state = unpack(jnp.concatenate([head, vector[len(initial) :]]), like)
        state, output = stepper(method, mode)(variables, state, _with_depth(frame))
        label, current = jnp.asarray(answers)[jnp.stack([output.label, output.current])]
        start, end, score = jnp.int32(output.start), jnp.int32(output.end), jnp.float32(output.score)
        own = {"label": label, "start": start, "end": end, "score": score, "current": current}
        return output._asdict() | own | {"next_state": pack(state)}

    state = jax.eval_shape(pack, like)
    inputs = {"frame": jax.ShapeDtypeStruct(_frame_shape(task), jnp.float32), "state": state}
    own = {"kind": "detector", "early": mode.early, "state_size": state.size, "flush_frames": gap_frames(task.fps) + 1}
    return Graph(step, inputs, ("label", "start", "end", "score", "current", "next_state"), _describe(method) | own)


def classifier_graph(method: ClassifierMethod, variables: Variables) -> Graph:
    """One clip, padded to any length. A method itself sees only the two lengths that `classify` gives it."""
    task = method.task
    shares = label_matrix(task.answers, task.labels)

    def classify(frames: jax.Array, length: jax.Array) -> dict[str, jax.Array]:
        length = jnp.clip(length, 0, frames.shape[0])
        frames, length = frames[thinned_indices(length, MOST_FRAMES)], jnp.minimum(length, MOST_FRAMES)

        def run(size: int) -> tuple[jax.Array, ...]:
            clip = jnp.where((jnp.arange(size) < length)[:, None, None], frames[:size], 0.0)
            seen = jnp.where(jnp.abs(clip) < jnp.inf, jnp.abs(clip), 0.0).max() > 0
            inputs = variables, _with_depth(clip), jnp.maximum(length, 1)
            return (logits := method.apply(*inputs)), method.margin(*inputs, logits), seen

        is_short = length <= SHORT_FRAMES
        logits, margin, seen = jax.lax.cond(is_short, lambda: run(SHORT_FRAMES), lambda: run(MOST_FRAMES))
        probabilities = jnp.where(seen, jnp.minimum(jax.nn.softmax(logits) @ shares, 1.0), 0.0)
        label = jnp.where(seen, jnp.where(margin < 0, UNKNOWN_LABEL, probabilities.argmax()), NO_LABEL)
        return {"label": label, "score": probabilities.max(), "probabilities": probabilities, "logits": logits}

    shape = (*jax.export.symbolic_shape("time"), *_frame_shape(task))
    inputs = {"frames": jax.ShapeDtypeStruct(shape, jnp.float32), "length": jax.ShapeDtypeStruct((), jnp.int32)}
    own = {"kind": "classifier", "classes": task.classes}
    return Graph(classify, inputs, ("label", "score", "probabilities", "logits"), _describe(method) | own)


def _describe(method: Method) -> dict[str, Any]:
    task = method.task
    return {
        "format_version": FORMAT_VERSION,
        "method": method.config.method,
        "labels": task.labels,
        "skeleton": dataclasses.asdict(task.skeleton),
        "fps": task.fps,
        "hand": method.config.hand,
    }


def _frame_shape(task: Task) -> tuple[int, int]:
    return task.skeleton.num_joints, task.skeleton.dimensions


def _with_depth(frames: jax.Array) -> jax.Array:
    """A 2-D skeleton gets a z of 0, as in `as_frames`."""
    return frames if frames.shape[-1] == 3 else jnp.concatenate([frames, jnp.zeros_like(frames[..., :1])], -1)
