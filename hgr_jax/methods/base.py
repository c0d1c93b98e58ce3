"""What the trainer and a saved model ask of every method."""

import abc
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from ml_collections import ConfigDict

from hgr_jax import parts
from hgr_jax.config import choose
from hgr_jax.data.feed.room import Room
from hgr_jax.data.task import Task
from hgr_jax.data.types import Recording
from hgr_jax.errors import HgrError
from hgr_jax.ops.normalize import normalize

Variables = dict[str, Any]
"""Flax collections by name. Training moves `params`; everything in them is saved with the model."""

Metrics = dict[str, jax.Array]

Loss = Callable[[Variables, Any, jax.Array, bool], tuple[Metrics, Variables]]
"""`(variables, batch, key, train) -> (metrics, changed variables)`. Each metric has one value for each example, and
the mean of `metrics["loss"]` is minimised."""

Spread = Callable[[Callable[[Sequence[Any]], Sequence[Any]], Sequence[Any]], list[Any]]
"""`spread(work, items)` gives `work(items)`, one result an item, with every device of every host doing a share."""


@dataclasses.dataclass(frozen=True)
class Phase:
    """One run of the optimizer.

    Attributes:
        recipe: See `hgr_jax.config.recipe`.
        sample: `(data, index, key, train) -> example`, on the device, for one example. `data` comes from
            `Method.pack`, and `index` visits the recordings or clips in it in a random order.
        trains: Says whether the parameter at a path learns. The others cost no backward pass.
        sample_frames: A pass over the data draws one sample for this many frames. 0 draws one for each example.
        validation_size: The fewest samples of a block in the validation loss. There are more where it takes more to
            add up to the block's frames. None takes each example once.
        finish: `(variables, training examples, validation examples, spread) -> variables`, after the last step.
        tunes: `finish` changes the model's answers, so the examples that it is given cannot score the model.
        learns_from_validation: The validation examples join the training ones. Only for a closing phase, once
            everything has been chosen.
    """

    name: str
    recipe: ConfigDict
    sample: Callable[[Any, jax.Array, jax.Array, bool], Any]
    loss: Loss
    trains: Callable[[tuple[str, ...]], bool] = lambda path: True
    sample_frames: int = 0
    validation_size: int | None = None
    finish: Callable[[Variables, Any, Any, Spread], Variables] | None = None
    tunes: bool = False
    learns_from_validation: bool = False

    @property
    def watches_validation(self) -> bool:
        """Whether the validation loss steers the learning rate, or chooses the epoch."""
        return self.recipe.schedule == "plateau" or self.recipe.keep == "best"


