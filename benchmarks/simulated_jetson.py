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
from typing import NamedTuple

import numpy as np
import shared  # noqa: F401

from nasx import api
from nasx.data.loading import load_dataset
from nasx.search.recommendation import Adviser
from nasx.study.folder import Study
from tests.support import scenes
from tests.support.jetson_world import JetsonSimulation, JetsonWorld, builds

MOST_OVER, NEAR = 0.25, 0.07


class Outcome(NamedTuple):
    """How one search did."""

    share_over: float  # of its builds
    is_near: bool = False  # Its winner is within 7% of the limit.
    beats_near: bool = False  # Its winner is faster than that, and as accurate as one that is.
    had_room: bool = False  # Its winner's next larger input would have been within the limit.
    true_ap: float = 0.0


def searched(world, limit_ms, minutes, study):
    seconds = 60 * minutes or None
    options = api.SearchOptions(
        data="data", study=study, seed=world.seed, max_latency=limit_ms, time=seconds
    )
    results = JetsonSimulation(world).run(options)
    latencies, winner = builds(results), results.recommended
    over = sum(latency_ms > limit_ms for latency_ms in latencies)
    start = f"  seed {world.seed}, {limit_ms:g} ms: {over} of {len(latencies)} builds over"
    if not winner:
        print(f"{start}; no winner", flush=True)
        return Outcome(over / len(latencies))
    candidate = Study(study).trial_folder(winner.trial).candidate()
    larger = candidate.changed({"image_size": winner.long_side + 32})
    larger_ms = world.latency_ms(winner.params, larger.shaped(load_dataset("data").aspect))
    print(
        f"{start}; the winner takes {winner.latency_ms / limit_ms:.0%} of the limit, and "
        f"{larger_ms / limit_ms:.0%} at the next input: {Adviser(results).name(winner)}",
        flush=True,
    )
    trained = [trial for trial in results.trials if trial.complete and results.within_limit(trial)]
    near = [trial for trial in trained if trial.latency_ms >= (1 - NEAR) * limit_ms]
    return Outcome(
        share_over=over / len(latencies),
        is_near=winner in near,
        # The winner is the most accurate within the limit, so it beats any other that is near.
        beats_near=bool(near) and winner not in near,
        had_room=larger_ms <= limit_ms,
        true_ap=world.truths[winner.trial],
    )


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
            over, is_near, beats_near, had_room, true_ap = np.transpose(rows)
            print(
                f"Layers at {layer_cost:.2f} of the cost, {len(rows)} searches: {over.mean():.0%} "
                f"of the builds over the limit, and at most a quarter in {sum(over <= MOST_OVER)}. "
                f"The winner is near the limit in {is_near.sum():.0f}, and beats a model that is "
                f"in {beats_near.sum():.0f} more. It had room for a larger input in "
                f"{had_room.sum():.0f}. True AP {true_ap.mean():.3f}."
            )


if __name__ == "__main__":
    main()
