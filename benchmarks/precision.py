"""What FP16 and both forms of INT8 cost and buy, for a model of each family.

A preset is first trained on BCCD at 128 px. Any other argument is MODEL or MODEL=DATASET.
"""

import sys
import tempfile
from pathlib import Path

from shared import dataset

from nasx import api
from nasx.spec.model import PRESETS

FAMILIES = [
    "yolov5-n",
    "yoga-n",
    "yolov8-n",
    "yolo11-n",
    "yolo26-n",
    "yolox-nano",
    "yolo-ret-m0.75",
    "yolov4-tiny",
]
FORMS = [("fp16", "tensorrt"), ("int8", "tensorrt"), ("int8", "onnxruntime")]


def main():
    for argument in sys.argv[1:] or FAMILIES:
        model, _, name = argument.partition("=")
        with tempfile.TemporaryDirectory() as work:
            if model in PRESETS:
                short = {"epochs": 10, "image_size": 128, "out": Path(work, "model")}
                model = api.train(model, dataset("bccd"), **short).folder
            for precision, target in FORMS:
                flags = {
                    "precision": precision,
                    "target": target,
                    "data": dataset(name) if name else None,
                }
                done = api.export(model, Path(work, target), **flags)
                found = done.accuracy
                cells = [f"val {found.float_ap:.3f} {found.ap - found.float_ap:+.4f}"]
                if found.test_ap is not None:
                    cells.append(f"test {found.test_ap - found.float_test_ap:+.4f}")
                if found.int8_share:
                    cells.append(f"{found.int8_share:.0%} of the MACs")
                if found.fine_tuned:
                    cells.append("fine-tuned")
                if done.speed:
                    cells.append(f"{done.speed.speedup:.2f} times the speed")
                print(f"{argument}, {precision} for {target}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
