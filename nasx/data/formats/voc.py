"""Pascal VOC: an XML file per image."""

import os
from collections import defaultdict
from dataclasses import dataclass

from lxml import etree

from nasx.common.errors import NasxError
from nasx.common.files import read_bytes, read_text
from nasx.data.checking import is_many
from nasx.data.dataset import SPLITS, Problem
from nasx.data.folders import Folders, normal, split_called, split_named, stem
from nasx.data.formats.collector import Pictures
from nasx.data.labels import (
    MAX_LABEL_BYTES,
    RawBox,
    RawDataset,
    RawImage,
    RawSplit,
    class_name,
    number,
    rotated,
)

_Entries = dict[str, tuple[str, int]]  # for each name in a list, its file and its line
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_PARSER = etree.XMLParser(
    resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
)


def read_voc(root: str, images: list[str], xml_files: list[str], folders: Folders) -> RawDataset:
    """The labels in `xml_files`, in the splits of their lists or else of their folders."""
    described = {stem(file) for file in xml_files}
    reader = _Reader(Pictures(root, images), described, {})
    splits: dict[str, RawSplit] = defaultdict(RawSplit)
    folders.seen.update(xml_files)
    lists = [f for f in folders.walk(root, 4) if f.lower().endswith("/imagesets/main")]
    repairs: list[Problem] = []
    listed = _listed(lists, xml_files, folders, splits, repairs)
    assigned = listed or [
        (split_named(os.path.dirname(file)[len(root) :]) or "train", file) for file in xml_files
    ]
    for name, file in assigned:
        reader.add(file, splits[name])

    used = set()
    for split in splits.values():
        used |= {problem.file for problem in split.bad_images}
        for image in split.images:
            used |= {image.path, image.source}
    dataset = RawDataset(
        "voc", list(reader.labels), dict(splits), alphabetical=True, warnings=repairs
    )
    bare = [path for path in images if path not in used and stem(path) not in described]
    dataset.warnings += [Problem("left out", "the image has no XML file", path) for path in bare]
    # Lists say which images are meant. Without them, so many bare images point to lost labels.
    if not listed:
        for name, split in splits.items():
            split.refusal = _lost_labels(name, split, bare)
    return dataset


def _lost_labels(name: str, split: RawSplit, bare: list[str]) -> str | None:
    """The refusal of a split that has many images without an XML file among its own."""
    own_folders = {os.path.dirname(image.path) for image in split.images}
    among = [path for path in bare if os.path.dirname(path) in own_folders]
    total = len(among) + len(split.images)
    if not is_many(len(among), total):
        return None
    return (
        f"{len(among):,} of the {total:,} images in the {name} split have no XML file, such as "
        f"{among[0]}. If labels are missing, add them or move those images away. If they show no "
        "objects, confirm that: give each an XML file that holds only <annotation/>."
    )


def _listed(
    list_folders: list[str],
    xml_files: list[str],
    folders: Folders,
    splits: dict[str, RawSplit],
    repairs: list[Problem],
) -> list[tuple[str, str]]:
    """Split and XML file for every name in the ImageSets/Main lists, year by year."""
    assigned = []
    for folder in list_folders:
        year = os.path.dirname(os.path.dirname(folder)) + "/"
        own = _by_name([file for file in xml_files if file.startswith(year)], year)
        for split, entries in _lists_in(folder, folders, repairs).items():
            for name, (file, line) in entries.items():
                found = own.get(name) or own.get(name.rpartition(".")[0]) or own.get(stem(name))
                assigned += [(split, xml) for xml in found or ()]
                if not found:
                    problem = Problem("left out", "no XML file of that name", file, line, name)
                    splits[split].bad_images.append(problem)
    return assigned


def _by_name(xml_files: list[str], year: str) -> dict[str, list[str]]:
    """By stem and, for those in a subfolder of Annotations, by their path from there as well."""
    found = defaultdict(list)
    for file in xml_files:
        inner = normal(file[len(year) :]).partition("/")[2].rpartition(".")[0]
        for name in {stem(file), inner} - {""}:
            found[name].append(file)
    return found


