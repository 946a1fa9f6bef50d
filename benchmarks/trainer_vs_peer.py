"""yolov5-n with the default recipe against Ultralytics' YOLO11n: BCCD, 160 px, from scratch.

Whole-process times, in alternation and from cold caches. pycocotools scores both last epochs.
"""

import argparse
import os
import tempfile
from pathlib import Path
from statistics import median

from peer import Peer, as_yolo, timed
from shared import NASX, dataset

from nasx import api


def run_peer(python, data, work, seed):
    peer = Peer(python, "yolo11n", data, work / f"peer{seed}", 160)
    return peer.train(seed, os.cpu_count())[0], peer.ap("val")


def run_nasx(epochs, data, work, seed):
    out = work / f"nasx{seed}"
    flags = ["--data", data, "--image-size", 160, "--epochs", epochs, "--seed", seed, "--out", out]
    seconds, _ = timed(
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
            runs["peer"].append(run_peer(args.peer_python, data, work, seed))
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
