"""Real images through a device: what is sent along with them, and what comes back."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nasx.common.errors import NasxError
from nasx.devices.records import Measurement
from nasx.devices.runtimes.base import SCRIPT, Outcome, Step

Floats = NDArray[np.float32]
FRAME_STEP = "frame"


@dataclass(frozen=True)
class UsualFrame:
    """What a board needs to time the work around the network."""

    frame_wh: tuple[int, int]
    fitted_wh: tuple[int, int]
    input_wh: tuple[int, int]
    output: Floats  # [4 + classes, boxes], for a real image
    confidence: float
    iou: float

    def files(self) -> dict[str, bytes]:
        script = Path(__file__).with_name(SCRIPT).read_bytes()
        return {SCRIPT: script, "output.bin": self.output.astype("<f4").tobytes()}

    def step(self) -> Step:
        settings = {
            "frame": [*self.frame_wh[::-1], 3],
            "fitted_wh": self.fitted_wh,
            "input": [*self.input_wh[::-1], 3],
            "output": self.output.shape,
            "confidence": self.confidence,
            "iou": self.iou,
        }
        argv = ["{python}", SCRIPT, "frame", json.dumps(settings)]
        return Step(FRAME_STEP, "timing the resizing and NMS", argv, collect=["frame.json"])


@dataclass(frozen=True)
class BoardRun:
    """What a device made of some images."""

    outputs: list[Floats]  # flat, for each batch
    measurement: Measurement
    # These two are None if the board's Python lacks numpy, or both OpenCV and Pillow.
    resize_ms: float | None = None
    nms_ms: float | None = None


def frame_times(outcome: Outcome | None) -> dict[str, float]:
    """The last two fields of a `BoardRun`, if the board could time them."""
    return json.loads(outcome["files"]["frame.json"]) if outcome and not outcome["code"] else {}


def read_output(exported: str, name: str) -> Floats:
    """One tensor of --exportOutput's file. That is no JSON once it holds a NaN."""
    for entry in exported.split("{"):
        values = re.search(r'"values"\s*:\s*\[([^]]+)\]', entry)
        if values and re.search(rf'"name"\s*:\s*"{re.escape(name)}"', entry):
            return np.array(list(map(float, values[1].split(","))), np.float32)
    raise NasxError(f"The device ran the model, but did not write its output '{name}'.")
