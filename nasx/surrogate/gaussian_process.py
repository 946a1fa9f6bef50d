"""A Gaussian process whose kernel is a weighted sum of the ways in which axes can matter.

The terms: a trend and a curve along each ordered axis, an offset for each choice, trends that
depend on another axis, and a smooth remainder with and without regard to the choices. So what one
family of models shows about width or image size carries over to the others.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize

from nasx.surrogate.encoding import Encoded, Floats

_FIT_POINTS = 100  # the weights are fitted to at most so many
_PRIOR_WIDTH = 1.0  # of the log of a weight
_CHUNK = 200_000  # kernel values at a time, which bounds the memory
_CURVE = np.arange(1, 4)


def _features(x: Encoded) -> list[tuple[Floats, float]]:
    """Columns whose coefficients share a variance, each with the prior's guess at it."""
    axes = np.unique(x.owners)
    each = 1 / max(x.lines.shape[1] + len(axes), 1) ** 0.5
    groups = [(np.ones((len(x), 1)), 1.0)]
    for line in x.lines.T[:, :, None]:
        curve = np.hstack([line**2, np.sin(line * _CURVE * np.pi / 2) / (2 * _CURVE)])
        groups += [(line, each), (curve, 0.04 * each)]
    for axis in axes:
        own = x.owners == axis
        groups.append((x.levels[:, own], each * (0.1 if x.unordered[own][0] else 0.004)))
    return groups


_JOINT_PRIOR = (0.01, 0.01, 0.01, 0.02)


def _joint(a: Encoded, b: Encoded) -> Iterator[Floats]:
    """The terms that involve several axes."""
    count = max(a.lines.shape[1], 1)
    trend = a.lines @ b.lines.T
    yield trend**2 / count
    first, second = (x.levels[:, x.unordered] for x in (a, b))
    choices = max(len(np.unique(a.owners[a.unordered])), 1)
    same = first @ second.T
    yield trend * same / (choices * count**0.5)
    apart = np.square(a.lines).sum(1)[:, None] + np.square(b.lines).sum(1) - 2 * trend
    near = np.exp(apart * (-1.5 / count))
    yield near
    differing = first.sum(1)[:, None] + second.sum(1) - 2 * same
    yield near * np.exp(differing * (-1 / choices))


