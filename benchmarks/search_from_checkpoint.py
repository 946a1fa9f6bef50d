"""Twice the speed of a real user's YOLOv5n, on crops: a search of 30 minutes against resizing it.

Any further arguments go to `nasx search`, as in --only-descendants.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

from shared import NASX, data_folder, dataset, timed_together

from nasx import api

SMALLER_INPUTS = ("224x224", "192x192")


def search(flags):
    """The search's JSON, its seconds, and those until its first answer."""
    started, first_s = time.monotonic(), None
    command = [*NASX, "search", "--json", *map(str, flags)]
    with (
        open("result.json", "w") as result,
        subprocess.Popen(command, stdout=result, stderr=subprocess.PIPE, text=True) as process,
    ):
        for line in process.stderr:
            print(f"{time.monotonic() - started:5.0f} s {line}", end="", flush=True)
            if "Best so far" in line and first_s is None:
                first_s = time.monotonic() - started
    return json.loads(Path("result.json").read_text()), time.monotonic() - started, first_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    args, flags = parser.parse_known_args()
    checkpoint, data = data_folder("parents") / "crops_yolov5n.pt", dataset("crops")
    os.environ["NASX_WEIGHTS"] = str(data_folder("parents"))
    args.folder.mkdir()
    os.chdir(args.folder)

    goal = ["--from", checkpoint, "--data", data, "--speedup", 2, "--time", "30m"]
    result, seconds, first_s = search([*goal, *flags])
    print(f"{result['answer']}\nIt took {seconds:.0f} s. The first answer came at {first_s:.0f} s.")
    files = [
        api.export(checkpoint, Path("yours.onnx")).path,
        api.export(f"run1:{result['recommended']['trial']}", Path("recommended.onnx")).path,
    ]
    for size in SMALLER_INPUTS:
        files.append(api.export(checkpoint, Path(f"yours-{size}.onnx"), image_size=size).path)
    latencies = timed_together(files)
    for file in files:
        val, test = (api.evaluate(file, data, split=name).scores.ap for name in ("val", "test"))
        speed = latencies[files[0]] / latencies[file]
        print(f"{file}: val AP {val:.3f}, test AP {test:.3f}, {speed:.2f} times the speed")


if __name__ == "__main__":
    main()
