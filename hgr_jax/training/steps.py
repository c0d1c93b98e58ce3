"""The jitted part of training: sample, augment, differentiate and update, on a data-parallel mesh."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from hgr_jax.config import choose
from hgr_jax.methods.base import Metrics, Phase, Variables

_AVERAGED_SHARE = 0.1  # The running average looks back over about this much of a phase.


class TrainState(NamedTuple):
    """Everything that a phase needs to go on.

    Attributes:
        kept: The best or the averaged variables, as the recipe's `keep` says.
        totals: The sum of each metric over this epoch's steps.
    """

    step: jax.Array
    variables: Variables
    optimizer: Any
    kept: Variables
    totals: Metrics


def data_mesh() -> Mesh:
    """Every device, along one axis that batches are split over."""
    return Mesh(np.array(jax.devices()), ("data",))


class Steps:
    """The compiled functions of one phase. Random keys are folded from the step, so a resumed run repeats nothing."""

    def __init__(self, phase: Phase, data: Any, size: int, key: jax.Array, mesh: Mesh) -> None:
        recipe = phase.recipe
        self.phase, self.size = phase, size
        self.per_epoch: int = recipe.steps_per_epoch or max(size // recipe.batch_size, 1)
        self.total: int = recipe.epochs * self.per_epoch
        self.replicated = NamedSharding(mesh, PartitionSpec())
        self._split = NamedSharding(mesh, PartitionSpec("data"))
        self.data, self.key = jax.device_put((data, key), self.replicated)
        self._keeps = choose("keep", recipe.keep, {"last": False, "best": True, "average": True})
        self._optimizer = optax.chain(
            optax.clip_by_global_norm(recipe.clip_norm) if recipe.clip_norm else optax.identity(),
            optax.scale_by_adam(b2=recipe.beta2),
            optax.add_decayed_weights(recipe.weight_decay, mask=functools.partial(jax.tree.map, lambda x: x.ndim > 1)),
        )
        self.init = jax.jit(self._init, out_shardings=self.replicated)
        self.order = jax.jit(self._order, static_argnums=2, out_shardings=self.replicated)
        self.train = jax.jit(self._train, donate_argnums=0, out_shardings=self.replicated)
        self.validate = jax.jit(self._validate, static_argnums=2, out_shardings=self.replicated)

    def _init(self, variables: Variables, data: Any) -> TrainState:
        indices = jnp.zeros(self.phase.recipe.batch_size, jnp.int32)
        metrics, _ = jax.eval_shape(lambda: self._measure(variables, data, indices, jax.random.key(0), train=False))
        optimizer = self._optimizer.init(self._trained(variables))
        kept = jax.tree.map(jnp.copy, variables) if self._keeps else {}
        return TrainState(jnp.int32(0), variables, optimizer, kept, {name: jnp.float32(0) for name in metrics})

    def _order(self, key: jax.Array, epoch: int, steps: int) -> jax.Array:
        """The examples of each step of an epoch, `[step, batch]`: whole passes over the data, each shuffled."""
        count = steps * self.phase.recipe.batch_size
        keys = jax.random.split(jax.random.fold_in(jax.random.fold_in(key, 0), epoch), -(-count // self.size))
        return jax.vmap(lambda key: jax.random.permutation(key, self.size))(keys).ravel()[:count].reshape(steps, -1)

    def _trained(self, variables: Variables) -> dict[str, jax.Array]:
        return {
            "/".join(path): value
            for path, value in flatten_dict(variables["params"]).items()
            if self.phase.trains(path)
        }

    def _measure(
        self, variables: Variables, data: Any, indices: jax.Array, key: jax.Array, train: bool
    ) -> tuple[Metrics, Variables]:
        sample_key, loss_key = jax.random.split(key)
        draws = jax.lax.with_sharding_constraint((indices, jax.random.split(sample_key, len(indices))), self._split)
        batch = jax.vmap(lambda index, key: self.phase.sample(data, index, key, train))(*draws)
        return self.phase.loss(variables, jax.lax.with_sharding_constraint(batch, self._split), loss_key, train)

    def _train(
        self, state: TrainState, data: Any, key: jax.Array, order: jax.Array, rates: jax.Array, until: int
    ) -> TrainState:
        """Steps up to step `until`, within one epoch. One call for many steps reuses its working memory."""

        def step(state: TrainState) -> TrainState:
            place = state.step % len(order)
            step_key = jax.random.fold_in(jax.random.fold_in(key, 1), state.step)

            def loss(trained: dict[str, jax.Array]) -> tuple[jax.Array, tuple[Metrics, Variables]]:
                variables = _merge(state.variables, {"params": unflatten_dict(trained, sep="/")})
                metrics, changed = self._measure(variables, data, order[place], step_key, train=True)
                return metrics["loss"].mean(), (metrics, changed)

            trained = self._trained(state.variables)
            gradients, (metrics, changed) = jax.grad(loss, has_aux=True)(trained)
            updates, optimizer = self._optimizer.update(gradients, state.optimizer, trained)
            trained = jax.tree.map(lambda value, update: value - rates[place] * update, trained, updates)
            variables = _merge(state.variables, {**changed, "params": unflatten_dict(trained, sep="/")})
            kept = state.kept
            if self.phase.recipe.keep == "average":
                share = jnp.minimum(1 / (_AVERAGED_SHARE * (state.step + 1)), 1)
                moving = ["params", *changed]
                kept = kept | {name: optax.incremental_update(variables[name], kept[name], share) for name in moving}
            totals = {name: total + metrics[name].mean() for name, total in state.totals.items()}
            return TrainState(state.step + 1, variables, optimizer, kept, totals)

        return jax.lax.while_loop(lambda state: state.step < until, step, state)

    def _validate(self, variables: Variables, data: Any, size: int) -> Metrics:
        """Mean metrics of the same samples every time. The padding of the last batch is left out."""
        count, batch_size = self.phase.validation_size or size, self.phase.recipe.batch_size
        numbers = jnp.arange(-(-count // batch_size) * batch_size).reshape(-1, batch_size)

        def measure(numbers: jax.Array) -> Metrics:
            return self._measure(variables, data, numbers % size, jax.random.key(numbers[0]), train=False)[0]

        return {name: values.ravel()[:count].mean() for name, values in jax.lax.map(measure, numbers).items()}


def _merge(variables: Variables, changes: Variables) -> Variables:
    return unflatten_dict(flatten_dict(variables) | flatten_dict(changes))
