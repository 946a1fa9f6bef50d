"""Check a GPU on generated data, in about five minutes. It exits with 1 if a check fails.

Every family must train to the CPU's AP, and a small search must end with a front. Speed is set
against plain eager torch, in float32 at batch 8; the aim is three times. Without a GPU, or with
--launches, it only counts the operations of a step that the host launches.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from unittest import mock

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from nasx import api
from nasx.common.gpus import DEVICE_VARIABLE, gpu_batch
from nasx.data.demo import DEMO
from nasx.data.loading import load_dataset
from nasx.models.torch_device import gpu_bytes, training_device
from nasx.spec.candidate import Candidate
from nasx.training.hardware.compute import Compute
from nasx.training.job import TrainingJob
from nasx.training.start import FromScratch

FAMILIES = (
    *("yolov5-n", "yoga-n", "yolov8-n", "yolo11-n", "yolo26-n", "yolox-nano"),
    *("yolo-ret-m0.75", "yolov4-tiny"),
)
STEPS = 300
SEED_NOISE = 0.05  # AP
LARGE_SET = 5000  # images, whose batch the speed is measured at
AIM = 3


def trainer_of(preset, size, steps, batch=None):
    data = load_dataset(DEMO)
    candidate = Candidate.preset(preset).changed({"image_size": size, "recipe": "short"})
    candidate = candidate.with_batch(batch)
    epochs = max(steps // candidate.recipe.steps_per_epoch(len(data.split("train"))), 1)
    return TrainingJob(
        candidate.changed({"recipe.epochs": epochs}), FromScratch(), data, 0
    ).trainer()


def stepper(trainer):
    rng = np.random.default_rng(0)

    def step():
        batch = rng.integers(len(trainer.train), size=trainer.recipe.batch_size)
        pixels = next(trainer.train.images([batch]))
        return trainer.step(batch, pixels, 0, rng)

    return step


def trained_ap(preset, on_cpu=False):
    if on_cpu:
        os.environ[DEVICE_VARIABLE] = "cpu"
        torch.set_num_threads(1)
    trainer = trainer_of(preset, 96, STEPS)
    for _ in range(trainer.epochs):
        trainer.run_epoch()
    return (
        trainer.validate()[0].ap,
        trainer.compute.record()["precision"],
        trainer.passes.acceleration,
    )


def check_accuracy():
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        references = {name: pool.submit(trained_ap, name, on_cpu=True) for name in FAMILIES}
        found = {name: trained_ap(name) for name in FAMILIES}
    passed = True
    for name, (ap, precision, acceleration) in found.items():
        cpu_ap = references[name].result()[0]
        passed &= ap >= cpu_ap - SEED_NOISE
        print(f"{name}: AP {ap:.3f} in {precision}, {acceleration or 'eager'}; CPU {cpu_ap:.3f}")
    return passed


@contextmanager
def gpu_load():
    """The block's list is filled afterwards with nvidia-smi's readings, in percent."""
    query = [
        "--query-gpu=utilization.gpu",
        "--format=csv,noheader,nounits",
        "--id=0",
        "-lms",
        "100",
    ]
    readings = []
    with subprocess.Popen(["nvidia-smi", *query], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield readings
        finally:
            process.terminate()
        readings += [int(word) for word in process.stdout.read().split() if word.isdigit()]


def speed(preset, plain):
    device = training_device()
    as_plain = mock.patch.object(Compute, "choose", lambda *_: Compute(device, False))
    with as_plain if plain else nullcontext():
        batch = None if plain else gpu_batch(LARGE_SET, gpu_bytes(device))
        trainer = trainer_of(preset, 320, STEPS, batch)
    if plain:
        adamw = torch.optim.AdamW(trainer.model.parameters())
        trainer.optimizer.step = lambda _: adamw.step()
    step = stepper(trainer)
    for _ in range(5):
        step().cpu()
    with gpu_load() as load:
        steps, started = 0, time.monotonic()
        while time.monotonic() - started < 3:
            losses, steps = step(), steps + 1
        losses.cpu()
        rate = steps * trainer.recipe.batch_size / (time.monotonic() - started)
    return rate, statistics.median(load or [float("nan")])


def check_speed():
    ratios = []
    for name in ("yolox-nano", "yolo11-n", "yoga-n"):
        (plain, plain_load), (rate, load) = speed(name, True), speed(name, False)
        ratios.append(rate / plain)
        print(
            f"{name}: {rate:.0f} images/s at {load:.0f}% load, against {plain:.0f} at "
            f"{plain_load:.0f}%: {ratios[-1]:.1f} times"
        )
    return min(ratios) >= AIM


def check_search():
    torch.cuda.empty_cache()
    results = api.search(api.SearchOptions(time=75, epochs=3))
    failed = [trial for trial in results.trials if trial.state == "failed"]
    print(f"{len(results.trials)} trials on {results.settings.trains_on}, {len(failed)} failed")
    return bool(results.front) and not failed


class Launches(TorchDispatchMode):
    """Counts the operations that compute something, which views and allocations do not."""

    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += not (operation.is_view or "empty" in operation.__name__)
        return operation(*args, **(kwargs or {}))


def count_launches():
    """A CUDA graph replays the network's forward and backward passes as two launches."""
    on_meta = mock.patch.object(Compute, "choose", lambda *_: Compute(torch.device("meta"), True))
    # The fused AdamW is a few launches, and does not run on the meta device.
    with on_meta, mock.patch.object(torch.optim.AdamW, "step", lambda _: None):
        for name in FAMILIES:
            trainer = trainer_of(name, 64, STEPS)
            step = stepper(trainer)
            with Launches() as whole:
                step()
            trainer.model.zero_grad()
            with Launches() as network:
                logits = trainer.model(torch.empty(8, 3, 64, 64, device="meta"))
                torch.autograd.backward(logits, list(map(torch.empty_like, logits)))
            print(f"{name}: {whole.count} eager, {whole.count - network.count + 2} with the graph")


def main():
    if "--launches" in sys.argv or training_device().type != "cuda":
        count_launches()
        return
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        checks = (check_accuracy, check_speed, check_search)
        failed = [check.__name__ for check in checks if not check()]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
