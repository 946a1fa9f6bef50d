"""Label Studio's own JSON and JSON-MIN: a list of tasks, with boxes in percent."""

import re
from typing import Any
from urllib.parse import unquote

from nasx.common.errors import NasxError
from nasx.common.files import read_json
from nasx.data.dataset import Problem
from nasx.data.folders import PICTURE_SUFFIXES
from nasx.data.formats.collector import (
    MALFORMED,
    Collector,
    NoArea,
    NoBox,
    bad_shape,
    without_whole_set,
)
from nasx.data.labels import Corners, RawDataset, enclosing, rotated

_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]*$)")

Region = dict[str, Any]


def read_label_studio(root: str, pictures: list[str], files: list[str]) -> RawDataset:
    """A model's predictions, and tasks that were skipped or not yet done, are no labels."""
    files = without_whole_set(files, root)
    collector = Collector("label_studio", root, pictures, files)
    collector.dataset.fractions = True
    for file in files:
        tasks = read_json(file)
        for number, task in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
            try:
                _add_task(collector, task, file)
            except MALFORMED as error:
                raise NasxError(
                    f"{file}: task {number} is not one of Label Studio's with an image: "
                    f"{str(task)[:120]}."
                ) from error
    return collector.dataset


def _add_task(collector: Collector, task: dict[str, Any], file: str) -> None:
    name = _image_name(task.get("data", task))
    regions = _regions(collector, task, file, name) if "data" in task else _brief_regions(task)
    if regions is None:
        problem = Problem("left out", "the task has not been annotated", file, value=name)
        collector.dataset.warnings.append(problem)
        return
    if not collector.pictures.named(name):
        name = _UPLOAD_PREFIX.sub("", name)
    image, own = collector.add_image(name, file, collector.split_of(file))
    if not image:
        return
    for region in regions:
        labels = next((value for key, value in region.items() if key.endswith("labels")), None)
        try:
            label = labels[0] if labels else None
            image.boxes.append(collector.box(_corners(region), label, None, f"{label} in {name}"))
        except MALFORMED as error:
            bad_shape(image, own, error, None, name)


def _image_name(data: dict[str, Any]) -> str:
    """From an upload's path, a local file's query, or a bucket's address with its signature."""
    texts = (text for text in data.values() if isinstance(text, str))
    paths = (unquote(text.rpartition("?d=")[2].partition("?")[0]) for text in texts)
    name, *_ = (path for path in paths if path.lower().endswith(PICTURE_SUFFIXES))
    return name


def _regions(
    collector: Collector, task: dict[str, Any], file: str, name: str
) -> list[Region] | None:
    """Of the annotation that is marked as the ground truth, or else of the last."""
    given = task.get("annotations") or task.get("completions") or []
    done = [each for each in given if not (each.get("was_cancelled") or each.get("skipped"))]
    if not done:
        return None
    truths = [each for each in done if each.get("ground_truth")] or done
    if len(truths) > 1:
        cause = "the task has several annotations, and the last is taken"
        collector.dataset.warnings.append(Problem("warning", cause, file, value=name))
    # A box and its label can be two results of one id.
    merged: dict[object, Region] = {}
    for place, result in enumerate(truths[-1]["result"]):
        merged.setdefault(result.get("id", place), {}).update(result | result.get("value", {}))
    return list(filter(_is_drawn, merged.values()))


def _brief_regions(task: dict[str, Any]) -> list[Region] | None:
    if not ("annotation_id" in task or any(isinstance(value, list) for value in task.values())):
        return None
    entries = (entry for value in task.values() if isinstance(value, list) for entry in value)
    return [entry for entry in entries if isinstance(entry, dict) and _is_drawn(entry)]


def _is_drawn(region: Region) -> bool:
    """The others are about the whole image, or relate two regions."""
    return not region.keys().isdisjoint(("x", "points", "rle"))


def _corners(region: Region) -> Corners:
    if "points" in region:
        points = region["points"]
        return enclosing([x / 100 for x, _ in points], [y / 100 for _, y in points])
    if "x" in region and region.keys().isdisjoint(("height", "radiusX")):
        raise NoArea
    if "height" not in region:
        raise NoBox("the region is no rectangle or polygon")
    x, y, width, height = (float(region[key]) / 100 for key in ("x", "y", "width", "height"))
    if not region.get("rotation"):
        return x, y, x + width, y + height
    # It turns about its first corner, and its angle holds only where both axes have one unit.
    aspect = region["original_width"] / region["original_height"]
    corners = x * aspect, y, (x + width) * aspect, y + height
    x0, y0, x1, y1 = rotated(corners, region["rotation"], pivot=corners[:2])
    return x0 / aspect, y0, x1 / aspect, y1
