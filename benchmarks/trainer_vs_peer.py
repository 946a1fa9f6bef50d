"""yolov5-n with the default recipe against Ultralytics' YOLO11n: BCCD, 160 px, from scratch.

Whole-process times, in alternation and from cold caches. pycocotools scores both last epochs.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import matplotlib
from shared import NASX, dataset

from nasx import api
from nasx.data.loading import load_dataset


def as_yolo(source, root):
    data = load_dataset(source)
    for name in ("train", "val"):
        split = data.split(name)
        for kind in ("images", "labels"):
            (root / name / kind).mkdir(parents=True)
        for i, path in enumerate(split.paths):
            shutil.copyfile(path, root / name / "images" / Path(path).name)
            rows = []
            for box in split.boxes_of(i):
                low, high = box["xyxy"].reshape(2, 2) / split.sizes_wh[i]
                rows.append(" ".join(map(str, [box["label"], *(low + high) / 2, *high - low])))
            (root / name / "labels" / f"{Path(path).stem}.txt").write_text("\n".join(rows))
    config = {
        "path": str(root),
        "train": "train/images",
        "val": "val/images",
        "names": data.classes,
    }
    (root / "data.yaml").write_text(json.dumps(config))
    return root / "data.yaml"


def timed(command, cwd, **env):
    started = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | env, capture_output=True
    )
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    return time.perf_counter() - started


def run_peer(python, data, work, seed):
    settings = work / "settings" / "Ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    shutil.copy(
        Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", settings / "Arial.ttf"
    )
    env = {
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(settings.parent),
    }
    script, out = Path(__file__).with_name("peer_train.py").resolve(), work / f"peer{seed}"
    seconds = timed([python, script, "train", data, out, seed, 30], work, **env)
    timed([python, script, "detect", data, out, seed, 30], work, **env)
    return seconds, api.evaluate(data=data, detections=out / "detections.json").scores.ap


def run_nasx(epochs, data, work, seed):
    out = work / f"nasx{seed}"
    flags = ["--data", data, "--image-size", 160, "--epochs", epochs, "--seed", seed, "--out", out]
    seconds = timed(
        [*NASX, "train", "yolov5-n", *flags], work, NASX_CACHE=str(work / f"cache{seed}")
    )
    ap = api.evaluate(out / "last.safetensors", data).scores.ap
    exported = api.evaluate(api.export(out / "last.safetensors", out / "last.onnx").path, data)
    print(f"  the ONNX file's AP differs from torch's by {abs(exported.scores.ap - ap):.1e}")
    return seconds, ap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_python", help="the Python of an environment that has ultralytics")
    parser.add_argument("--epochs", type=int, default=12, help="for nasx; the peer gets 30")
    args = parser.parse_args()
    runs = {"nasx": [], "peer": []}
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        data = as_yolo(dataset("bccd"), work / "bccd")
        for seed in range(3):
            runs["nasx"].append(run_nasx(args.epochs, data, work, seed))
            runs["peer"].append(run_peer(os.path.abspath(args.peer_python), data, work, seed))
            for name, results in runs.items():
                print(
                    f"seed {seed} {name}: {results[-1][0]:.1f} s, AP {results[-1][1]:.3f}",
                    flush=True,
                )
    ours, theirs = ([median(column) for column in zip(*r, strict=True)] for r in runs.values())
    print(
        f"medians: nasx {ours[0]:.1f} s, AP {ours[1]:.3f}; "
        f"peer {theirs[0]:.1f} s, AP {theirs[1]:.3f}"
    )
    print(f"nasx takes {ours[0] / theirs[0]:.3f} of the peer's time")


if __name__ == "__main__":
    main()
