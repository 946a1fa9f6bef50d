"""`nasx pareto` on studies of 100 and 1,000 made-up trials, with torch barred from importing."""

import os
import random
import subprocess
import sys
import tempfile
import time

import shared  # noqa: F401

from nasx.spec.space import load_space
from tests.support.studies import trial, write_study

PARETO = "import sys; sys.modules['torch'] = None; from nasx.cli.main import main; main()"
space, rng = load_space("yoga_scaling"), random.Random(0)


def made_up(number):
    params = space.draw(rng)
    size = params["width"] * params["image_size"] * rng.uniform(0.8, 1.2)
    counts = {"parameters": int(2e7 * params["width"] ** 2), "macs": int(4e4 * size**2)}
    return trial(
        number, 0.6 * size / (size + 30) + rng.uniform(0, 0.05), size / 5, params=params, **counts
    )


with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    for count in (100, 1000):
        study = write_study(f"s{count}", list(map(made_up, range(count))))
        for file in study.folder.glob("trials/*/spec.yaml"):
            file.write_bytes(space.candidate({}).as_file())
        started = time.perf_counter()
        command = [sys.executable, "-c", PARETO, "pareto", "--study", study.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            (table_s,) = [
                time.perf_counter() - started for x in process.stdout if x.startswith("Recommended")
            ]
        assert process.returncode == 0
        whole_s = time.perf_counter() - started
        print(f"{count} trials: the table in {table_s:.1f} s, all in {whole_s:.1f} s")
