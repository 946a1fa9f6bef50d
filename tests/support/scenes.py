"""Generated scenes, and writers for the three dataset formats."""

import json
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ["green", "red"]
COLOURS = [(0, 255, 0), (255, 0, 0)]


class Scene(NamedTuple):
    name: str
    image: Image.Image
    boxes: list  # (label, x0, y0, x1, y1)


def scene(seed, size=(128, 96)):
    rng = np.random.default_rng(seed)
    grey = Image.fromarray(rng.integers(0, 200, (8, 8), np.uint8))
    image, boxes = grey.resize(size).convert("RGB"), []
    for side, label in enumerate(rng.permutation(2).tolist()):
        w, h = rng.integers(20, 44, 2).tolist()
        x = int(rng.integers(size[0] // 2 - w)) + side * size[0] // 2
        y = int(rng.integers(size[1] - h))
        ImageDraw.Draw(image).rectangle((x, y, x + w - 1, y + h - 1), COLOURS[label])
        boxes.append((label, x, y, x + w, y + h))
    return Scene(f"s{seed:03}", image, boxes)


def splits(**counts):
    return {
        name: [scene(100 * place + i) for i in range(count)]
        for place, (name, count) in enumerate(counts.items())
    }


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def yolo_rows(one):
    w, h = one.image.size
    return "".join(
        f"{c} {(x0 + x1) / 2 / w} {(y0 + y1) / 2 / h} {(x1 - x0) / w} {(y1 - y0) / h}\n"
        for c, x0, y0, x1, y1 in one.boxes
    )


def write_yolo(root, scenes, pattern="{kind}/{split}", config=True):
    for split, members in scenes.items():
        images, labels = (root / pattern.format(kind=k, split=split) for k in ("images", "labels"))
        for one in members:
            put(images / f"{one.name}.png", one.image)
            put(labels / f"{one.name}.txt", yolo_rows(one))
    if config:
        lines = [f"{split}: {pattern.format(kind='images', split=split)}\n" for split in scenes]
        put(root / "data.yaml", "".join(lines) + f"names: {CLASSES}\n")
    return root


def voc_xml(one, size=None):
    width, height = size or one.image.size
    objects = "".join(
        f"<object><name>{CLASSES[c]}</name><bndbox><xmin>{x0 + 1}</xmin><ymin>{y0 + 1}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
        for c, x0, y0, x1, y1 in one.boxes
    )
    return (
        f"<annotation><filename>{one.name}.png</filename>\n"
        f"<size><width>{width}</width><height>{height}</height></size>\n{objects}</annotation>"
    )


def write_voc(root, scenes):
    for split, members in scenes.items():
        put(root / "ImageSets/Main" / f"{split}.txt", "".join(f"{s.name}\n" for s in members))
        for one in members:
            put(root / "JPEGImages" / f"{one.name}.png", one.image)
            put(root / "Annotations" / f"{one.name}.xml", voc_xml(one))
    return root


def coco_document(members, category_ids=(1, 2), first_id=0):
    images, annotations = [], []
    for image_id, one in enumerate(members, first_id):
        size = {"width": one.image.width, "height": one.image.height}
        images.append({"id": image_id, "file_name": f"{one.name}.png", **size})
        for c, x0, y0, x1, y1 in one.boxes:
            box = {"category_id": category_ids[c], "bbox": [x0, y0, x1 - x0, y1 - y0]}
            annotations.append({"id": len(annotations), "image_id": image_id, **box})
    categories = [{"id": i, "name": name} for i, name in zip(category_ids, CLASSES, strict=True)]
    return {"images": images, "annotations": annotations, "categories": categories}


def write_coco(root, scenes, file="annotations/instances_{}2017.json", folder="{}2017", **ids):
    for split, members in scenes.items():
        put(root / file.format(split), json.dumps(coco_document(members, **ids)))
        for one in members:
            put(root / folder.format(split) / f"{one.name}.png", one.image)
    return root


def assert_holds(dataset, scenes):
    """The dataset has exactly these scenes' boxes, split by split."""
    assert dataset.classes == CLASSES
    assert len(dataset.splits) == len(scenes)
    for name, members in scenes.items():
        boxes = dataset.split(name).boxes
        found = np.column_stack([boxes["image"], boxes["label"], boxes["xyxy"]])
        wanted = [(i, *box) for i, one in enumerate(members) for box in one.boxes]
        np.testing.assert_allclose(found, wanted, atol=1e-6)


FIXED_BOXES = [(0, 10, 10, 50, 50), (1, 70, 60, 100, 120)]


def fixed_splits(**counts):
    """Square scenes that differ only in their backgrounds, so a constant detector finds all."""
    found = splits(**counts)
    for members in found.values():
        for place, one in enumerate(members):
            noise = np.random.default_rng(int(one.name[1:])).integers(0, 200, (8, 8), np.uint8)
            image = Image.fromarray(noise).resize((128, 128)).convert("RGB")
            members[place] = Scene(one.name, image, FIXED_BOXES)
    return found


def mirrored(one, name):
    width = one.image.width
    boxes = [(label, width - x1, y0, width - x0, y1) for label, x0, y0, x1, y1 in one.boxes]
    return Scene(name, one.image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), boxes)
