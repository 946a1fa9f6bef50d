"""What a pipeline's padding and resizing cost a fine-tuned yolox-nano.

python benchmarks/pipelines.py [--image-size 416] [--seeds 0 1 2] [--sets aquarium raccoon]

The default training is set against one on grey-padded, antialiased images alone. Each is scored
with both paddings and both kernels, on validation and test together.
"""

import argparse
import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from shared import dataset

from nasx import api
from nasx.artifacts.lookup import resolve
from nasx.common.progress import SILENT
from nasx.data.loading import load_dataset
from nasx.inference.pipeline import Pipeline
from nasx.metrics.coco import score

TRAININGS = {"default": "{}", "grey and antialiased": "{black_padding: 0, antialias: 1}"}
PIPELINES = {
    "grey, plain": Pipeline(),
    "black, plain": Pipeline(pad=0),
    "grey, antialiased": Pipeline(antialias=True),
}


def scores(name, augment, image_size, seed):
    with tempfile.TemporaryDirectory() as scratch:
        spec, folder = Path(scratch, "spec.yaml"), Path(scratch, "model")
        changes = "" if augment == "{}" else f"recipe: {{augment: {augment}}}"
        spec.write_text(f"base: yolox-nano\n{changes}")
        api.train(spec, dataset(name), image_size=image_size, seed=seed, out=folder)
        predictor = resolve(folder).predictor()
    data = load_dataset(dataset(name))
    images = data.split("val")
    if "test" in data.splits:
        images = images.joined(data.split("test"))
    return [
        score(
            replace(predictor, pipeline=pipeline).detect_split(data, images, SILENT),
            images,
        ).ap
        for pipeline in PIPELINES.values()
    ]


def show(label, aps):
    cells = "; ".join(f"{name} {ap:.4f}" for name, ap in zip(PIPELINES, aps, strict=True))
    print(f"{label}: {cells}", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--sets", nargs="+", default=["aquarium", "raccoon"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--image-size", type=int)
    given = parser.parse_args()
    for name in given.sets:
        found = {training: [] for training in TRAININGS}
        for seed, (training, augment) in itertools.product(given.seeds, TRAININGS.items()):
            found[training].append(scores(name, augment, given.image_size, seed))
            show(f"{name}, {training}, seed {seed}", found[training][-1])
        for training, rows in found.items():
            show(f"{name}, {training}, mean", np.mean(rows, 0))


if __name__ == "__main__":
    main()