class GaussianProcess:
    """Predicts a figure, with its uncertainty, anywhere in a space.

    `noise` is the prior's guess, as a share of the values' variance.
    """

    def __init__(self, noise: float, least_deviation: float) -> None:
        self._noise, self._least = noise, least_deviation
        self._log_weights, self._fitted_to = np.zeros(0), 0

    def fit(self, x: Encoded, y: Floats) -> Self:
        """`y` is [points], or [points, figures] to model several with the first one's weights."""
        self._x, self._mean = x, y.mean(0)
        self._scale = np.maximum(y.std(0), self._least)
        scaled = (y - self._mean) / self._scale
        if len(x) >= 1.1 * self._fitted_to or len(x) < self._fitted_to:
            rows = np.unique(np.linspace(0, len(x) - 1, _FIT_POINTS).astype(int))
            self._tune(x[rows], scaled.reshape(len(x), -1)[rows, 0])
            self._fitted_to = len(x)
        noise = (np.exp(self._log_weights[-1]) + 1e-6) * np.eye(len(x))
        self._root = np.linalg.cholesky(self._kernel(x, x) + noise)
        self._alpha = cho_solve((self._root, True), scaled, check_finite=False)
        return self

    def log_likelihood(self) -> float:
        """Of the values that it was fitted to, up to a constant."""
        misfit = np.square(self._root.T @ self._alpha).sum() / 2
        return -float(misfit + np.log(self._root.diagonal() * self._scale).sum())

    def mean(self, x: Encoded) -> Floats:
        size = _CHUNK // len(self._x) + 1
        parts = [
            self._kernel(x[i : i + size], self._x) @ self._alpha for i in range(0, len(x), size)
        ]
        return np.asarray(np.concatenate(parts) * self._scale + self._mean)

    def predict(self, x: Encoded) -> tuple[Floats, Floats]:
        """Mean and deviation, without the noise."""
        between = self._kernel(self._x, x)
        explained = solve_triangular(self._root, between, lower=True, check_finite=False)
        parts = (x[start : start + 128] for start in range(0, len(x), 128))
        prior = np.concatenate([self._kernel(part, part).diagonal() for part in parts])
        deviation = np.sqrt((prior - np.square(explained).sum(0)).clip(1e-12))
        mean = between.T @ self._alpha * self._scale + self._mean
        return mean, np.multiply.outer(deviation, self._scale)

    def _kernel(self, a: Encoded, b: Encoded) -> Floats:
        weights = np.exp(self._log_weights)
        first, second = (
            np.hstack([f * w**0.5 for (f, _), w in zip(_features(x), weights, strict=False)])
            for x in (a, b)
        )
        total = first @ second.T
        for term, weight in zip(_joint(a, b), weights[-len(_JOINT_PRIOR) - 1 : -1], strict=True):
            total += weight * term
        return np.asarray(total)

    def _tune(self, x: Encoded, y: Floats) -> None:
        """The most probable weights, given the data and a broad prior."""
        groups = _features(x)
        terms = np.array([*(f @ f.T for f, _ in groups), *_joint(x, x), np.eye(len(x))])
        terms = terms.reshape(len(terms), -1)
        prior = np.log([*(guess for _, guess in groups), *_JOINT_PRIOR, self._noise])

        def surprise(log_weights: Floats) -> tuple[float, Floats]:
            weights, off = np.exp(log_weights), (log_weights - prior) / _PRIOR_WIDTH
            kernel = (weights @ terms).reshape(len(x), -1) + 1e-6 * np.eye(len(x))
            factor = cho_factor(kernel, check_finite=False)
            inverse = cho_solve(factor, np.eye(len(x)), check_finite=False)
            alpha = inverse @ y
            value = (y @ alpha + off @ off) / 2 + np.log(factor[0].diagonal()).sum()
            slope = weights * (terms @ (inverse - np.outer(alpha, alpha)).ravel()) / 2
            return value, slope + off / _PRIOR_WIDTH

        bounds = np.column_stack([prior - 7, prior + 6])
        options = {"maxiter": 30, "ftol": 1e-4}
        self._log_weights = minimize(surprise, prior, jac=True, bounds=bounds, options=options).x


class ScoreProcess:
    """A process for scores from 0 to 1. It models their squares instead, if those fit better."""

    def __init__(self) -> None:
        self._by_power = {1: GaussianProcess(0.005, 0.01), 2: GaussianProcess(0.005, 0.001)}
        self._power, self._chosen_at = 1, 0

    def fit(self, x: Encoded, scores: Floats) -> Self:
        def likelihood(power: int) -> float:
            slopes = power * scores.clip(0.01) ** (power - 1)
            process = self._by_power[power].fit(x, scores**power)
            return process.log_likelihood() + float(np.log(slopes).sum())

        again = len(x) <= _FIT_POINTS or len(x) > 1.1 * self._chosen_at
        self._power = max(self._by_power if again else [self._power], key=likelihood)
        self._chosen_at = len(x) if again else self._chosen_at
        return self

    def mean(self, x: Encoded) -> Floats:
        return self._plain(self._by_power[self._power].mean(x))

    def predict(self, x: Encoded) -> tuple[Floats, Floats]:
        """The deviation is the upward one, which is all that a gain depends on."""
        mean, deviation = self._by_power[self._power].predict(x)
        return self._plain(mean), self._plain(mean + deviation) - self._plain(mean) + 1e-9

    def _plain(self, values: Floats) -> Floats:
        return np.asarray(values.clip(0, 1) ** (1 / self._power))
