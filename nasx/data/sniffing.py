"""Telling a label file's format from its two ends. Other files lie about in datasets too."""

import os
import re

from nasx.common.errors import NasxError
from nasx.common.files import LFS_POINTER, is_lfs_pointer
from nasx.data.formats.table import is_box_table

SUFFIXES = (".txt", ".xml", ".json", ".csv", ".tsv", ".ndjson", ".tfrecord", ".record")
NO_ROWS = "no rows"  # an image's text file that shows no format

# Formats that nasx knows but does not read, each with what to do instead.
UNSUPPORTED = {
    "Keras YOLO text": "Export the set as YOLO or COCO instead",
    "RetinaNet CSV": "Add the header line filename,xmin,ymin,xmax,ymax,class",
    "VisDrone": "Convert it to YOLO or COCO",
    "DOTA": "Export the set as YOLO, where a rotated box counts as its upright one",
    "OIDv4 Toolkit text": "Give the CSV files of Open Images instead",
    "TFRecord": "Export the set as COCO or as TensorFlow's CSV instead",
    "Create ML JSON": "Export the set as COCO instead",
    "VIA 3": "Convert it to COCO",
    "Label Studio CSV": "Choose its export to JSON instead",
    "Supervisely JSON": "Choose its export to COCO or YOLO instead",
    "Datumaro JSON": "Choose the export 'CVAT for images' or COCO instead",
    "Labelbox NDJSON": "Convert it to COCO",
}
_END_BYTES = 65536
_OTHER_COCO_TASKS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info_unlabeled")
_NUMBER = r"-?[\d.,]+(?:e-?\d+)?"
_NEXT = rf"\s+{_NUMBER}"
# The first that matches the start of an image's text file gives its kind.
_ROWS: dict[str | None, str] = {
    None: r"\w+: ",  # KITTI's calibration
    "VisDrone": r"(-?\d+, ?){7}\d",
    "DOTA": rf"imagesource:|gsd:|({_NUMBER} +){{8}}[a-z]",
    # A class that is a number is told from YOLO's by the box's right edge, which is in pixels.
    "kitti": rf"[^\d\s].*?({_NEXT}){{14}}|\d+({_NEXT}){{5}}\s+\d\d+[.,]\d+({_NEXT}){{8,9}}\s*$",
    "OIDv4 Toolkit text": rf"[^\d\s].*?( +{_NUMBER}){{4}} *$",
    "yolo": r"\d[\d.]*\s+[-\d.]",
}
# For each kind of JSON, keys that only it has together.
_KEYS = {
    "labelme": ("shapes", "imagePath"),
    "label_studio": ("original_width",),
    "Supervisely JSON": ("classTitle",),
    "Datumaro JSON": ("items", "label_id"),
    "VIA 3": ("metadata", "vid", "xy"),
    "Create ML JSON": ("annotations", "coordinates", "label"),
    "Labelbox NDJSON": ("data_row",),
}
# For each kind of CSV with JSON in its cells, a word that only it has.
_CSV_WORDS = {
    "via": "region_shape_attributes",
    "VIA 3": "spatial_coordinates",
    "Label Studio CSV": '""original_width""',
}


def kind_of(file: str, *, of_one_image: bool = False) -> str | None:
    """None for a file that holds no labels. `of_one_image` says that an image has its name."""
    suffix = file.rpartition(".")[2].lower()
    if suffix.endswith("record"):
        return "TFRecord"
    text = _ends(file)
    if suffix == "txt":
        return _text_kind(text, of_one_image)
    if suffix == "xml":
        if re.search(r"<annotations[\s>]", text) and re.search(r"<(image|track|meta)[\s>]", text):
            return "cvat"
        return "voc" if of_one_image or re.search(r"(?i)<annotation[\s>/]", text) else None
    if suffix in ("csv", "tsv"):
        if kind := next((kind for kind, word in _CSV_WORDS.items() if word in text.lower()), None):
            return kind
        if re.match(rf"[^,\n]+\.(?i:jpe?g|png)(,{_NUMBER}){{4}},", text):
            return "RetinaNet CSV"
        return "csv" if is_box_table(text) else None
    return _json_kind(os.path.basename(file), text)


def _ends(file: str) -> str:
    """Only ASCII is looked for, so this does for any encoding. The parsers decode properly."""
    try:
        with open(file, "rb") as stream:
            ends = stream.read(_END_BYTES)
            if len(ends) == _END_BYTES:
                stream.seek(-_END_BYTES, os.SEEK_END)
                ends += stream.read()
    except OSError as error:
        raise NasxError(f"Cannot read {file}: {error.strerror}.") from error
    if is_lfs_pointer(ends):
        raise NasxError(f"{file}: {LFS_POINTER}.")
    return ends.replace(b"\0", b"").decode("latin-1").lstrip("\xef\xbb\xbf\xff\xfe \t\r\n")


def _text_kind(text: str, of_one_image: bool) -> str | None:
    first = text[:2000].splitlines()[0] if text else ""
    if not of_one_image:
        return "Keras YOLO text" if re.search(r"\.\w+ \d+(,\d+){4}", first) else None
    return next((kind for kind, row in _ROWS.items() if re.match(row, first)), NO_ROWS)


def _json_kind(name: str, text: str) -> str | None:
    def has(*keys: str) -> bool:
        return all(f'"{key}"' in text for key in keys)

    if name.startswith(_OTHER_COCO_TASKS):
        return None
    # These names count even if the file is damaged, which must then be said.
    if name.startswith(("instances_", "_annotations.coco")):
        return "coco"
    is_results = has("score") and not has("categories")
    if (has("file_name") or has("category_id")) and not is_results:
        return "coco"
    if has("regions", "shape_attributes") or has("regions", "file_attributes"):
        return "via"
    return next((kind for kind, keys in _KEYS.items() if has(*keys)), None)
