"""One dataset, written as each labelling tool hands it out."""

import csv
import io
import json
import shutil
from functools import partial
from pathlib import Path

from tests.support import scenes
from tests.support.scenes import CLASSES, put

CVAT_SUBSETS = {"train": "Train", "val": "Validation", "test": "Test"}


def _with_images(root, splits, folder):
    for split, members in splits.items():
        for one in members:
            put(root / folder.format(split) / f"{one.name}.png", one.image)
            yield split, one


def _as_cvat(splits):
    return {CVAT_SUBSETS[name]: members for name, members in splits.items()}


def cvat_image(one, subset=""):
    boxes = "".join(
        f'<box label="{CLASSES[c]}" xtl="{x0}.0" ytl="{y0}" xbr="{x1}" ybr="{y1}"/>\n'
        for c, x0, y0, x1, y1 in one.boxes
    )
    size = f'width="{one.image.width}" height="{one.image.height}"'
    return f'<image name="{one.name}.png" subset="{subset}" {size}>{boxes}</image>\n'


def labelme_text(one):
    shapes = [
        {"label": CLASSES[c], "shape_type": "rectangle", "points": [[x1, y0], [x0, y1]]}
        for c, x0, y0, x1, y1 in one.boxes
    ]
    size = {"imageWidth": one.image.width, "imageHeight": one.image.height}
    return json.dumps({"shapes": shapes, "imagePath": f"..\\old\\{one.name}.png", **size}, indent=1)


def label_studio_task(one):
    width, height = one.image.size
    results = [
        {
            "original_width": width,
            "original_height": height,
            "value": {
                "x": 100 * x0 / width,
                "y": 100 * y0 / height,
                "width": 100 * (x1 - x0) / width,
                "height": 100 * (y1 - y0) / height,
                "rectanglelabels": [CLASSES[c]],
            },
        }
        for c, x0, y0, x1, y1 in one.boxes
    ]
    data = {"image": f"/data/upload/3/0badf00d-{one.name}.png"}
    return {"annotations": [{"result": results}], "data": data}


def kitti_rows(one):
    return "".join(
        f"{CLASSES[c]} 0.00 0 0.00 {x0}.0 {y0} {x1} {y1} 0 0 0 0 0 0 0\n"
        for c, x0, y0, x1, y1 in one.boxes
    )


CSV_HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"


def csv_rows(one):
    start = f"{one.name}.png,{one.image.width},{one.image.height}"
    rows = [f"{CLASSES[c]},{x0}.0,{y0},{x1},{y1}" for c, x0, y0, x1, y1 in one.boxes]
    return "".join(f"{start},{row}\n" for row in rows or [",,,,"])


def write_cvat(root, splits):
    found = _with_images(root, _as_cvat(splits), "images/{}")
    images = "".join(cvat_image(one, subset) for subset, one in found)
    put(root / "annotations.xml", f"<annotations><version>1.1</version>\n{images}</annotations>")
    return root


def write_labelme(root, splits):
    for split, one in _with_images(root, splits, "{}"):
        put(root / split / f"{one.name}.json", labelme_text(one))
    return root


def write_label_studio(root, splits):
    list(_with_images(root, splits, "images"))
    for split, members in splits.items():
        put(root / f"{split}.json", json.dumps(list(map(label_studio_task, members)), indent=1))
    return root


def write_kitti(root, splits):
    for split, one in _with_images(root, splits, "{}/image_2"):
        put(root / split / "label_2" / f"{one.name}.txt", kitti_rows(one))
        put(root / split / "calib" / f"{one.name}.txt", "P0: 7.07e+02 0.0 6.04e+02 0.0")
    return root


def write_csv(root, splits, file="data/{}_labels.csv", folder="images"):
    list(_with_images(root, splits, folder))
    for split, members in splits.items():
        put(root / file.format(split), CSV_HEADER + "".join(map(csv_rows, members)))
    return root


def write_open_images(root, splits):
    put(root / "class-descriptions-boxable.csv", "/m/0,green\n/m/1,red\n")
    rows = dict.fromkeys(splits, "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax\n")
    for split, one in _with_images(root, splits, "{}"):
        w, h = one.image.size
        cells = [f"/m/{c},1,{x0 / w},{x1 / w},{y0 / h},{y1 / h}" for c, x0, y0, x1, y1 in one.boxes]
        rows[split] += "".join(f"{one.name},xclick,{each}\n" for each in cells or [",,,,,"])
    for split, text in rows.items():
        put(root / f"{split}-annotations-bbox.csv", text)
    return root


def via_regions(one):
    return [
        {
            "shape_attributes": {
                "name": "rect",
                "x": x0,
                "y": y0,
                "width": x1 - x0,
                "height": y1 - y0,
            },
            "region_attributes": {"kind": CLASSES[c]},
        }
        for c, x0, y0, x1, y1 in one.boxes
    ]


def via_json(members):
    entries = (
        {"filename": f"{one.name}.png", "regions": via_regions(one), "file_attributes": {}}
        for one in members
    )
    return json.dumps({f"{entry['filename']}1": entry for entry in entries}, indent=1)


def via_csv(members):
    rows = [["filename", "region_count", "region_shape_attributes", "region_attributes"]]
    for one in members:
        for region in via_regions(one) or [{"shape": {}, "attributes": {}}]:
            rows.append([f"{one.name}.png", len(one.boxes), *map(json.dumps, region.values())])
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def write_via(root, splits, file="{}/via_region_data.json", text=via_json):
    list(_with_images(root, splits, "{}"))
    for split, members in splits.items():
        put(root / file.format(split), text(members))
    return root


def write_darknet(root, splits):
    """As CVAT's 'YOLO 1.1'."""
    subsets = _as_cvat(splits)
    for subset, one in _with_images(root, subsets, "obj_{}_data"):
        put(root / f"obj_{subset}_data" / f"{one.name}.txt", scenes.yolo_rows(one))
    for subset, members in subsets.items():
        put(
            root / f"{subset}.txt",
            "".join(f"data/obj_{subset}_data/{x.name}.png\n" for x in members),
        )
    lists = "".join(f"{subset} = data/{subset}.txt\n" for subset in subsets)
    put(root / "obj.data", f"classes = 2\n{lists}names = data/obj.names\nbackup = backup/\n")
    put(root / "obj.names", "\n".join(CLASSES))
    return root


def zipped(folder):
    return Path(shutil.make_archive(folder, "zip", folder.parent, folder.name))


NEW_WRITERS = {
    "cvat": write_cvat,
    "labelme": write_labelme,
    "label studio": write_label_studio,
    "kitti": write_kitti,
    "via json": write_via,
    "via csv": partial(write_via, file="via_{}.csv", text=via_csv),
    "tensorflow csv": write_csv,
    "roboflow csv": partial(write_csv, file="{}/_annotations.csv", folder="{}"),
    "open images": write_open_images,
}
WRITERS = NEW_WRITERS | {
    "yolo": scenes.write_yolo,
    "yolo by split": partial(scenes.write_yolo, pattern="{split}/{kind}"),
    "darknet": write_darknet,
    "voc": scenes.write_voc,
    "cvat voc": lambda root, splits: scenes.write_voc(root, _as_cvat(splits)),
    "coco": scenes.write_coco,
    "roboflow coco": partial(scenes.write_coco, file="{}/_annotations.coco.json", folder="{}"),
}
