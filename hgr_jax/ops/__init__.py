"""Pure JAX functions on frames, written for one example: batch them with `jax.vmap`."""