def _lists_in(folder: str, folders: Folders, repairs: list[Problem]) -> dict[str, _Entries]:
    lists: dict[str, _Entries] = {name: {} for name in (*SPLITS, "trainval")}
    for file in folders.files(folder, (".txt",), depth=0):
        split = "trainval" if stem(file).lower() == "trainval" else split_called(stem(file))
        if not split:
            continue
        folders.seen.add(file)
        for line, text in enumerate(read_text(file, MAX_LABEL_BYTES).splitlines(), 1):
            name = normal(text.strip()).replace("\\", "/")
            if name in lists[split]:
                cause = "the image is listed twice, and counts once"
                repairs.append(Problem("repaired", cause, file, line, name))
            elif name:
                lists[split][name] = file, line
    # Whatever trainval.txt has that is not for validation is for training.
    rest = {name: at for name, at in lists.pop("trainval").items() if name not in lists["val"]}
    if lists["val"]:
        lists["train"] |= rest
    else:
        lists["train"] = rest | lists["train"]
    return lists


@dataclass
class _Reader:
    pictures: Pictures
    described: set[str]  # the names that have an XML file of their own
    labels: dict[str, int]

    def add(self, file: str, split: RawSplit) -> None:
        try:
            tree = etree.fromstring(read_bytes(file, MAX_LABEL_BYTES).lstrip(), _PARSER)
            if (dtd := tree.getroottree().docinfo.internalDTD) is not None and dtd.entities():
                raise NasxError("XML entities are not allowed")
            if str(tree.tag).lower() != "annotation":
                raise NasxError(f"the XML starts with <{tree.tag!s}>, not VOC's <annotation>")
            image = RawImage(self._image_for(file, tree.findtext("filename") or ""), file)
        except etree.XMLSyntaxError as error:
            problem = Problem("left out", "not valid XML", file, error.lineno, error.msg)
            split.bad_images.append(problem)
            return
        except (LookupError, NasxError) as error:
            split.bad_images.append(Problem("left out", str(error).rstrip("."), file))
            return
        size = _children(_children(tree).get("size"))
        try:
            image.declared_wh = number(_text(size, "width")), number(_text(size, "height"))
        except ValueError:
            image.declared_wh = None
        for element in tree:
            if str(element.tag).lower() == "object":
                box = self._box(element, file)
                if isinstance(box, Problem):
                    split.bad_boxes.append(box)
                else:
                    image.boxes.append(box)
        split.images.append(image)

    def _image_for(self, file: str, named: str) -> str:
        """The XML's own name wins: <filename> is often stale after a renaming."""
        by_stem = self.pictures.by_stem
        found = by_stem.get(stem(file)) or by_stem.get(stem(stem(file)))
        last = normal(named.strip().replace("\\", "/").rpartition("/")[2])
        if not found and (stem(last) or last) not in self.described:
            found = self.pictures.named(last)
        return self.pictures.likeliest(found or [], file, last)

    def _box(self, element: etree._Element, file: str) -> RawBox | Problem:
        tags = _children(element)
        corners = _children(tags.get("bndbox"))
        texts = [_text(corners, corner) for corner in _CORNERS]
        name = class_name(_text(tags, "name"))
        line, value = element.sourceline, f"{name} {' '.join(texts)}".strip()
        if not name:
            return Problem("left out", "the object has no <name>", file, line, value)
        try:
            x0, y0, x1, y1 = map(number, texts)
        except ValueError:
            cause = "<bndbox> needs xmin, ymin, xmax and ymax as plain numbers"
            return Problem("left out", cause, file, line, value)
        label = self.labels.setdefault(name, len(self.labels))
        # VOC counts pixels from 1 and includes both ends. Equal ends are a stray click.
        x0, y0 = x0 - (x1 > x0), y0 - (y1 > y0)
        if "attributes" in tags:
            try:
                x0, y0, x1, y1 = rotated((x0, y0, x1, y1), _rotation(tags["attributes"]))
            except ValueError:
                return Problem("left out", "the rotation is not a number", file, line, value)
        difficult = _text(tags, "difficult").lower() in ("1", "1.0", "true")
        return RawBox(x0, y0, x1, y1, label, line, value, difficult=difficult)


def _rotation(attributes: etree._Element) -> float:
    """CVAT gives a rotated box as it was before its turn."""
    return number(attributes.findtext("attribute[name='rotation']/value") or "0")


def _children(element: etree._Element | None) -> dict[str, etree._Element]:
    return {} if element is None else {str(child.tag).lower(): child for child in element}


def _text(children: dict[str, etree._Element], tag: str) -> str:
    return (children[tag].text or "").strip() if tag in children else ""
