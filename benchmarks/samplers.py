"""The samplers on YOLOBench's tables: median share of the hypervolume, over 20 seeds.

Only voc_nano.csv was used to tune the default sampler. Arguments name the samplers to run.
Optuna's GP sampler is ten times slower than the others, and gets five seeds.
"""

import csv
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from shared import data_folder

from nasx.search.sampling.replay import replay_table
from nasx.search.sampling.replay_table import Table

LETTERS = {"n": (0.33, 0.25), "s": (0.33, 0.5), "m": (0.67, 0.75), "l": (1, 1)}
FACTORS = {"33": 0.33, "6": 0.67, "67": 0.67, "1": 1, "25": 0.25, "5": 0.5, "75": 0.75}
LIMITS_MS = (33, 50, 100)
PI = ("pi4_ort_latency", "pi4_tflite_fp32_latency", "pi4_tflite_int8_latency")


def parameters(name):
    family, letter, depth, width, size = re.fullmatch(
        r"(yolo6[sml]|yolo\d)-?(?:([nsml])|d(\d+)w(\d+))_(\d+)", name
    ).groups()
    return [family, *(LETTERS[letter] if letter else (FACTORS[depth], FACTORS[width])), size]


def tables():
    folder = data_folder("yolobench")
    yield "voc_nano", Table.read(folder / "voc_nano.csv")
    scratch, tuned = (
        {row["model_name"]: row for row in csv.DictReader((folder / name).read_text().splitlines())}
        for name in ("VOC_scratch_100epochs.csv", "VOC_finetuned.csv")
    )
    for column in PI:
        with tempfile.TemporaryDirectory() as work:
            lines = ["family,depth,width,image_size,ap,latency_ms"]
            for name, row in tuned.items():
                cells = [
                    *parameters(name),
                    row["mAP_0.5:0.95"],
                    1000 * float(scratch[name][column]),
                ]
                lines.append(",".join(map(str, cells)))
            (file := Path(work) / "table.csv").write_text("\n".join(lines))
            yield column, Table.read(file)


def main():
    for sampler in sys.argv[1:] or ("nasx", "random", "tpe", "nsga2", "gp"):
        seeds = range(5 if sampler == "gp" else 20)
        for name, table in tables():
            runs = [replay_table(table, sampler, 50, seed) for seed in seeds]
            early, late = np.median([run.hypervolume for run in runs], 0)[[24, 49]]
            repeats = sum(50 - len(set(run.rows)) for run in runs)
            print(
                f"{sampler}, {name}: {early:.4f} at 25, {late:.4f} at 50; {repeats} repeats",
                flush=True,
            )
        table = Table.read(data_folder("yolobench") / "voc_nano.csv")
        for limit_ms in LIMITS_MS:
            runs = [replay_table(table, sampler, 25, seed, limit_ms) for seed in seeds]
            early, late = np.median([run.shortfall for run in runs], 0)[[14, 24]]
            print(f"{sampler}, within {limit_ms} ms: {early:.4f} short at 15, {late:.4f} at 25")


if __name__ == "__main__":
    main()
