import flax.linen as nn
import jax
import numpy as np
from jax.test_util import check_grads
from scipy.special import expit

from hgr_jax.models.dense import Dense
from hgr_jax.models.gru import GRU

INPUTS = np.random.default_rng(0).normal(size=(6, 2, 5)).astype(np.float32)
VARIABLES = jax.tree.map(lambda value: value + 0.1, GRU(4).init(jax.random.key(0), INPUTS))


def test_gru_follows_equations_3_to_6():
    params = jax.device_get(VARIABLES["params"])
    w_ux, w_rx, w_x = np.split(params["input"]["kernel"], 3, -1)
    b_u, b_r, b_h = np.split(params["input"]["bias"], 3)
    w_uh, w_rh = np.split(params["gate_kernel"], 2, -1)
    h, expected = np.zeros((2, 4)), []
    for x in INPUTS:
        u, r = expit(x @ w_ux + h @ w_uh + b_u), expit(x @ w_rx + h @ w_rh + b_r)
        h = u * h + (1 - u) * np.tanh(x @ w_x + (r * h) @ params["kernel"] + b_h)
        expected.append(h)
    np.testing.assert_allclose(GRU(4).apply(VARIABLES, INPUTS), expected, atol=1e-5)


def test_one_frame_at_a_time_equals_the_scan():
    state = None
    for frame in INPUTS:
        state = GRU(4).apply(VARIABLES, frame[None], state)[0]
    np.testing.assert_allclose(state, GRU(4).apply(VARIABLES, INPUTS)[-1], atol=1e-6)


def test_gru_gradients_match_finite_differences():
    state = np.full((2, 4), 0.3, np.float32)
    check_grads(
        jax.jit(GRU(4).apply), (VARIABLES, INPUTS, state), order=1, modes=["rev"], eps=1e-3, atol=3e-3, rtol=3e-3
    )


def test_dense_matches_flax_in_value_and_gradient():
    variables = nn.Dense(3).init(jax.random.key(0), INPUTS)
    ours, theirs = (
        jax.value_and_grad(lambda *args, layer=layer: (layer.apply(*args) ** 2).sum(), (0, 1))(variables, INPUTS)
        for layer in (Dense(3), nn.Dense(3))
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5), ours, theirs)
