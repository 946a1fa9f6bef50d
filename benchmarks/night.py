"""A night on a GPU, simulated: nasx's scheduler against Optuna's TPE with Hyperband.

The detectors are YOLOBench's 924, with their AP after a full training and their latency on a Jetson
Nano. Each network learns along one of the curves in curves.json. Arguments are the budgets, in
full trainings, and then --seeds. docs/benchmarks.md gives the whole method.
"""

import argparse
import csv
import json
import os
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import optuna
from shared import data_folder

from nasx import api
from tests.support import scenes
from tests.support.simulation import EXPORT_S, START_S, Simulation, World, drawn

FULL_STEPS, FULL_S = 10_000, 600  # of a full training; its time is that of a model at the limit
LIMITS_MS = (33, 50, 100)
# nasx does not build these families, so each takes the place of one of its necks.
NECKS = ("csp", "yolov8", "yolo11", "fpn", "panet", "bifpn", "tiny")
ROWS = list(csv.DictReader((data_folder("yolobench") / "voc_nano.csv").read_text().splitlines()))
FAMILIES = dict(zip(sorted({row["family"] for row in ROWS}), NECKS, strict=True))
AXES = ("neck.kind", "depth", "width", "image_size")
TABLE = {
    (FAMILIES[row["family"]], float(row["depth"]), float(row["width"]), int(row["image_size"])): (
        float(row["ap"]),
        float(row["latency_ms"]),
    )
    for row in ROWS
}
CHOICES = {axis: sorted({point[place] for point in TABLE}) for place, axis in enumerate(AXES)}
RECORDED = json.loads(Path(__file__).with_name("curves.json").read_text())
CURVES = [curve for row in RECORDED for curve in row["curves"]]


@dataclass
class Night(World):
    """YOLOBench, for a search with this latency limit."""

    limit_ms: float = 50

    def latency_ms(self, params, candidate=None):
        return TABLE[point_of(params)][1] if params else self.limit_ms

    def step_s(self, params, candidate=None):
        """Half of a GPU's step is the host's, whatever the model."""
        return FULL_S / FULL_STEPS * (1 + self.latency_ms(params) / self.limit_ms) / 2

    def score(self, params, candidate, steps):
        """A recorded curve, spread over the last two decades of a full training's steps."""
        point = point_of(params)
        curve = random.Random(repr((self.seed, point[:3]))).choice(CURVES)
        epochs, aps = zip((0, 0), *(row[:2] for row in curve), strict=True)
        epoch = epochs[-1] * (1 + np.log10(max(steps, 1) / FULL_STEPS) / 2)
        return TABLE[point][0] * min(np.interp(epoch, epochs, aps) / aps[-1], 1)

    @property
    def best(self):
        return max(ap for ap, latency_ms in TABLE.values() if latency_ms <= self.limit_ms)


def point_of(params):
    return tuple(params.get(axis, CHOICES[axis][0]) for axis in AXES)


def with_nasx(world, seconds, study):
    """The true score of its recommendation, and that of the best model that it had."""
    options = api.SearchOptions(
        space="space.yaml",
        data="data",
        study=study,
        seed=world.seed,
        max_latency=world.limit_ms,
        time=seconds,
    )
    results = Simulation(world).run(options)
    within = [trial for trial in results.trials if trial.complete and results.within_limit(trial)]
    best_had = max(world.truths[trial.trial] for trial in within)
    return world.truths[results.recommended.trial], best_had, len(results.searched)


def with_optuna(world, seconds):
    """It may ship the weights of any rung, as if they were finished, and pays for no finish."""
    rungs = [FULL_STEPS // 3**power for power in (3, 2, 1, 0)]
    pruner = optuna.pruners.HyperbandPruner(rungs[0], FULL_STEPS, 3)
    sampler = optuna.samplers.TPESampler(seed=world.seed, multivariate=True)
    study = optuna.create_study(
        study_name="night", direction="maximize", sampler=sampler, pruner=pruner
    )
    timed, found, clock = set(), [(0.0, 0.0)], 0.0
    while clock < seconds:
        trial = study.ask()
        params = {"neck.kind": trial.suggest_categorical("neck.kind", NECKS)}
        for axis in AXES[1:]:
            params[axis] = CHOICES[axis][trial.suggest_int(axis, 0, len(CHOICES[axis]) - 1)]
        clock += (point_of(params) not in timed) * (EXPORT_S + world.timing_s) + START_S
        timed.add(point_of(params))
        if world.latency_ms(params) > world.limit_ms:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            continue
        for before, steps in zip([0, *rungs], rungs, strict=False):
            clock += (steps - before) * world.step_s(params)
            truth = world.score(params, None, steps) + 0.004 * drawn(world.seed, trial.number)
            score = world.noisy(truth, (trial.number, steps))
            found += [(score, truth)] * (clock <= seconds)
            trial.report(score, steps)
            if steps < FULL_STEPS and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, score)
    return max(found)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("budgets", nargs="*", type=float, default=[1, 10, 100])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(10, 16))
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        scenes.write_yolo(Path("data"), scenes.splits(train=400, val=40))
        Path("space.yaml").write_text(json.dumps({"base": "yolov5-n", "vary": CHOICES}))
        for budget in args.budgets:
            rows = []
            for seed in args.seeds:
                world = Night(seed, limit_ms=LIMITS_MS[seed % len(LIMITS_MS)])
                own, best_had, tried = with_nasx(world, budget * FULL_S, f"{budget:g}-{seed}")
                theirs = with_optuna(world, 2 * budget * FULL_S)
                rows.append([world.best - own, world.best - theirs, best_had - own, tried])
                print(f"  seed {seed}: {np.round(rows[-1], 3).tolist()}", flush=True)
            own, theirs, luck, tried = np.mean(rows, 0)
            print(
                f"{budget:g} full trainings: nasx ends {own:.3f} short, of which luck costs "
                f"{luck:.3f}, after {tried:.0f} candidates; Optuna {theirs:.3f} in twice the time"
            )


if __name__ == "__main__":
    main()
