"""One search against three trainings, on one core and with the same time for each.

Each training is yolox-nano at the largest input that fits: the search's limit, half of it, or a
quarter. Run `plain` and `search`, in any order, and then `compare`.
"""

import argparse
import json
import math
import os
import subprocess
import time
from itertools import permutations
from pathlib import Path
from unittest import mock

from shared import NASX, data_folder, dataset, timed_together

from nasx import api
from nasx.data.loading import load_dataset
from nasx.search.tasks.study_data import StudyData
from nasx.search.tasks.training import Train
from nasx.spec.batch import cpu_batch
from nasx.spec.candidate import Candidate
from nasx.study.trial_folder import TrialFolder
from nasx.training.hardware.compute import one_thread

CASES = ["aquarium-12", "bccd-12", "crops-12"]
PARTS = (1, 2, 4)


def largest_within(limit_ms, data):
    """The time of a network goes by its pixels, so the walk starts near the answer."""

    def at(size):
        return Candidate.preset("yolox-nano").changed({"image_size": size}).shaped(data.aspect)

    def latency_ms(size):
        Path("plain.yaml").write_bytes(at(size).as_file())
        return timed_together(["plain.yaml"], len(data.classes))["plain.yaml"]

    size = 32 * int(8 * (limit_ms / latency_ms(256)) ** 0.5) + 32
    while latency_ms(size) > limit_ms:
        size -= 32
    return at(size)


def plain(path, limit_ms, seconds):
    for part in PARTS:
        train_within(path, limit_ms / part, seconds, Path(f"plain-{part}"))


def train_within(path, limit_ms, seconds, folder):
    """With the recipe and batch of `nasx train`, in a search's task, which can keep to a time."""
    data = load_dataset(path)
    candidate = largest_within(limit_ms, data)
    candidate = candidate.model_copy(update={"recipe": candidate.recipe.for_trunk()})
    pixels = math.prod(candidate.input_wh)
    candidate = candidate.with_batch(cpu_batch(len(data.split("train")), pixels))
    study_data = StudyData(str(path), data.fingerprint, data.contents)
    # Its clock is its own CPU time, so other work on the machine takes nothing from it.
    with one_thread(), mock.patch("time.monotonic", time.process_time):
        first_epoch = candidate.changed({"recipe.epochs": 1})
        *_, done = Train(first_epoch, study_data, 0, "ap", seconds).run()
        # That epoch only sets the schedule's greatest length, so its time is not charged.
        full = candidate.changed({"recipe.epochs": round(1.6 * seconds / done.value.seconds)})
        *_, made, done = Train(full, study_data, 0, "ap", seconds, seconds=seconds).run()
    TrialFolder(folder).write(made.files)
    outcome = done.value
    print(f"{full.image_size}: {outcome.epochs_done} epochs in {outcome.seconds:.0f} s of CPU time")


def search(path, limit_ms, seconds):
    flags = ["--data", path, "--max-latency", limit_ms, "--time", f"{seconds}s", "--json"]
    with open("result.json", "w") as result, open("search.log", "w") as log:
        subprocess.run([*NASX, "search", *map(str, flags)], stdout=result, stderr=log, check=True)
    print(json.loads(Path("result.json").read_text())["answer"])


def compare(path, limit_ms, _):
    for part in PARTS:
        trial = api.pareto("run1", max_latency_ms=limit_ms / part).recommended.trial
        for model, latency_ms in timed_together([f"plain-{part}", f"run1:{trial}"]).items():
            val, test = (api.evaluate(model, path, split=s).scores.ap for s in ("val", "test"))
            print(
                f"{model}: AP {val:.3f}, test {test:.3f}, {latency_ms:.2f} of {limit_ms / part} ms"
            )
    front = [trial for trial in api.pareto("run1").front if not trial.given]
    leads = [
        api.evaluate(f"run1:{other.trial}", image_size=trial.input_size).scores.ap - trial.ap
        for trial, other in permutations(front, 2)
        # Only the same network is sure to be as fast at that input.
        if other.epochs and other.params | {"image_size": 0} == trial.params | {"image_size": 0}
    ]
    print(f"Resizing another point beats one of the front by at most {max(leads, default=0):.3f}")


def main():
    steps = {step.__name__: step for step in (plain, search, compare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="DATASET-MS")
    parser.add_argument("--minutes", type=int, default=20)
    args = parser.parse_args()
    os.environ["NASX_WEIGHTS"] = str(data_folder("parents"))
    root = args.folder.resolve()
    for case in args.cases:
        name, limit_ms = case.split("-")
        (root / case).mkdir(parents=True, exist_ok=True)
        os.chdir(root / case)
        print(case, flush=True)
        steps[args.step](dataset(name), float(limit_ms), 60 * args.minutes)


if __name__ == "__main__":
    main()
