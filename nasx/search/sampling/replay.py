"""A sampler against a finished table. Each trial reveals one row."""

import math
from dataclasses import dataclass

import numpy as np
from optuna.trial import TrialState

from nasx.metrics.pareto import hypervolume, hypervolume_curve
from nasx.search.goal import Goal
from nasx.search.sampling.interface import Observation, Offer
from nasx.search.sampling.replay_table import Table
from nasx.search.sampling.samplers import sampler_kind
from nasx.surrogate.encoding import Encoded


@dataclass(frozen=True)
class Run:
    """One seed's way through a table."""

    seed: int
    rows: list[int]  # in the order tried
    # After each trial, as a share of the whole table's: on AP and log latency, from its worst.
    hypervolume: list[float]
    # With a latency limit: after each trial, the AP still missing to the best row within it.
    shortfall: list[float] | None = None


def replay_table(
    table: Table, sampler: str, trials: int, seed: int, max_latency_ms: float | None = None
) -> Run:
    """Let the sampler of this name choose up to `trials` rows."""
    rows = _chosen_rows(table, sampler, trials, seed, Goal(most_cost=max_latency_ms))
    points = list(zip(map(math.log, table.latencies_ms), table.aps, strict=True))
    reference = max(cost for cost, _ in points), min(table.aps)
    whole = hypervolume(points, reference)
    curve = hypervolume_curve([points[row] for row in rows], reference)
    shares = [area / whole if whole else 1.0 for area in curve]
    if max_latency_ms is None:
        return Run(seed, rows, shares)
    useful = np.where(np.array(table.latencies_ms) <= max_latency_ms, table.aps, 0)
    shortfall = useful.max() - np.maximum.accumulate(useful[rows])
    return Run(seed, rows, shares, shortfall.tolist())


def _chosen_rows(table: Table, name: str, trials: int, seed: int, goal: Goal) -> list[int]:
    sampler = sampler_kind(name).make(table.axes, seed, True)
    # The sampler sees the rows shuffled, so that the table's order can give nothing away.
    order = np.random.default_rng(seed).permutation(len(table.params)).tolist()
    params = [table.params[row] for row in order]
    places = {tuple(point.values()): place for place, point in enumerate(params)}
    encoded = Encoded.of(table.axes, params)
    untried = np.ones(len(order), bool)
    history: list[Observation] = []
    while len(history) < trials and untried.any():
        preference = sampler.prefer(Offer(encoded, untried, goal=goal), history)
        # A point that was tried before costs its sampler a trial. A hole gives the nearest row.
        point = tuple((preference.point or {}).values())
        place = places.get(point, int(preference.rows[0]))
        untried[place] = False
        ap, latency_ms = table.aps[order[place]], table.latencies_ms[order[place]]
        history.append(Observation(place, params[place], TrialState.COMPLETE, ap, latency_ms))
    return [order[observation.row] for observation in history]
