"""Pascal VOC: an XML file per image."""

import os
from collections import defaultdict
from dataclasses import dataclass

from lxml import etree

from nasx.common.errors import NasxError
from nasx.common.files import read_bytes, read_text
from nasx.data.checking import is_many
from nasx.data.dataset import SPLITS, Problem
from nasx.data.folders import Folders, normal, split_named, stem
from nasx.data.labels import (
    MAX_LABEL_BYTES,
    RawBox,
    RawDataset,
    RawImage,
    RawSplit,
    class_name,
    number,
)

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_PARSER = etree.XMLParser(
    resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
)


def read_voc(root: str, xml_files: list[str], folders: Folders) -> RawDataset:
    """The labels in `xml_files`, in the splits of their lists or else of their folders."""
    images = folders.pictures(root)
    described = {stem(file) for file in xml_files}
    reader = _Reader(root, _by_stem(images), described, {})
    splits: dict[str, RawSplit] = defaultdict(RawSplit)
    folders.seen.update(xml_files)
    lists = [f for f in folders.walk(root, 4) if f.lower().endswith("/imagesets/main")]
    listed = _listed(lists, xml_files, folders, splits)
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
    dataset = RawDataset("voc", list(reader.labels), dict(splits), alphabetical=True)
    bare = [path for path in images if path not in used and stem(path) not in described]
    dataset.warnings += [Problem("left out", "the image has no XML file", path) for path in bare]
    # Lists say which images are meant. Without them, so many bare images point to lost labels.
    if not listed:
        for name, split in splits.items():
            split.refusal = _lost_labels(name, split, bare)
    for path in xml_files:
        if path not in used:
            dataset.warnings.append(Problem("left out", "not in any ImageSets/Main list", path))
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


def _by_stem(paths: list[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for path in paths:
        found[stem(path)].append(path)
    return found


def _listed(
    list_folders: list[str], xml_files: list[str], folders: Folders, splits: dict[str, RawSplit]
) -> list[tuple[str, str]]:
    """Split and XML file for every name in the ImageSets/Main lists, year by year."""
    assigned = []
    for folder in list_folders:
        year = os.path.dirname(os.path.dirname(folder)) + "/"
        own = {stem(file): file for file in xml_files if file.startswith(year)}
        lists = {name: folders.find(f"{folder}/{name}.txt") for name in SPLITS}
        lists["val"] = lists["val"] or folders.find(f"{folder}/valid.txt")
        if not (lists["train"] and lists["val"]):
            lists["train"] = folders.find(f"{folder}/trainval.txt") or lists["train"]
        for split, file in lists.items():
            if not file:
                continue
            folders.seen.add(file)
            for line, text in enumerate(read_text(file, MAX_LABEL_BYTES).splitlines(), 1):
                name = normal(text.strip())
                if xml := own.get(name) or own.get(stem(name.replace("\\", "/"))):
                    assigned.append((split, xml))
                elif name:
                    problem = Problem("left out", "no XML file of that name", file, line, name)
                    splits[split].bad_images.append(problem)
    return assigned


@dataclass
class _Reader:
    root: str
    images: dict[str, list[str]]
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
        except NasxError as error:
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
        found = self.images.get(stem(file)) or self.images.get(stem(stem(file)))
        named = normal(named.strip().replace("\\", "/").rpartition("/")[2])
        if not found and (stem(named) or named) not in self.described:
            found = self.images.get(stem(named) or named)
        if not found:
            raise NasxError("the image is missing")
        if len(found) == 1:
            return found[0]
        inner = set(file[len(self.root) :].split("/")[:-1])

        def nearness(path: str) -> tuple[int, bool]:
            shared = inner & set(path[len(self.root) :].split("/")[:-1])
            return len(shared), normal(path).endswith(f"/{named}")

        first, second = sorted(found, key=nearness, reverse=True)[:2]
        if nearness(first) == nearness(second):
            raise NasxError(f"it could describe {first} or {second}")
        return first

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
        difficult = _text(tags, "difficult").lower() in ("1", "1.0", "true")
        return RawBox(x0, y0, x1, y1, label, line, value, difficult=difficult)


def _children(element: etree._Element | None) -> dict[str, etree._Element]:
    return {} if element is None else {str(child.tag).lower(): child for child in element}


def _text(children: dict[str, etree._Element], tag: str) -> str:
    return (children[tag].text or "").strip() if tag in children else ""
