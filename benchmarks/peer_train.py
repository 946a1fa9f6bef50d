"""Trains the peer, Ultralytics' YOLO11n. trainer_vs_peer.py runs this in the peer's own Python."""

import json
import os
import sys
from pathlib import Path

import torch
from ultralytics import YOLO

task, data, out, seed, epochs = sys.argv[1:]
weights = Path(out) / "run" / "weights" / "last.pt"
if task == "train":
    model = YOLO("yolo11n.yaml")
    # It takes one core unless told otherwise from a callback.
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(os.cpu_count()))
    model.train(
        data=data, project=out, name="run", seed=int(seed), epochs=int(epochs), imgsz=160,
        batch=8, nbs=8, mosaic=0, scale=0.2, optimizer="AdamW", lr0=0.004, warmup_bias_lr=0,
        cos_lr=True, cache="ram", device="cpu", plots=False,
    )  # fmt: skip
else:
    # Its own validation, so that it gets the NMS settings and padding that it is used to.
    YOLO(weights).val(
        data=data, project=out, name="val", imgsz=160, device="cpu", plots=False, save_json=True
    )
    found = json.loads((Path(out) / "val" / "predictions.json").read_text())
    for entry in found:
        entry["category_id"] -= 1  # it writes ids from 1
    (Path(out) / "detections.json").write_text(json.dumps(found))
