"""Records learning curves for night.py: 30 random architectures on BCCD, two seeds.

They come from `yoga_scaling`, capped so that all of them train within an hour on one core. Times
are processor seconds on one thread. A run that is cut short carries on where it was.
"""

import json
import random
import time
from pathlib import Path

import torch
from shared import dataset

from nasx.data.loading import load_dataset
from nasx.data.store import DecodedFile, ImageStore
from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.devices.device import connect
from nasx.devices.graph import Graph
from nasx.devices.records import DeviceOptions
from nasx.models.detector import untrained
from nasx.spec.space import load_space
from nasx.training.trainer import Trainer

FILE = Path(__file__).with_name("curves.json")
CAPS = {"width": 0.25, "depth": 0.33, "image_size": 192}
EPOCHS, SCORED = 12, (2, 3, 4, 6, 8, 12)


def curve(candidate, stores, seed):
    started, points = time.process_time(), []
    trainer, scoring_s = Trainer(candidate, *stores, seed), 0.0
    for epoch in range(1, EPOCHS + 1):
        trainer.run_epoch()
        if epoch in SCORED:
            before = time.process_time()
            ap = trainer.validate()[0].ap
            took = time.process_time() - before
            figures = epoch, ap, before - started - scoring_s, took
            points.append([round(figure, 4) for figure in figures])
            scoring_s += took
    return points


def main():
    torch.set_num_threads(1)
    data, space = load_dataset(dataset("bccd")), load_space("yoga_scaling").capped(CAPS)
    stores = [ImageStore(DecodedFile.up_to(data.split(name))) for name in ("train", "val")]
    rng = random.Random(0)
    rows = [{"params": space.draw(rng), "curves": []} for _ in range(30)]
    rows = json.loads(FILE.read_text()) if FILE.exists() else rows
    candidates = [
        space.candidate(row["params"] | {"recipe.epochs": EPOCHS}).shaped(data.aspect)
        for row in rows
    ]

    def save():
        FILE.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")

    for seed in (0, 1):
        for row, candidate in zip(rows, candidates, strict=True):
            if len(row["curves"]) == seed:
                row["curves"].append(curve(candidate, stores, seed))
                save()
    graphs = [Graph.of(to_onnx(untrained(c, 3), data.classes)) for c in candidates]
    with connect(DeviceOptions()) as device:
        for row, timed in zip(rows, device.compare(graphs), strict=True):
            row["latency_ms"] = round(timed.latency_ms, 3)
    save()


if __name__ == "__main__":
    main()
