"""A sampler against a finished table. Each trial reveals one row."""

import math
from dataclasses import dataclass

import numpy as np
from optuna.trial import TrialState

from nasx.metrics.pareto import hypervolume, hypervolume_curve
from nasx.search.encoding import Encoded
from nasx.search.proposer import Proposer
from nasx.search.sampler import Offer
from nasx.search.table import Table
from nasx.spec.axis import Params


@dataclass(frozen=True)
class Run:
    seed: int
    rows: list[int]  # in the order tried
    # After each trial, as a share of the whole table's: on AP and log latency, from its worst.
    hypervolume: list[float]


class _Rows:
    """The table's parameters alone, shuffled, so that its order can give nothing away."""

    def __init__(self, table: Table, seed: int) -> None:
        self.order = np.random.default_rng(seed).permutation(len(table.params)).tolist()
        self.params = [table.params[row] for row in self.order]
        self.untried = np.ones(len(self.order), bool)
        self._encoded = Encoded.of(table.axes, self.params)
        self._rows = {tuple(params.values()): row for row, params in enumerate(self.params)}

    def offer(self) -> Offer:
        return Offer(self._encoded, self.untried)

    def accept(self, params: Params) -> int | None:
        return self._rows.get(tuple(params.values()))  # a repeat costs its sampler a trial


def replay_table(table: Table, sampler: str, trials: int, seed: int) -> Run:
    source = _Rows(table, seed)
    proposer = Proposer(table.axes, source, sampler, seed)
    rows: list[int] = []
    while len(rows) < trials and source.untried.any() and (row := proposer.ask()) is not None:
        source.untried[row] = False
        rows.append(source.order[row])
        proposer.tell(row, table.aps[rows[-1]], table.latencies_ms[rows[-1]], TrialState.COMPLETE)
    points = list(zip(map(math.log, table.latencies_ms), table.aps, strict=True))
    reference = max(cost for cost, _ in points), min(table.aps)
    whole = hypervolume(points, reference)
    curve = hypervolume_curve([points[row] for row in rows], reference)
    return Run(seed, rows, [area / whole if whole else 1.0 for area in curve])
