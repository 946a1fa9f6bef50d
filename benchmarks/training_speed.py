"""Images a second of a training step, against plain float32 eager torch: BCCD, batch 8.

Each side has a process of its own, since nasx also tunes the allocator. They take turns.
"""

import multiprocessing
import sys
import time
from statistics import median

import numpy as np
import torch
from shared import dataset

from nasx.data.loading import load_dataset
from nasx.data.store import DecodedFile, ImageStore
from nasx.inference.frames import as_input
from nasx.models.blocks.cpu_conv import Conv2d
from nasx.spec.candidate import Candidate
from nasx.training.augmentation.batch import augment
from nasx.training.hardware import compute
from nasx.training.losses.choice import loss_for
from nasx.training.objects import Objects
from nasx.training.trainer import Trainer

ROUNDS, STEPS = 9, 5
MODELS = ["yoga-n@160", "yolov5-n@160", "yolox-nano@416"]


def serve(name, plain, pipe):
    preset, _, size = name.partition("@")
    if plain:
        Conv2d.forward = torch.nn.Conv2d.forward
        compute.Compute.prepare = lambda _: None
        compute.Compute.choose = lambda *_: compute.Compute(compute.training_device(), False)
    data = load_dataset(dataset("bccd"))
    candidate = Candidate.preset(preset).changed({"image_size": size, "recipe.epochs": 1})
    store = ImageStore(DecodedFile.up_to(data.split("train")))
    trainer = Trainer(candidate.shaped(data.aspect), store, store, seed=0)
    model, rng, device = trainer.model, np.random.default_rng(0), trainer.compute.device
    if plain:
        adamw = torch.optim.AdamW(model.parameters())
        trainer.optimizer.step = lambda _: adamw.step()

    def batch():
        images = rng.integers(len(trainer.train), size=8)
        return images, next(trainer.train.images([images]))

    fixed = as_input(batch()[1]).to(device, memory_format=trainer.compute.layout)

    def passes(images, loss):
        with trainer.compute.autocast():
            logits = model(images.contiguous(memory_format=trainer.compute.layout))
        model.zero_grad()
        loss(logits).backward()

    def fed():
        chosen, pixels = batch()
        objects = Objects(*trainer.train.objects(chosen))
        images, objects = augment(pixels, objects, trainer.recipe.augment, rng, device)
        loss = loss_for(trainer.recipe, model.head)
        passes(images, lambda x: loss(x, objects, model.head, trainer.recipe).sum())

    jobs = {
        "step": lambda: trainer.step(*batch(), 0, rng),
        "bare": lambda: passes(
            fixed, lambda logits: sum(x.float().square().mean() for x in logits)
        ),
        "fed": fed,
    }
    while job := pipe.recv():
        started = time.perf_counter()
        for _ in range(STEPS):
            jobs[job]()
        next(model.parameters()).grad.cpu()
        pipe.send((time.perf_counter() - started) / STEPS)


def main():
    context = multiprocessing.get_context("spawn")
    for preset in sys.argv[1:] or MODELS:
        pipes = {}
        for plain in (True, False):
            pipes[plain], theirs = context.Pipe()
            context.Process(target=serve, args=(preset, plain, theirs), daemon=True).start()
        rounds = []
        for _ in range(ROUNDS + 1):
            rounds.append([])
            for plain, job in (True, "step"), (False, "step"), (False, "bare"), (False, "fed"):
                time.sleep(0.1)  # the other side's threads spin for a moment
                pipes[plain].send(job)
                rounds[-1].append(pipes[plain].recv())
        for pipe in pipes.values():
            pipe.send(None)
        plain, tuned, bare, fed = np.array(rounds[1:]).T
        print(
            f"{preset}: {8 / median(tuned):.0f} images/s against {8 / median(plain):.0f} plain, "
            f"{median(plain / tuned):.2f} times; data, augmentation and loss add "
            f"{median(fed / bare) - 1:.0%} to the bare passes"
        )


if __name__ == "__main__":
    main()
