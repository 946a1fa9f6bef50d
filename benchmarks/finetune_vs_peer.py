"""Fine-tuning on aquarium at 416 px: Ultralytics' YOLOv5nu for 30 epochs, against nasx.

The peer starts from layers 0 to 23 of the COCO-trained yolov5n.pt, once with its default settings
and once with those for short runs. Times are of the whole process, on all cores. Each run keeps its
result in the folder given, and is not repeated.
"""

import argparse
import json
import os
from pathlib import Path

import torch
from peer import Peer, as_yolo, timed
from shared import NASX, data_folder, dataset

from nasx import api
from nasx.artifacts.importing.pickles import load_checkpoint

SIZE = 416


def tensors_of(module, prefix=""):
    own = module._parameters | module._buffers
    found = {prefix + name: tensor for name, tensor in own.items() if tensor is not None}
    for name, child in module._modules.items():
        found |= tensors_of(child, f"{prefix}{name}.")
    return found


def run_peer(python, settings, data, work):
    tensors = tensors_of(load_checkpoint(data_folder("parents") / "yolov5n.pt")["model"])
    trunk = {name: value for name, value in tensors.items() if not name.startswith("model.24.")}
    torch.save(trunk, work / "trunk.pt")
    peer = Peer(python, "yolov5n", data, work / f"peer-{settings}", SIZE)
    seconds, _ = peer.train(0, os.cpu_count(), settings, work / "trunk.pt")
    return {"seconds": seconds} | {split: peer.ap(split, "best") for split in ("val", "test")}


def run_nasx(model, epochs, data, work):
    out = work / f"nasx-{Path(model).stem}-{epochs}"
    flags = ["--data", data, "--image-size", SIZE, "--out", out]
    if epochs != "default":
        flags += ["--epochs", epochs]
    surroundings = {"NASX_CACHE": f"{out}-cache", "NASX_WEIGHTS": str(data_folder("parents"))}
    seconds, _ = timed([*NASX, "train", model, *flags], work, **surroundings)
    scores = {split: api.evaluate(out, split=split).scores for split in ("val", "test")}
    return {"seconds": seconds} | {split: each.ap for split, each in scores.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_python", help="the Python of an environment that has ultralytics")
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", nargs="*", help="nasx's, each as MODEL:EPOCHS or MODEL:default")
    args = parser.parse_args()
    work = args.folder.resolve()
    data = work / "aquarium" / "data.yaml"
    if not data.exists():
        as_yolo(dataset("aquarium"), data.parent)
    record = work / "results.json"
    results = json.loads(record.read_text()) if record.exists() else {}
    for run in ["peer:default", "peer:short", *args.runs]:
        model, _, setting = run.rpartition(":")
        if run not in results:
            if model == "peer":
                results[run] = run_peer(args.peer_python, setting, data, work)
            else:
                results[run] = run_nasx(model, setting, data, work)
            record.write_text(json.dumps(results))
        print(
            "{}: {seconds:.0f} s, val AP {val:.3f}, test AP {test:.3f}".format(run, **results[run])
        )


if __name__ == "__main__":
    main()
