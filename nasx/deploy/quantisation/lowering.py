"""A float graph at the precision that it ships in, with what that costs in AP."""

from dataclasses import dataclass, replace

import onnx

from nasx.common.errors import NasxError
from nasx.common.progress import Progress
from nasx.deploy.onnx.metadata import Metadata, set_entries
from nasx.deploy.quantisation.half import to_half
from nasx.deploy.quantisation.int8 import Quantiser
from nasx.deploy.quantisation.int8_layout import Form
from nasx.deploy.quantisation.qdq import for_timing
from nasx.deploy.quantisation.scoring import Scorer
from nasx.inference.detect import NMS_IOU, NotFinite, as_predicted
from nasx.inference.pipeline import Pipeline
from nasx.metrics.coco import score
from nasx.metrics.thresholds import OperatingPoint


@dataclass(frozen=True)
class Accuracy:
    """AP on the validation split, unless the name says otherwise."""

    float_ap: float
    ap: float  # at the file's precision
    int8_share: float | None = None  # of the MACs
    fine_tuned: bool = False
    float_test_ap: float | None = None
    test_ap: float | None = None
    target_ap: float | None = None  # with the target's own padding, resizing and NMS
    best_f1: OperatingPoint | None = None  # likewise
    antialiased_ap: float | None = None  # as `ap`, but on images resized with antialiasing


def lowered_for_timing(model: onnx.ModelProto, precision: str, form: Form) -> onnx.ModelProto:
    """Nothing is calibrated or scored, which suits only random weights."""
    if precision == "fp32":
        return model
    lowered = to_half(model) if precision == "fp16" else for_timing(model, form)
    set_entries(lowered, precision=precision)
    return lowered


def lowered(
    model: onnx.ModelProto,
    precision: str,
    form: Form,
    scorer: Scorer,
    tolerance: float,
    progress: Progress,
) -> tuple[onnx.ModelProto, Accuracy]:
    """It is refused if it would lose more AP than `tolerance`."""
    progress.status("Scoring in FP32")
    float_ap = scorer.scores(model).ap
    if precision == "fp32":
        return model, Accuracy(float_ap, float_ap)
    if precision == "int8":
        found = Quantiser(model, form, scorer, progress).within(float_ap, tolerance)
        result, accuracy = found.model, Accuracy(float_ap, found.ap, found.share, found.fine_tuned)
    else:
        progress.status("Scoring in FP16")
        result = lowered_for_timing(model, precision, form)
        accuracy = Accuracy(float_ap, _half_ap(result, scorer, float_ap, tolerance))
    test = scorer.dataset.splits.get("test")
    if test is not None and len(test.boxes):
        progress.status("Scoring on the test split")
        before, after = (scorer.scores(each, "test").ap for each in (model, result))
        accuracy = replace(accuracy, float_test_ap=before, test_ap=after)
    return result, accuracy


def with_antialiased_ap(model: onnx.ModelProto, accuracy: Accuracy, scorer: Scorer) -> Accuracy:
    """Add what a pipeline would get by resizing its images with antialiasing."""
    smooth = replace(scorer, pipeline=Pipeline(antialias=True))
    return replace(accuracy, antialiased_ap=smooth.scores(model).ap)


def with_threshold(
    model: onnx.ModelProto, accuracy: Accuracy, scorer: Scorer, pipeline: Pipeline
) -> Accuracy:
    """Choose the threshold for the target's way of running the model, and write it into that."""
    val, scoring_iou = scorer.dataset.split("val"), Metadata.of(model).nms_iou or NMS_IOU
    detections = replace(scorer, pipeline=pipeline).detections(model)
    best = as_predicted(detections, val, scoring_iou).best_f1()
    if best:
        set_entries(model, confidence=best.confidence)
    target_ap = None if pipeline == Pipeline() else score(detections, val).ap
    return replace(accuracy, target_ap=target_ap, best_f1=best)


def _half_ap(model: onnx.ModelProto, scorer: Scorer, float_ap: float, tolerance: float) -> float:
    try:
        ap = scorer.scores(model).ap
    except NotFinite as error:
        raise NasxError("The model overflows in FP16, so ship it in FP32 or INT8.") from error
    if float_ap - ap > tolerance:
        raise NasxError(
            f"In FP16, AP falls from {float_ap:.3f} to {ap:.3f}. Ship it in FP32, or allow more "
            "with --tolerance."
        )
    return ap
