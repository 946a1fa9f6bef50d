"""Early stopping on the learning curves in curves.json, which record_curves.py made.

The 30 architectures come in 50 random orders. The rule was tuned on seed 0's curves; seed 1's are
the test. Its time includes the extra validations. Hypervolume is on AP and log latency, from the
worst of each.
"""

import json
import math
from pathlib import Path

import numpy as np

from nasx.metrics.pareto import hypervolume
from nasx.search.sampling.pruning import Past, plan_rungs
from nasx.spec.space import load_space
from nasx.surrogate.encoding import Encoded

ROWS = json.loads(Path(__file__).with_name("curves.json").read_text())
ENCODED = Encoded.of(load_space("yoga_scaling").vary, [row["params"] for row in ROWS])
EPOCHS = 12


def run(seed, order):
    curves = [{epoch: rest for epoch, *rest in row["curves"][seed]} for row in ROWS]
    costs = [math.log(row["latency_ms"]) for row in ROWS]
    past, spent, stopped = [], 0.0, 0
    for row in order:
        scores = []
        for rung in plan_rungs(EPOCHS, ENCODED, row, costs[row], past, stopped):
            ap, training_s, scoring_s = curves[row][rung.epoch]
            scores.append(ap)
            spent += scoring_s
            if rung.verdict(ap) is not None:
                spent, stopped = spent + training_s, stopped + 1
                break
        else:
            past.append(Past(row, costs[row], scores, curves[row][EPOCHS][0]))
            spent, stopped = spent + sum(curves[row][EPOCHS][1:]), 0
    points = [(cost, curve[EPOCHS][0]) for cost, curve in zip(costs, curves, strict=True)]
    reference = max(costs), min(ap for _, ap in points)
    kept = hypervolume([points[one.row] for one in past], reference)
    whole_s = sum(sum(curve[EPOCHS][1:]) for curve in curves)
    return spent / whole_s, kept / hypervolume(points, reference)


def measure(seed, orders=50):
    rng = np.random.default_rng(0)
    return np.array([run(seed, rng.permutation(len(ROWS)).tolist()) for _ in range(orders)]).T


if __name__ == "__main__":
    for seed in (0, 1):
        time, kept = measure(seed)
        print(
            f"seed {seed}: time {np.median(time):.3f} (mean {time.mean():.3f}), hypervolume "
            f"{np.median(kept):.3f} (mean {kept.mean():.3f}, lowest {kept.min():.3f})"
        )
