"""The latency model's error: on published timings of Jetsons, and on this machine's CPU.

`jetson` fits the prior to two boards, gives the model some timings of the third, and scores it on
the rest. It also prints the rates for nasx/devices/jetsons.py.

`cpu` times ninety random candidates of `yoga_scaling` in ONNX Runtime, in alternation. The model
and a fit to MACs are each given 30 and scored on the other 60, over 50 such splits. With a file
name, the timings are kept there and used again.
"""

import argparse
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
from shared import data_folder

from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.devices.device import connect
from nasx.devices.graph import Graph
from nasx.devices.jetsons import all_rates
from nasx.devices.records import DeviceOptions
from nasx.devices.runtimes.ort import CPU_PRIOR
from nasx.models.detector import untrained
from nasx.search.costs.operations import Operations
from nasx.spec.space import load_space
from nasx.surrogate.time_model import Posterior, Timing
from nasx.surrogate.work import FIXED
from tests.support import published_timings as published

CLASSES = list("abc")


def fixed_exponent(boards):
    """How these boards' time for fixed work goes with their time for the rest."""
    work = np.mean([timing.work for timing in boards[0]], 0)
    times = np.array([work * all_rates(published.fitted_ms(timings)) for timings in boards])
    return np.polyfit(np.log(times[:, ~FIXED].sum(1)), np.log(times[:, FIXED].sum(1)), 1)[0]


def on_jetsons():
    timings = published.read_timings(data_folder("jetson") / "latencies.csv")
    for board, own in timings.items():
        prior = published.prior_without(board, timings)
        exponent = fixed_exponent([each for name, each in timings.items() if name != board])
        print(board)
        for given in (1, 5):
            error, square = published.errors(prior, own, given)
            strict, _ = published.errors(replace(prior, fixed_exponent=exponent), own, given)
            print(
                f"  given {given}: off by {error:.1%}, or {square**0.5:.2f} deviations; "
                f"{strict:.1%} with the two boards' own exponent, {exponent:.2f}"
            )
        misses = np.abs(np.concatenate([*published.errors_on_new_networks(own).values()]) - 1)
        rates = ", ".join(f"{rate:.3g}" for rate in published.fitted_ms(own))
        print(f"  its own rates: ({rates})")
        print(f"  on a network left out: {misses.mean():.1%}, and at most {misses.max():.0%}")


def measure(seed):
    space, rng, rows = load_space("yoga_scaling"), random.Random(seed), []
    with connect(DeviceOptions()) as device:
        for _ in range(6):
            drawn = [space.candidate(space.draw(rng)).shaped(4 / 3) for _ in range(15)]
            graphs = [Graph.of(to_onnx(untrained(c, 3), CLASSES)) for c in drawn]
            for candidate, timed in zip(drawn, device.compare(graphs), strict=True):
                work = Operations.of(candidate, 3)
                rows.append([timed.latency_ms, work.macs, *work.inference.tolist()])
    return rows


def errors(rows, seed):
    order = np.random.default_rng(seed).permutation(len(rows))
    known, unseen = rows[order[:30]], rows[order[30:]]
    timings = [Timing(row[2:], network, row[0]) for network, row in enumerate(known)]
    # The better of a power law, and a straight line fitted in relative terms.
    power = np.polyfit(np.log(known[:, 1]), np.log(known[:, 0]), 1)
    line = np.polyfit(known[:, 1], known[:, 0], 1, w=1 / known[:, 0])
    guesses = [
        unseen[:, 2:] @ Posterior(CPU_PRIOR, timings).fit.rates,
        np.exp(np.polyval(power, np.log(unseen[:, 1]))),
        np.polyval(line, unseen[:, 1]),
    ]
    return [np.abs(guess / unseen[:, 0] - 1).mean() for guess in guesses]


def on_this_cpu(file):
    rows = json.loads(file.read_text()) if file and file.exists() else measure(0)
    if file:
        file.write_text(json.dumps(rows))
    model, *by_macs = np.mean([errors(np.array(rows), seed) for seed in range(50)], 0)
    print(f"latency model {model:.1%}, fit to MACs {min(by_macs):.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", choices=["jetson", "cpu"], help="Default: both.")
    parser.add_argument("file", nargs="?", type=Path)
    args = parser.parse_args()
    if args.device != "cpu":
        on_jetsons()
    if args.device != "jetson":
        on_this_cpu(args.file)


if __name__ == "__main__":
    main()
