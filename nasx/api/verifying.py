"""Proving that a board gives the detections that this machine does."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from nasx.artifacts.lookup import resolve
from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.data.loading import load_dataset
from nasx.data.seen import without_seen
from nasx.devices.records import DeviceOptions, Measurement, Setup
from nasx.study.folder import Study
from nasx.study.frames import FrameTime, graph_of_file

if TYPE_CHECKING:
    from onnx import ModelProto

USUAL_IMAGES, MOST_IMAGES = 32, 500


@dataclass(frozen=True)
class Verification:
    """How an exported file did on a device. The board's figures are None if it has no boxes."""

    device: Setup
    images: int
    fault: str | None
    host_ap: float
    board_ap: float | None
    agreement: float | None  # the share of the shipped detections that both sides have
    measurement: Measurement
    resize_ms: float | None
    nms_ms: float | None

    @property
    def passed(self) -> bool:
        return self.fault is None

    @property
    def network_ms(self) -> float:
        """For one frame of a batch, with the copies to and from a GPU."""
        return (self.measurement.end_to_end_ms or self.measurement.latency_ms) / self.device.batch

    @property
    def frame_ms(self) -> float | None:
        """Resizing, the network and NMS, one after another."""
        if self.resize_ms is None or self.nms_ms is None:
            return None
        return self.resize_ms + self.network_ms + self.nms_ms


def verify(
    file: str | Path,
    data: str | Path,
    device: DeviceOptions | None = None,
    *,
    images: int = USUAL_IMAGES,
    study: str | None = None,
    progress: Progress = SILENT,
) -> Verification:
    """Run some validation images through `file` on the device, and on this machine.

    If the file is a model of `study`, that study's answer then gives the whole frame's time too.
    """
    if not 1 <= images <= MOST_IMAGES:
        raise NasxError(f"--images must be from 1 to {MOST_IMAGES}, not {images}.")
    inside = Path(file) / "model.onnx"
    found = resolve(inside if inside.is_file() else file)
    if not found.onnx_file:
        raise NasxError(f"{file} is not an ONNX file. Write one with `nasx export`.")

    from nasx.deploy.onnx.metadata import Metadata
    from nasx.deploy.onnx.quantised import is_quantised
    from nasx.deploy.verification.agreement import Agreement, fault_in_detections, fault_in_outputs
    from nasx.deploy.verification.field_test import FieldTest
    from nasx.devices.device import connect
    from nasx.devices.file_options import options_for
    from nasx.metrics.coco import score

    model = found.as_onnx()
    options = options_for([found.onnx_file], device or DeviceOptions())
    if options.precision == "int8" and not is_quantised(model):
        raise NasxError(f"{file} is not in INT8. Export it with --precision int8 first.")
    stored = None if study is None else Study.open(study)
    graph = stored and _graph_in(stored, model, found.name)
    with connect(options) as connected:
        dataset, about = load_dataset(data, progress), Metadata.of(model)
        seen = about.seen_by_model(about.names)
        if dataset.val_is_drawn and seen.may_know(dataset):
            progress.note(
                "The model may have trained on these images. That does no harm to this check, but "
                "its AP here is no guide to new images."
            )
        dataset = without_seen(dataset, seen, found.name)
        test = FieldTest(model, found.name, dataset, images, progress)
        run, outputs = test.on(connected)

    host = test.detections(test.host_outputs)
    host_ap = score(host, test.split).ap
    fault = fault_in_outputs(test.host_outputs, outputs)
    result = Verification(
        connected.setup,
        len(test.split),
        fault,
        host_ap,
        None,
        None,
        run.measurement,
        run.resize_ms,
        run.nms_ms,
    )
    if fault:
        return result
    board = test.detections(outputs)
    board_ap = score(board, test.split).ap
    agreement = Agreement.of(host, board, test.confidence)
    fault = fault_in_detections(agreement, host_ap, board_ap)
    if stored and graph and result.frame_ms and not fault:
        times = {"frame_ms": result.frame_ms, "latency_ms": run.measurement.latency_ms}
        stored.add_frame(FrameTime(graph=graph, device=connected.setup, **times))
    return replace(result, fault=fault, board_ap=board_ap, agreement=agreement.share)


def _graph_in(study: Study, model: "ModelProto", name: str) -> str:
    from nasx.deploy.onnx.counts import count_onnx
    from nasx.deploy.onnx.file import batch_of
    from nasx.devices.graph import Graph

    macs = (count_onnx(model)[1] or 0) / (batch_of(model) or 1)
    graph = graph_of_file(study.stored_trials(), Graph.of(model).input_size, macs)
    if not graph:
        raise NasxError(
            f"No model of the study '{study.name}' has the input size and the MACs of {name}. "
            "Export one of its trials, or leave out --study."
        )
    return graph
