"""What an ONNX file's metadata says about running it."""

import ast
import json
import re
from dataclasses import dataclass, replace
from typing import Any, Self

import onnx
from pydantic import BaseModel, PositiveInt, ValidationError

from nasx.data.class_names import listed_names
from nasx.data.letterbox import PAD
from nasx.data.pixel_range import FULL_RANGE, PixelRange
from nasx.data.seen import SeenImages
from nasx.spec.coco import COCO_CLASSES
from nasx.spec.model import STRIDES
from nasx.spec.provenance import (
    Provenance,
    has_foreign_file,
    provenance_as_json,
    provenance_from_json,
)

_PREPROCESSING = {"colour": "RGB", "range": [0, 1], "layout": "NCHW", "pad": PAD}
_DATASET = re.compile(r"trained on (?:.*[/\\])?(.+)\.ya?ml")  # in Ultralytics' description
_RESIZE = "letterbox, centred, bilinear without antialiasing"


class Network(BaseModel):
    """What nasx needs besides the convolutions to read its own file back."""

    settings: dict[str, Any]  # of its spec, by dotted path
    classes: PositiveInt  # A target may pad the output with more.
    fusion_weights: dict[str, list[float]]  # of RFCR and BiFPN, which an export folds away


@dataclass(frozen=True)
class Metadata:
    """A field is None where the file does not say."""

    names: list[str] | None = None
    input_wh: tuple[int, int] | None = None
    pixel_range: PixelRange | None = None  # of 16-bit images
    nms_iou: float | None = None  # at which it is scored
    confidence: float | None = None  # the threshold that it ships with
    precision: str | None = None  # fp16 or int8, if nasx lowered it
    seen: SeenImages | None = None
    by_nasx: bool = True
    provenance: Provenance = None
    task: str = "detect"
    licence: str | None = None  # as another tool stamped it
    trained_on_name: str | None = None  # of the dataset, as another tool recorded it
    network: Network | None = None

    @classmethod
    def of(cls, model: onnx.ModelProto) -> Self:
        entries = {entry.key: entry.value for entry in model.metadata_props}
        sides = _literal(entries.get("imgsz", ""))
        has_sides = isinstance(sides, list) and len(sides) == 2
        preprocessing = _own_preprocessing(entries.get("preprocessing", ""))
        # A file of nasx's without this key took the top eight bits of a 16-bit image.
        pixel_range = preprocessing and preprocessing.get("range_16_bit", FULL_RANGE)
        own = entries if preprocessing else {}
        provenance = provenance_from_json(json.loads(own.get("weights_from", "null")))
        dataset = _DATASET.search(entries.get("description", ""))
        return cls(
            names=listed_names(_literal(entries.get("names", ""))),
            input_wh=(sides[1], sides[0]) if has_sides else None,
            pixel_range=PixelRange(*pixel_range) if pixel_range else None,
            nms_iou=float(own["nms_iou"]) if "nms_iou" in own else None,
            confidence=float(own["confidence"]) if "confidence" in own else None,
            precision=own.get("precision"),
            seen=_seen(own, provenance) if "trained_on" in own else None,
            by_nasx=preprocessing is not None,
            provenance=provenance,
            task=entries.get("task", "detect"),
            licence=entries.get("license"),
            trained_on_name=dataset[1] if dataset else None,
            network=_network(own.get("network", "")),
        )

    def seen_by_model(self, classes: list[str] | None) -> SeenImages:
        """The images that the model trained on. Plain COCO weights have seen none of a user's."""
        if self.seen is not None:
            return self.seen
        is_coco = classes == COCO_CLASSES and (self.trained_on_name or "coco").startswith("coco")
        return SeenImages.none(is_partial=not is_coco)

    def entries(self) -> dict[str, str]:
        """As nasx writes them."""
        assert self.names and self.input_wh
        width, height = self.input_wh
        # The first five keys, and their spelling, are what code written for YOLOv8 files looks for.
        entries = {
            "names": repr(dict(enumerate(self.names))),
            "imgsz": str([height, width]),
            "stride": str(STRIDES[-1]),
            "task": "detect",
            "batch": "1",
            "preprocessing": json.dumps(
                _PREPROCESSING | {"resize": _RESIZE, "range_16_bit": self.pixel_range}
            ),
        }
        if self.nms_iou is not None:
            entries["nms_iou"] = str(self.nms_iou)
        if self.confidence is not None:
            entries["confidence"] = str(self.confidence)
        if self.network is not None:
            entries["network"] = self.network.model_dump_json()
        if self.precision is not None:
            entries["precision"] = self.precision
        if self.seen is not None:
            entries["trained_on"] = self.seen.as_text("content")
            entries["trained_on_looks"] = self.seen.as_text("look")
            entries["trained_elsewhere"] = json.dumps(self.seen.is_partial)
            if self.seen.apart_from:
                entries["unseen_data"] = self.seen.apart_from
        if self.provenance is not None:
            entries["weights_from"] = json.dumps(provenance_as_json(self.provenance))
        if self.provenance:
            entries["license"] = "; ".join(source.licence for source in self.provenance)
        return entries


def set_entries(model: onnx.ModelProto, **changes: object) -> None:
    """Change these entries of a model's metadata, and keep the others."""
    entries = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, entries | {key: str(new) for key, new in changes.items()})


def _seen(own: dict[str, str], provenance: Provenance) -> SeenImages:
    stated = own.get("trained_elsewhere")
    # Files of release 0.3 only say whose weights they descend from.
    is_partial = has_foreign_file(provenance) if stated is None else stated == "true"
    recorded = SeenImages.from_text(own["trained_on"], own.get("trained_on_looks"))
    return replace(recorded, is_partial=is_partial, apart_from=own.get("unseen_data"))


def _network(text: str) -> Network | None:
    try:
        return Network.model_validate_json(text)
    except ValidationError:
        return None


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return None


def _own_preprocessing(text: str) -> dict[str, Any] | None:
    """The entry, if nasx wrote it. It is how nasx knows its own files."""
    try:
        found = json.loads(text)
    except ValueError:
        return None
    is_own = isinstance(found, dict) and _PREPROCESSING.items() <= found.items()
    return found if is_own else None
