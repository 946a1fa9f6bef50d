"""Reading a generated set of COCO's size, and one a tenth of it, in each format.

The images are hard links to 2,000 JPEGs of 640x480, so the files are in the page cache.
"""

import argparse
import json
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import shared  # noqa: F401 (It puts the tests on the path.)
from joblib.externals.loky import get_reusable_executor
from PIL import Image

from nasx.data.folders import Folders
from nasx.data.loading import index, load_dataset
from tests.support import formats, scenes

IMAGES, BOXES, DISTINCT = 118_000, 860_000, 2000


def random_scenes(images):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(BOXES * images // IMAGES, np.full(images, 1 / images))
    picture = SimpleNamespace(width=640, height=480, size=(640, 480))
    for number, count in enumerate(counts):
        rows = rng.integers([0, 1, 1, 10, 10], [80, 400, 300, 200, 150], (count, 5)).tolist()
        boxes = [(c, x, y, x + w, y + h) for c, x, y, w, h in rows]
        yield scenes.Scene(f"{number:012}", picture, boxes)


def coco_text(members):
    document = scenes.coco_document(members, range(80))
    outline = np.linspace(0, 480, 48).round(2).tolist()  # as long as COCO's, on average
    for annotation in document["annotations"]:
        annotation["segmentation"] = [outline]
    return json.dumps(document)


FILE_AN_IMAGE = {
    "yolo": ("txt", scenes.yolo_rows),
    "voc": ("xml", scenes.voc_xml),
    "labelme": ("json", formats.labelme_text),
    "kitti": ("txt", formats.kitti_rows),
}
ONE_FILE = {
    "coco": ("json", coco_text),
    "cvat": (
        "xml",
        lambda own: f"<annotations>{''.join(map(formats.cvat_image, own))}</annotations>",
    ),
    "label_studio": ("json", lambda own: json.dumps(list(map(formats.label_studio_task, own)))),
    "csv": ("csv", lambda own: formats.CSV_HEADER + "".join(map(formats.csv_rows, own))),
}


def generate(root, kind, images, pictures):
    scenes.CLASSES[:] = [f"c{label}" for label in range(80)]
    members = list(random_scenes(images))
    for folder in ("images", "labels"):
        (root / folder).mkdir(parents=True)
    for number, one in enumerate(members):
        os.link(pictures / f"{number % DISTINCT}.jpg", root / f"images/{one.name}.png")
        if kind in FILE_AN_IMAGE:
            ending, text = FILE_AN_IMAGE[kind]
            (root / f"labels/{one.name}.{ending}").write_text(text(one))
    if kind in ONE_FILE:
        ending, text = ONE_FILE[kind]
        (root / f"labels/all.{ending}").write_text(text(members))


def timed(job, root):
    started = time.perf_counter()
    dataset = index(str(root), Folders()).dataset if job == "index" else load_dataset(root)
    seconds = time.perf_counter() - started
    get_reusable_executor(reuse=True).shutdown()  # idle workers would keep this process alive
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return seconds, peak_gb, len(dataset.split("all").boxes)


def apart(function, *arguments):
    """In a process of its own, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=[*ONE_FILE, *FILE_AN_IMAGE])
    parser.add_argument("--images", type=int, nargs="+", default=[IMAGES // 10, IMAGES])
    parser.add_argument("--index-only", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work, rng = Path(folder), np.random.default_rng(0)
        os.environ["NASX_CACHE"] = str(work / "cache")
        for i in range(DISTINCT):
            patches = Image.fromarray(rng.integers(0, 256, (12, 16, 3), np.uint8))
            patches.resize((640, 480)).save(work / f"{i}.jpg")
        for kind in args.formats:
            for images in args.images:
                root = work / f"{kind}{images}"
                apart(generate, root, kind, images, work)
                for job in (
                    ["index"] if args.index_only else ["index", "index and decode", "reopen"]
                ):
                    seconds, peak_gb, boxes = apart(timed, job, root)
                    print(
                        f"{kind}, {images:,} images, {boxes:,} boxes, {job}: "
                        f"{seconds:.2f} s, {peak_gb:.2f} GB",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
