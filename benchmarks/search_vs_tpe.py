"""The default search against TPE without early stopping: BCCD, equal time, three seeds.

The two take turns. At the end every front is timed again in one alternation. Hypervolume is on AP
and log latency, from AP 0 and twice the slowest front model of all six searches. The studies go
to the present folder, and one that is there already is not run again.
"""

import math
import subprocess
import sys

from shared import NASX, dataset, timed_together

from nasx import api
from nasx.metrics.pareto import hypervolume
from nasx.study.folder import Study

FLAGS = {"default": [], "tpe": ["--sampler", "tpe", "--no-stopping"]}
BUDGET = sys.argv[1:] or ["--time", "4m", "--epochs", "6"]

fronts = {}
for seed in range(3):
    for name, flags in FLAGS.items():
        study = f"{name}{seed}"
        if not Study(study).exists:
            given = ["--data", dataset("bccd"), "--study", study, "--seed", str(seed)]
            given += ["--space", "yoga_scaling", "--finalists", "0"]
            subprocess.run([*NASX, "search", *given, *BUDGET, *flags], check=True)
        fronts[study] = {f"{study}:{trial.trial}": trial.ap for trial in api.pareto(study).front}
latencies = timed_together([model for front in fronts.values() for model in front])
reference = math.log(2 * max(latencies.values())), 0
for study, front in fronts.items():
    area = hypervolume([(math.log(latencies[m]), ap) for m, ap in front.items()], reference)
    print(f"{study}: hypervolume {area:.3f}; {api.pareto(study).tally}")
