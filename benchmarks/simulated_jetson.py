"""Searches of the default space on a simulated Orin Nano: how well they spend their builds.

Latencies, scores and the clock are all simulated. A search has done well if at most a quarter of
its builds are over the limit, and its winner is within 7% of the limit or as accurate as any
model that is.
"""

import argparse
import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
import shared  # noqa: F401

from nasx import api
from nasx.search.recommendation import Adviser
from tests.support import scenes
from tests.support.jetson_world import JetsonSimulation, JetsonWorld, builds

MOST_OVER, NEAR = 0.25, 0.07


def searched(world, limit_ms, minutes, study):
    """Its share of builds over the limit, whether its winner or any model is near it, and AP."""
    seconds = 60 * minutes or None
    options = api.SearchOptions(
        data="data", study=study, seed=world.seed, max_latency=limit_ms, time=seconds
    )
    results = JetsonSimulation(world).run(options)
    latencies, winner = builds(results), results.recommended
    over = sum(latency_ms > limit_ms for latency_ms in latencies)
    if not winner:
        print(f"  seed {world.seed}, {limit_ms:g} ms: {over} of {len(latencies)} over, no winner")
        return over / len(latencies), False, False, 0
    trained = [trial for trial in results.trials if trial.complete and results.within_limit(trial)]
    near = [trial for trial in trained if trial.latency_ms >= (1 - NEAR) * limit_ms]
    print(
        f"  seed {world.seed}, {limit_ms:g} ms: {over} of {len(latencies)} builds over; "
        f"{winner.latency_ms / limit_ms:.0%} of the limit, true AP "
        f"{world.truths[winner.trial]:.3f}, {Adviser(results).name(winner)}",
        flush=True,
    )
    # The winner is the most accurate within the limit, so it is as accurate as any that is near.
    return over / len(latencies), winner in near, bool(near), world.truths[winner.trial]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limits", nargs="+", type=float, default=[2.5, 4, 7], help="In ms.")
    parser.add_argument("--seeds", nargs="+", type=int, default=[10, 11])
    parser.add_argument("--layer-costs", nargs="+", type=float, default=[1, 1 / 3])
    parser.add_argument("--minutes", type=float, default=60, help="0 is the default budget.")
    parser.add_argument("--unknown", action="store_true", help="nasx does not know the board.")
    args = parser.parse_args()
    named = {"model": "Another Orin"} if args.unknown else {}
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        scenes.write_yolo(Path("data"), scenes.splits(train=400, val=40))
        for layer_cost in args.layer_costs:
            rows = []
            for seed, limit_ms in itertools.product(args.seeds, args.limits):
                world = JetsonWorld(seed, layer_cost=layer_cost, **named)
                study = f"{layer_cost:g}-{seed}-{limit_ms:g}"
                rows.append(searched(world, limit_ms, args.minutes, study))
            over, is_near, beats_near, truths = np.transpose(rows)
            print(
                f"Layers at {layer_cost:.2f} of the cost, {len(rows)} searches: {over.mean():.0%} "
                f"of the builds over the limit, and at most a quarter in {sum(over <= MOST_OVER)}. "
                f"The winner is near the limit in {is_near.sum():.0f}, and beats a model that is "
                f"in {(beats_near - is_near).sum():.0f} more. True AP {truths.mean():.3f}."
            )


if __name__ == "__main__":
    main()
