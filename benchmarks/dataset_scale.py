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

import numpy as np
from joblib.externals.loky import get_reusable_executor
from PIL import Image

from nasx.data.folders import Folders
from nasx.data.loading import index, load_dataset

IMAGES, BOXES, DISTINCT = 118_000, 860_000, 2000


def generate(root, kind, images, pictures):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(BOXES * images // IMAGES, np.full(images, 1 / images))
    document = {
        "images": [],
        "annotations": [],
        "categories": [{"id": i, "name": f"c{i}"} for i in range(80)],
    }
    for folder in ("images", "labels"):
        (root / folder).mkdir(parents=True)
    for i, count in enumerate(counts):
        os.link(pictures / f"{i % DISTINCT}.jpg", root / f"images/{i:012}.jpg")
        rows = rng.integers([0, 1, 1, 10, 10], [80, 400, 300, 200, 150], (count, 5)).tolist()
        if kind == "yolo":
            lines = [
                f"{c} {(x + w / 2) / 640:.6f} {(y + h / 2) / 480:.6f} {w / 640:.6f} {h / 480:.6f}\n"
                for c, x, y, w, h in rows
            ]
            (root / f"labels/{i:012}.txt").write_text("".join(lines))
        elif kind == "voc":
            objects = "".join(
                f"<object><name>c{c}</name><difficult>0</difficult><bndbox><xmin>{x}</xmin><ymin>"
                f"{y}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>\n"
                for c, x, y, w, h in rows
            )
            size = "<size><width>640</width><height>480</height></size>"
            (root / f"labels/{i:012}.xml").write_text(f"<annotation>{size}{objects}</annotation>")
        else:
            document["images"].append(
                {"id": i, "file_name": f"{i:012}.jpg", "width": 640, "height": 480}
            )
            outline = rng.uniform(0, 480, 48).round(2).tolist()  # as long as COCO's, on average
            for c, *box in rows:
                ids = {"id": len(document["annotations"]), "image_id": i, "category_id": c}
                document["annotations"].append(ids | {"bbox": box, "segmentation": [outline]})
    if kind == "coco":
        (root / "labels/instances.json").write_text(json.dumps(document))


def timed(job, root):
    started = time.perf_counter()
    dataset = index(str(root), Folders()) if job == "index" else load_dataset(root)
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
    parser.add_argument("formats", nargs="*", default=["coco", "yolo", "voc"])
    parser.add_argument("--index-only", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work, rng = Path(folder), np.random.default_rng(0)
        os.environ["NASX_CACHE"] = str(work / "cache")
        for i in range(DISTINCT):
            patches = Image.fromarray(rng.integers(0, 256, (12, 16, 3), np.uint8))
            patches.resize((640, 480)).save(work / f"{i}.jpg")
        for kind in args.formats:
            for images in (IMAGES // 10, IMAGES):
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
