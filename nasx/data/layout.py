"""Telling a dataset's format from its layout."""

import os
import re

from nasx.common.errors import NasxError
from nasx.common.files import MB
from nasx.data import yolo_config
from nasx.data.coco import coco_files, coco_files_beside, read_coco
from nasx.data.folders import PICTURE_SUFFIXES, Folders, stem
from nasx.data.labels import RawDataset
from nasx.data.voc import read_voc
from nasx.data.yolo import read_yolo

_YAML = (".yaml", ".yml")
_EXPECTED = "a YOLO folder or data.yaml, a COCO folder or JSON file, or a Pascal VOC folder"


def read_labels(path: str, folders: Folders) -> RawDataset:
    """The labels at `path`, by the reader that its layout calls for."""
    if os.path.isfile(path):
        if path.lower().endswith(_YAML):
            return read_yolo(yolo_config.from_yaml(path, folders), folders)
        if path.lower().endswith(".json"):
            return read_coco(*coco_files_beside(path, folders), folders)
        raise NasxError(f"{path} is not a dataset. Give {_EXPECTED}.")
    if config := _data_yaml(path, folders):
        return read_yolo(yolo_config.from_yaml(config, folders), folders)
    if files := coco_files(path, folders):
        return read_coco(path, files, folders)
    images = {stem(image) for image in folders.files(path, PICTURE_SUFFIXES)}
    xml_files = folders.files(path, (".xml",))
    texts = sum(stem(file) in images for file in folders.files(path, (".txt",)))
    if xml_files and len(xml_files) >= texts:
        return read_voc(path, xml_files, folders)
    if texts:
        return read_yolo(yolo_config.from_folder(path, folders), folders)
    found = "images but no labels for them" if images else "no images"
    raise NasxError(f"{path} has {found}. Give {_EXPECTED}.")


def _data_yaml(root: str, folders: Folders) -> str | None:
    """The YOLO settings file in the folder, or in the one that unpacking an archive put there."""
    for depth in (0, 1):
        files = folders.files(root, _YAML, depth)
        folders.seen.update(files)
        named = [file for file in files if stem(file).lower() in ("data", "dataset")]
        found = named or list(filter(_names_a_split, files))
        if len(found) > 1:
            raise NasxError(f"{found[0]} and {found[1]} both describe data. Pass the one you mean.")
        if found:
            return found[0]
    return None


def _names_a_split(file: str) -> bool:
    with open(file, "rb") as stream:
        return bool(re.search(rb"(?im)^\W*train *:[ \t]*[^\s#]", stream.read(MB)))
