"""The papers' own figures, from published.csv. None of them was measured by nasx.

YOGA: Sunkara and Luo, Pattern Recognition 139, 2023. YOLO-ReT: Ganesh, Chen, Yang, Chen and
Winslett, WACV 2022.
"""

import csv
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from nasx.devices.records import Record
from nasx.report.curves import Panel, Series
from nasx.report.plots import COLOURS, GREY, MARKERS
from nasx.spec.candidate import Candidate
from nasx.spec.space import Metric
from nasx.study.results import Results
from nasx.study.settings import StudySettings
from nasx.study.view import COSTS

BOARDS = {"nano": "Jetson Nano", "nx": "Xavier NX", "agx": "AGX Xavier"}
# Classes and scored images: COCO's val2017 and VOC 2007's test set.
_DATASETS = {"COCO": (80, 5000), "VOC": (20, 4952)}


class Published(Record):
    """One row of a paper's table."""

    source: str  # the paper and its table
    model: str
    family: str = ""  # models of one family are joined in a figure
    spec: str = ""  # changes to a preset, for the models that nasx can build
    data: str
    metric: Metric
    score: float  # in percent, as printed
    params_m: float | None = None
    gflops: float | None = None
    size_mb: float | None = None
    fps_nano: float | None = None
    fps_nx: float | None = None
    fps_agx: float | None = None

    @property
    def classes(self) -> int:
        return _DATASETS[self.data][0]

    def candidate(self) -> Candidate:
        changes: dict[str, Any] = yaml.safe_load(f"{{base: {self.spec}}}")
        return Candidate.preset(changes.pop("base")).changed(changes)

    def same_task(self, settings: StudySettings) -> bool:
        own = len(settings.classes), settings.images.get("val")
        return own == _DATASETS[self.data] and settings.metric == self.metric


@cache
def published() -> list[Published]:
    """Every row of published.csv."""
    with Path(__file__).with_name("published.csv").open(encoding="utf-8") as file:
        rows = [{key: cell for key, cell in row.items() if cell} for row in csv.DictReader(file)]
    return list(map(Published.model_validate, rows))


def _panel(
    source: str, cost: Callable[[Published], float | None], x: str, y: str, about: str
) -> Panel:
    families = defaultdict(list)
    for row in published():
        if row.source == source and cost(row):
            families[row.family].append(row)
    series = []
    for i, (family, rows) in enumerate(sorted(families.items(), key=lambda item: not item[0])):
        rows.sort(key=lambda row: cost(row) or 0)
        series.append(
            Series(
                f"{family or 'Others'}, published",
                [(cost(row) or 0, row.score / 100) for row in rows],
                COLOURS[i] if family else GREY,
                MARKERS[i + 1],
                "default" if family else "",
                hollow=True,
                labels=[row.model.removeprefix(family).strip(" -") or row.model for row in rows],
            )
        )
    return Panel(x, y, f"Published in {source}, not measured here. {about}", series)


def yoga_panel(x: str) -> Panel:
    """Against "params" or "flops"."""
    column = "params_m" if x == "params" else "gflops"
    y = "COCO val2017 AP (IoU 0.5:0.95)"
    return _panel("YOGA, Table 3", lambda row: getattr(row, column), COSTS[x].label, y, "")


def yolo_ret_panel(board: str, *, as_latency: bool = False) -> Panel:
    """Against the frame rate on this board, or against latency."""

    def cost(row: Published) -> float:
        fps: float = getattr(row, f"fps_{board}")
        return 1000 / fps if as_latency else fps

    x = COSTS["latency"].label if as_latency else "Frames a second"
    about = f"{BOARDS[board]}, TensorRT FP16; sizes in px"
    return _panel("YOLO-ReT, Table 5", cost, x, "Pascal VOC AP50", about)


def beside_study(results: Results, x: str) -> tuple[Panel, bool] | None:
    """The papers' points against `x`, and whether they may share the study's axes."""
    if x in ("params", "flops"):
        source, panel, same_device = "YOGA, Table 3", yoga_panel(x), True
    elif x == "latency":
        device = results.device
        model = device.board.model
        board = next((key for key, name in BOARDS.items() if name in model), None)
        source, panel = "YOLO-ReT, Table 5", yolo_ret_panel(board or "nano", as_latency=True)
        same_device = bool(board and device.engine_build_s) and device.precision == "fp16"
    else:
        return None
    row = next(row for row in published() if row.source == source)
    return panel, same_device and row.same_task(results.settings)
