"""Training in bfloat16 against float32, on one core of a CPU that has AVX-512 BF16.

Each model trains on BCCD at 160 px, once in each precision for every seed. yolox-nano starts from
its COCO weights, and the others from scratch.
"""

import os
import sys
import time
from statistics import mean
from unittest import mock

import torch
from shared import data_folder, dataset

from nasx.data.loading import load_dataset
from nasx.spec.candidate import Candidate
from nasx.training.hardware.compute import one_thread
from nasx.training.job import TrainingJob
from nasx.training.start import usual_start

MODELS = ("yolov5-n", "yolo11-n", "yolox-nano")
EPOCHS, SEEDS = 12, 2


def trained(candidate, data, seed, has_bfloat16):
    """The validation AP, and the CPU seconds of the training."""
    with mock.patch("torch.cpu._is_avx512_bf16_supported", lambda: has_bfloat16):
        trainer = TrainingJob(candidate, usual_start(candidate), data, seed).trainer()
    assert (trainer.compute.half is torch.bfloat16) == has_bfloat16
    started = time.process_time()
    for _ in range(EPOCHS):
        trainer.run_epoch()
    seconds = time.process_time() - started
    scores, _ = trainer.validate()
    return scores.ap, seconds


def main():
    if not torch.cpu._is_avx512_bf16_supported():
        sys.exit("This CPU has no AVX-512 BF16.")
    os.environ["NASX_WEIGHTS"] = str(data_folder("parents"))
    data = load_dataset(dataset("bccd"))
    for model in sys.argv[1:] or MODELS:
        candidate = Candidate.preset(model).changed({"image_size": 160, "recipe.epochs": EPOCHS})
        runs = {"float32": [], "bfloat16": []}
        for seed in range(SEEDS):
            for name, results in runs.items():
                with one_thread():
                    run = trained(candidate.shaped(data.aspect), data, seed, name == "bfloat16")
                results.append(run)
        for name, results in runs.items():
            scores, seconds = zip(*results, strict=True)
            listed = ", ".join(f"{score:.3f}" for score in scores)
            print(f"{model} in {name}: AP {listed}, in {mean(seconds):.0f} s", flush=True)


if __name__ == "__main__":
    main()
