"""Has Ultralytics and YOLOX write the files that nasx must read, with their own outputs.

`.ci/run` calls this in an environment of its own, offline: PYTHON write_peer_files.py FOLDER.
The weights are random, with batch norms that keep every layer alive.
"""

import copy
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel, PoseModel, SegmentationModel, yaml_model_load
from yolox.config import YoloxConfig

NAMES = {0: "green", 1: "red", 2: "blue"}
SIZES = {"own": (128, 128), "other": (96, 160)}  # height and width
EXPORTS = {
    "plain": {"simplify": False, "opset": 13},
    "simplified": {},
    "dynamic": {"dynamic": True},
    "half": {"half": True},
    "nms": {"nms": True},
}
out = Path(sys.argv[1])
out.mkdir(parents=True, exist_ok=True)
torch.manual_seed(0)


def blotches(count, size):
    return nn.functional.interpolate(torch.rand(count, 3, 12, 12), size, mode="bilinear")


IMAGES = {name: blotches(1, size) for name, size in SIZES.items()}
np.savez(out / "images.npz", **IMAGES)


@torch.no_grad()
def enliven(model, run):
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.uniform_(0.3, 0.6)
            module.bias.normal_(0, 0.3)
        elif isinstance(module, nn.Conv2d) and module.bias is not None:
            module.weight.normal_(0, 0.15)
            module.bias.normal_(1 if module.out_channels == 4 else -1, 0.2)
    model.eval()
    for module in model.modules():
        module.training = isinstance(module, nn.BatchNorm2d)
    run(blotches(16, SIZES["own"]))
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            # Undamped, a deep random network explodes on any other image.
            module.running_var.mul_(1.3).add_(1e-3)
    # Checkpoints hold half precision, so the outputs are those of the rounded weights.
    return model.eval().half().float()


def save(model, name, task="detect"):
    model.task = task
    settings = {"imgsz": 128, "task": task}
    checkpoint = {"model": None, "ema": copy.deepcopy(model).half(), "train_args": settings}
    torch.save(checkpoint | {"best_fitness": np.float64(0.5)}, out / f"{name}.pt")


def export(name, kind, **options):
    written = YOLO(out / f"{name}.pt").export(format="onnx", imgsz=128, device="cpu", **options)
    shutil.move(written, out / f"{name}-{kind}.onnx")


def build(config, kind=DetectionModel, change=None):
    model = kind(config, nc=len(NAMES), verbose=False)
    model.names = NAMES
    if change:
        change(model)
    return enliven(model, model)


@torch.no_grad()
def write_ultralytics(name, model, exports):
    save(model, name)
    np.savez(out / f"{name}.npz", **{size: model(image)[0] for size, image in IMAGES.items()})
    for kind in exports:
        export(name, kind, **EXPORTS[kind])


def linear_sppf(model):
    model.model[9].cv1.act = nn.Identity()


def relu(model):
    model.model[3].act = nn.ReLU()


def rewired():
    config = yaml_model_load("yolov8n.yaml")
    config["head"][1][0] = [-1, 5]
    return config


def wider():
    config = yaml_model_load("yolov8n.yaml")
    config["backbone"][5][3][0] = 640
    return config


def scaled(name, depth, width, max_channels):
    config = yaml_model_load(name)
    config["scales"] = {config["scale"]: [depth, width, max_channels]}
    return config


def without_stride_32():
    config = yaml_model_load("yolov8n-p2.yaml")
    inputs, *rest = config["head"][-1]
    config["head"][-4:] = [[inputs[:-1], *rest]]
    return config


@torch.no_grad()
def write_yolox(name):
    config = YoloxConfig.get_named_config(name)
    config.num_classes = len(NAMES)
    model = config.get_model()
    model = enliven(model, lambda images: model(images.flip(1) * 255))
    torch.save({"model": model.state_dict(), "best_ap": np.float64(0.5)}, out / f"{name}.pth")
    outputs = {}
    for size, image in IMAGES.items():
        rows = model(image.flip(1) * 255)
        outputs[size] = torch.cat([rows[..., :4], rows[..., 4:5] * rows[..., 5:]], 2).mT
    np.savez(out / f"{name}.npz", **outputs)
    for kind in ("decoded", "undecoded"):
        model.head.decode_in_inference = kind == "decoded"
        file = out / f"{name}-{kind}.onnx"
        torch.onnx.export(model, (IMAGES["own"],), file, opset_version=11, dynamo=False)


for name in ("yolov8n", "yolo11n", "yolo26n"):
    write_ultralytics(name, build(f"{name}.yaml"), EXPORTS)
export("yolo26n", "end_to_end", end2end=True)
write_ultralytics("yolov5nu", build("yolov5n.yaml"), ["simplified"])
write_ultralytics("yolo11m", build("yolo11m.yaml"), [])
write_ultralytics("linear_sppf", build("yolov8n.yaml", change=linear_sppf), ["simplified"])
write_ultralytics("relu", build("yolov8n.yaml", change=relu), ["simplified"])
write_ultralytics("rewired", build(rewired()), ["simplified"])
write_ultralytics("wider", build(wider()), ["simplified", "nms"])
for name, task, kind in ("seg", "segment", SegmentationModel), ("pose", "pose", PoseModel):
    save(build(f"yolov8n-{name}.yaml", kind), name, task)
    export(name, "simplified")
for name in ("yolox_nano", "yolox_tiny", "yolox_s"):
    write_yolox(name)
for name, config in {
    "yolov8_scaled": scaled("yolov8n.yaml", 0.6, 0.2, 768),
    "yolo11_scaled": scaled("yolo11n.yaml", 1.0, 0.3, 1024),
    "yolo11_nested": scaled("yolo11m.yaml", 0.5, 0.125, 512),
    "yolov8n-p2": "yolov8n-p2.yaml",
    "yolo26n-p2": "yolo26n-p2.yaml",
    "yolov8n-p2-p4": without_stride_32(),
}.items():
    write_ultralytics(name, build(config), ["simplified"])
(out / "done").touch()
