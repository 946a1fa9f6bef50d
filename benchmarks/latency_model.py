"""The latency model against a fit to MACs: `yoga_scaling` in ONNX Runtime on this machine.

Ninety random candidates are timed in alternation. Each model is fitted to 30 and scored on the
other 60, over 50 such splits. With a file name, the timings are kept there and used again.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np

from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.devices.device import connect
from nasx.devices.graph import Graph
from nasx.devices.records import DeviceOptions
from nasx.models.detector import untrained
from nasx.search.costs.operations import Operations
from nasx.search.costs.time_model import INFERENCE_MS, TimeModel
from nasx.spec.space import load_space

CLASSES = list("abc")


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
    rates = TimeModel(INFERENCE_MS)
    for key, row in enumerate(known):
        rates.observe(key, row[2:], row[0])
    # The better of a power law, and a straight line fitted in relative terms.
    power = np.polyfit(np.log(known[:, 1]), np.log(known[:, 0]), 1)
    line = np.polyfit(known[:, 1], known[:, 0], 1, w=1 / known[:, 0])
    guesses = [
        rates.time(unseen[:, 2:]),
        np.exp(np.polyval(power, np.log(unseen[:, 1]))),
        np.polyval(line, unseen[:, 1]),
    ]
    return [np.abs(guess / unseen[:, 0] - 1).mean() for guess in guesses]


def main():
    file = Path(sys.argv[1]) if sys.argv[1:] else None
    rows = json.loads(file.read_text()) if file and file.exists() else measure(0)
    if file:
        file.write_text(json.dumps(rows))
    model, *by_macs = np.mean([errors(np.array(rows), seed) for seed in range(50)], 0)
    print(f"latency model {model:.1%}, fit to MACs {min(by_macs):.1%}")


if __name__ == "__main__":
    main()
