"""Trains, scores or exports an Ultralytics model. peer.py runs this in the peer's own Python."""

import json
import sys
from pathlib import Path

import torch
from ultralytics import YOLO

task, name, data, out, size, option = sys.argv[1:]
weights = Path(out) / "run" / "weights" / "last.pt"
if task == "train":
    seed, threads = map(int, option.split(","))
    model = YOLO(f"{name}.yaml")
    # It takes one core unless told otherwise from a callback.
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))
    model.train(
        data=data, project=out, name="run", seed=seed, epochs=30, imgsz=int(size),
        batch=8, nbs=8, mosaic=0, scale=0.2, optimizer="AdamW", lr0=0.004, warmup_bias_lr=0,
        cos_lr=True, cache="ram", device="cpu", plots=False,
    )  # fmt: skip
elif task == "export":
    Path(YOLO(weights).export(format="onnx", imgsz=int(size), simplify=False)).rename(option)
else:
    # Its own validation, so that it gets the NMS settings and padding that it is used to.
    YOLO(weights).val(
        data=data, project=out, name=option, split=option, imgsz=int(size), device="cpu",
        plots=False, save_json=True, exist_ok=True,
    )  # fmt: skip
    found = json.loads((Path(out) / option / "predictions.json").read_text())
    for entry in found:
        entry["category_id"] -= 1  # it writes ids from 1
    (Path(out) / f"{option}.json").write_text(json.dumps(found))