class Method(abc.ABC):
    """A config and a task, and the pure functions that follow from them. It holds no weights."""

    example: ClassVar[type]
    """What it learns from and is scored on: `Recording`, `Clip` or `Picture`."""

    adjustable: ClassVar[tuple[str, ...] | None] = None
    """Its own config keys that may change once it is trained. None allows every one that is no recipe."""

    added: ClassVar[Mapping[str, Any]] = {}
    """Keys that a config from an earlier release lacks, with the values that it meant."""

    tuned: ClassVar[tuple[str, ...]] = ()
    """The collections that are fitted after training, and so start afresh in fine-tuning."""

    learns_unlabelled: ClassVar[bool] = False
    """Whether it trains on clips with no label too. They are otherwise left out."""

    def __init__(self, config: ConfigDict, task: Task) -> None:
        choose("hand", config.hand, dict.fromkeys(("left", "right", "both")))
        self.config = config
        self.task = task

    @classmethod
    def as_started(cls, values: Mapping[str, Any], record: Mapping[str, Any]) -> dict[str, Any]:
        """The config values, by dotted key, with which the run that has this `record` goes on."""
        return dict(values)

    @property
    def dtype(self) -> DTypeLike:
        """What the large layers round their factors to. Weights, sums and geometry are always float32."""
        return choose("dtype", self.config.dtype, {"float32": jnp.float32, "bfloat16": jnp.bfloat16})

    @abc.abstractmethod
    def init(self, key: jax.Array) -> Variables:
        """Random variables."""

    def warm_start(self, variables: Variables, read: Callable[[str], dict[str, Any]]) -> Variables:
        """The variables that training starts from. `read(source)` fetches pretrained tensors by name."""
        return variables

    def check(self) -> None:
        """Refuses, before training starts, parts that cannot work."""

        def call_each(key: jax.Array) -> None:
            self.init(key)
            if parts.is_own(self.config.get("loss")):
                outputs = len(self.task.classes) + (self.example is Recording)
                self.label_loss(jnp.zeros((2, outputs)), jnp.zeros(2, jnp.int32))
            if parts.is_own(self.config.get("augmentation")):
                self.vary(key, jnp.zeros((64, self.task.skeleton.num_joints, 3)), lambda key, frames: frames)

        if any(self.has_own(key) for key in parts.KEYS[1:]):
            jax.eval_shape(call_each, jax.random.key(0))

    @abc.abstractmethod
    def pack(self, examples: Any, room: Room) -> Any:
        """Turns recordings or clips into flat NumPy arrays, which `room` pads."""

    def rows(self, example: Any) -> int:
        """The frames that an example takes when packed."""
        return len(example.frames)

    @property
    def row_bytes(self) -> int:
        return self.task.skeleton.num_joints * 12

    @abc.abstractmethod
    def phases(self) -> Sequence[Phase]:
        """The phases of training, in order."""

    @property
    def active_phases(self) -> list[Phase]:
        return [phase for phase in self.phases() if phase.recipe.epochs]

    def conclude(self, variables: Variables, train: Any, validation: Any, spread: Spread) -> Variables:
        """As a phase's `finish`, once: after the last phase that has not learned from the validation examples."""
        return variables

    def finetuning(self) -> dict[str, Any]:
        """Config values for a brief run that starts from trained weights."""
        return {}

    def extension(self, classes: Sequence[int]) -> dict[str, Any]:
        """The same for a run that learns these classes, by their numbers, and keeps all others with no examples."""
        raise HgrError(
            "Only a streaming detector of release 0.3 or later keeps its classes without examples of them. "
            "Add a few clips of each class that should stay."
        )

    @property
    def extends(self) -> bool:
        """Whether the config has the values of `extension`."""
        return False

    @property
    def keeps_classes(self) -> bool:
        """Whether fine-tuning uses `extension` by default."""
        return False

    def pretrained_sources(self) -> dict[str, str]:
        """For each config key that names pretrained weights, the hub id or the path that it stands for."""
        return {}

    def mutable(self, variables: Variables) -> list[str]:
        """The collections that a training step changes beside the parameters, such as batch statistics."""
        return [name for name in variables if name not in ("params", *self.tuned)]

    def require(self, key: str, low: float, high: float = float("inf")) -> None:
        """Refuses a config value, or any of several, that lies outside a range."""
        values = self.config[key] if isinstance(self.config[key], tuple) else (self.config[key],)
        if not values or not all(low <= value <= high for value in values):
            allowed = f"from {low:g} to {high:g}" if high < float("inf") else f"at least {low:g}"
            raise HgrError(f"config.{key} must be {allowed}, not {self.config[key]}.")

    def has_own(self, key: str) -> bool:
        return self.config.get(key, "") != ""

    def call_own(self, key: str, *inputs: Any, shape: tuple[int, ...] | None = None) -> Any:
        """Calls the user's function `config.<key>`, with `skeleton=` if it takes that. Its result must have `shape`."""
        function = parts.resolve(key, self.config[key])
        with parts.blamed(f"config.{key} failed on shapes {[list(jnp.shape(each)) for each in inputs]}"):
            result = function(*inputs, **parts.accepted(function, skeleton=self.task.skeleton))
        if shape is not None and (given := getattr(result, "shape", None)) != shape:
            found = type(result).__name__ if given is None else list(given)
            raise HgrError(f"config.{key} must return an array of shape {list(shape)}, not {found}.")
        return result

    def own_features(self, frames: jax.Array, shape: tuple[int, ...] | None = None) -> Any:
        """The user's features of frames `[time, joint, xyz]`. They never see the sensor's origin or unit."""
        return self.call_own("features", normalize(frames, self.task.skeleton), shape=shape)

    def vary(self, key: jax.Array, frames: jax.Array, built_in: Callable[..., jax.Array]) -> jax.Array:
        """The user's augmentation of frames `[time, joint, xyz]`, or else `built_in(key, frames)`."""
        if self.has_own("augmentation"):
            return self.call_own("augmentation", key, frames, shape=frames.shape)
        return built_in(key, frames)

    def label_loss(self, logits: jax.Array, labels: jax.Array, smoothing: float = 0.0) -> jax.Array:
        """The loss `[...]` of `logits` `[..., class]`: the user's, or else cross-entropy with smoothed labels."""
        import optax  # Here, so that a model which only runs does not wait for it.

        labels = jnp.broadcast_to(labels, logits.shape[:-1])
        if self.has_own("loss"):
            rows = logits.reshape(labels.size, -1), labels.ravel()
            return self.call_own("loss", *rows, shape=(labels.size,)).reshape(labels.shape)
        targets = optax.smooth_labels(jax.nn.one_hot(labels, logits.shape[-1]), smoothing)
        return optax.softmax_cross_entropy(logits, targets)


def brief(name: str, epochs: int, steps: int, batch_size: int, learning_rate: float) -> dict[str, Any]:
    """The config values that make the recipe `name` a gentle one, with epochs of at least `steps` steps."""
    values = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate, "keep": "average"}
    values |= {"steps_per_epoch": 0, "min_steps_per_epoch": steps, "schedule": "cosine"}  # type: ignore[dict-item]
    return {f"{name}.{key}": value for key, value in values.items()}
