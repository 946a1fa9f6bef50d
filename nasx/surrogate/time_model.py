"""A Bayesian model of a network's time on one machine.

The time is a sum over the kinds of work, each at its own rate, and the rates are log-normal. Each
network departs from that sum by two factors of its own: one for its fixed work, and one for the
work that grows with its input. So timings at two inputs settle a network. The posterior is a
Laplace approximation, and the scale of all variances has an inverse-gamma prior.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nasx.surrogate.encoding import Floats
from nasx.surrogate.work import FIXED

_MOST_TIMINGS = 200  # Only the latest count, since a fit's time grows with their cube.
_PRIOR_TIMINGS = 4  # The prior's deviations count for as much as so many timings.
_STEPS, _DAMPING, _SETTLED = 60, 0.5, 1e-4  # of the Gauss-Newton iteration


@dataclass(frozen=True)
class TimePrior:
    """What is expected of a machine before any timing. The deviations are of logarithms."""

    rates: Floats  # by kind of work
    rate_deviation: float  # of one rate against the others
    network_deviation: float  # of each of a network's own two factors
    timing_deviation: float  # of one timing against its network's others
    speed_deviation: float = 1.0  # of the machine's speed, which moves all rates together
    fixed_exponent: float = 1.0  # The rates of fixed work go with this power of the speed.

    @property
    def covariance(self) -> Floats:
        """Of the rates' logarithms."""
        speed = self.speed_deviation * np.where(FIXED, self.fixed_exponent, 1)
        return np.outer(speed, speed) + self.rate_deviation**2 * np.eye(len(self.rates))

    def for_batch(self, images: int) -> Self:
        """For so many images at once, with the work still counted for one."""
        return replace(self, rates=self.rates * np.where(FIXED, 1, images))


class Timing(NamedTuple):
    """One observation."""

    work: Floats  # by kind
    network: Hashable  # equal for timings that differ only in their input
    time: float
    weight: float = 1.0  # Its noise is the usual one divided by this.


class TimeModel:
    """Predicts a time from the work by kind. It starts at the `prior`."""

    def __init__(self, prior: TimePrior) -> None:
        self._prior = prior
        self._timings: dict[Hashable, Timing] = {}
        self._posterior = Posterior(prior, [])

    def __len__(self) -> int:
        return len(self._timings)

    def observe(self, key: Hashable, timing: Timing) -> None:
        """A later timing with the same key replaces the earlier."""
        earlier = self._timings.get(key)
        if earlier is None or earlier.time != timing.time:
            self._timings[key] = timing
            self._posterior = Posterior(self._prior, list(self._timings.values())[-_MOST_TIMINGS:])

    @property
    def rates(self) -> Floats:
        """The most probable ones, by kind."""
        return self._posterior.fit.rates

    def time(self, work: Floats) -> Floats:
        """By the rates alone, as for a network that has not been timed."""
        return np.asarray(work @ self.rates)

    def predict(
        self, work: Floats, networks: Sequence[Hashable] | None = None
    ) -> tuple[Floats, Floats]:
        """For `work` [rows, kinds]: the median times, and the deviations of their logarithms.

        Without `networks`, each is taken for one that has not been timed.
        """
        return self._posterior.predict(work, networks or [None] * len(work))


class Fit(NamedTuple):
    """The model, linearised about its most probable rates."""

    rates: Floats
    shares: Floats  # [timings, kinds] of the time
    precision: Floats  # [timings, timings], the inverse of their prior covariance
    residuals: Floats  # of the log times, against the linearised prior mean


class Posterior:
    """The model after these timings. It is fitted when it is first asked."""

    def __init__(self, prior: TimePrior, timings: list[Timing]) -> None:
        self._prior, self._timings = prior, timings
        self._numbers = {timing.network: number for number, timing in enumerate(timings)}

    @cached_property
    def fit(self) -> Fit:
        prior, timings = self._prior, self._timings
        work = np.array([timing.work for timing in timings]).reshape(-1, len(prior.rates))
        log_times = np.log([timing.time for timing in timings])
        noise = np.diag([(prior.timing_deviation / timing.weight) ** 2 for timing in timings])
        same = self._same_network([timing.network for timing in timings])
        log_factors = np.zeros(len(prior.rates))
        for _ in range(_STEPS):
            rates = prior.rates * np.exp(log_factors)
            times, shares = _times_and_shares(work, rates)
            covariance = shares @ prior.covariance @ shares.T + noise
            covariance += self._own_covariance(shares, shares) * same
            residuals = log_times - np.log(times) + shares @ log_factors
            best = prior.covariance @ shares.T @ np.linalg.solve(covariance, residuals)
            if np.abs(best - log_factors).max() < _SETTLED:
                break
            log_factors += _DAMPING * (best - log_factors)
        return Fit(rates, shares, np.asarray(np.linalg.inv(covariance), float), residuals)

    def predict(self, work: Floats, networks: Sequence[Hashable]) -> tuple[Floats, Floats]:
        prior, fit = self._prior, self.fit
        times, shares = _times_and_shares(work, fit.rates)
        weights = fit.precision @ fit.residuals
        own = self._own_covariance(shares, fit.shares) * self._same_network(networks)
        between = shares @ prior.covariance @ fit.shares.T + own
        variances = (shares @ prior.covariance * shares).sum(1) + prior.timing_deviation**2
        variances += prior.network_deviation**2 * np.square(_parts(shares)).sum(1)
        variances -= (between @ fit.precision * between).sum(1)
        # Timings that miss by more than the prior expects widen every prediction.
        scale = (_PRIOR_TIMINGS + fit.residuals @ weights) / (_PRIOR_TIMINGS + len(weights))
        return times * np.exp(own @ weights), np.sqrt(scale * variances)

    def _same_network(self, networks: Sequence[Hashable]) -> Floats:
        """[networks, timings]: 1 where the timing is of that network."""
        asked = [self._numbers.get(network, -1) for network in networks]
        timed = [self._numbers[timing.network] for timing in self._timings]
        return np.equal.outer(asked, timed).astype(float)

    def _own_covariance(self, shares: Floats, others: Floats) -> Floats:
        """That of the networks' own factors, if all were one network."""
        return self._prior.network_deviation**2 * _parts(shares) @ _parts(others).T


def _times_and_shares(work: Floats, rates: Floats) -> tuple[Floats, Floats]:
    times = work @ rates
    return times, work * rates / times[:, None]


def _parts(shares: Floats) -> Floats:
    """[rows, 2]: the share of the time that is fixed, and the share that grows with the input."""
    fixed = shares[:, FIXED].sum(1)
    return np.column_stack([fixed, 1 - fixed])
