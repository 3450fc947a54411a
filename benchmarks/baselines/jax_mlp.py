"""One-hidden-layer tanh networks trained side by side by Rprop, compiled by XLA."""

import jax
import jax.numpy as jnp


def mse(weights, X, y):
    w_in, b_in, w_out, b_out = weights
    return jnp.mean((w_out @ jnp.tanh(w_in @ X.T + b_in[:, None]) + b_out - y) ** 2)


def _train(weights, X, y, epochs):
    each = jax.tree.map

    def epoch(state, _):
        weights, before, step = state
        grad = jax.grad(mse)(weights, X, y)
        step = each(
            lambda g, b, s: jnp.minimum(s * jnp.where(g * b > 0, 1.2, jnp.where(g * b < 0, 0.5, 1)), 1),
            grad,
            before,
            step,
        )
        grad = each(lambda g, b: jnp.where(g * b < 0, 0, g), grad, before)
        return (each(lambda w, g, s: w - jnp.sign(g) * s, weights, grad, step), grad, step), None

    start = weights, each(jnp.zeros_like, weights), each(lambda w: jnp.full_like(w, 0.05), weights)
    return mse(jax.lax.scan(epoch, start, length=epochs)[0][0], X, y)


_train_all = jax.jit(jax.vmap(_train, in_axes=(0, None, None, None)), static_argnums=3)


def train(X, y, hidden, restarts, epochs, rng):
    """Final training MSE of each restart. Fastest per network at about 60 restarts a call."""
    shapes = (hidden, X.shape[1]), (hidden,), (hidden,), ()
    weights = tuple(rng.normal(0, 0.5, (restarts, *shape)).astype("f4") for shape in shapes)
    return _train_all(weights, X.astype("f4"), y.astype("f4"), epochs).block_until_ready()
