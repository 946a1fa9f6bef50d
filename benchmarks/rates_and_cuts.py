"""What the learning rate, the input and a cut do to yolox-nano, on one core with one seed.

AP is on the validation and test images together, which makes it less noisy.
"""

import os
from dataclasses import replace

from shared import data_folder, dataset

from nasx.data.loading import load_dataset
from nasx.spec.candidate import Candidate
from nasx.training.hardware.compute import one_thread
from nasx.training.job import TrainingJob
from nasx.training.start import usual_start

RATES = (0.002, 0.0005)
LAST_STAGE = {"stages.stride_32.width": 0.5}
CUTS = ({}, LAST_STAGE, LAST_STAGE | {"stages.stride_16.width": 0.75})


def trained_ap(name, steps, changes):
    data = load_dataset(dataset(name))
    train = data.split("train")
    data = replace(
        data, splits={"train": train, "val": data.split("val").joined(data.split("test"))}
    )
    candidate = Candidate.preset("yolox-nano").changed(changes).shaped(data.aspect)
    epochs = round(steps / candidate.recipe.steps_per_epoch(len(train)))
    candidate = candidate.changed({"recipe.epochs": epochs})
    with one_thread():
        trainer = TrainingJob(candidate, usual_start(candidate), data, seed=0).trainer()
        for _ in range(epochs):
            trainer.run_epoch()
        scores, _ = trainer.validate()
    return scores.ap


def main():
    os.environ["NASX_WEIGHTS"] = str(data_folder("parents"))
    runs = [
        (name, steps, {"image_size": 224, "recipe.learning_rate": rate})
        for name, steps in (("aquarium", 100), ("aquarium", 1000), ("bccd", 300))
        for rate in RATES
    ]
    larger = {"image_size": 256, "recipe.learning_rate": min(RATES)}
    runs += [("aquarium", 1000, larger | cut) for cut in CUTS]
    for name, steps, changes in runs:
        print(
            f"{name}, {steps} steps, {changes}: {trained_ap(name, steps, changes):.3f}", flush=True
        )


if __name__ == "__main__":
    main()
