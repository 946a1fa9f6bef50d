"""Trains or scores an Ultralytics model. peer.py runs this in the peer's own Python."""

import json
import sys
from pathlib import Path

import torch
from ultralytics import YOLO

SETTINGS = {
    "default": {},
    "short": {
        "batch": 8, "nbs": 8, "mosaic": 0, "scale": 0.2, "optimizer": "AdamW", "lr0": 0.004,
        "warmup_bias_lr": 0, "cos_lr": True,
    },
}  # fmt: skip

task, name, data, out, size, option = sys.argv[1:]
weights = Path(out) / "run" / "weights"
if task == "train":
    seed, threads, settings, start = option.split(",")
    model = YOLO(f"{name}.yaml")
    if start:
        # It trains from the weights of a checkpoint only, so the start is made into one.
        tensors = torch.load(start)
        assert not model.model.load_state_dict(tensors, strict=False).unexpected_keys
        torch.save({"model": model.model, "train_args": {}}, Path(out) / "start.pt")
        model = YOLO(Path(out) / "start.pt")
    # It takes one core unless told otherwise from a callback.
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(int(threads)))
    model.train(
        data=data, project=out, name="run", seed=int(seed), epochs=30, imgsz=int(size),
        cache="ram", device="cpu", plots=False, **SETTINGS[settings],
    )  # fmt: skip
else:
    # Its own validation, so that it gets the NMS settings and padding that it is used to.
    split, which = option.split(",")
    YOLO(weights / f"{which}.pt").val(
        data=data, project=out, name=split, split=split, imgsz=int(size), device="cpu",
        plots=False, save_json=True, exist_ok=True,
    )  # fmt: skip
    found = json.loads((Path(out) / split / "predictions.json").read_text())
    for entry in found:
        entry["category_id"] -= 1  # It writes ids from 1.
    (Path(out) / f"{split}.json").write_text(json.dumps(found))
