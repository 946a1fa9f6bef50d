"""The time and memory of `nasx evaluate --detections`, on a large set and on a crowded one.

Both are made up. Half of an image's objects are found, each three times, and the rest of its
detections are false alarms.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from shared import NASX

SIDE = 1000  # pixels
# A child's peak starts at its parent's, so a small process stands between the two.
PEAK = """
import resource, subprocess, sys

subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Case(NamedTuple):
    images: int
    classes: int
    objects: int  # in each image
    detections: int  # likewise
    largest_side: int  # of a box


CASES = {"large": Case(10_000, 1000, 10, 300, 300), "crowded": Case(2, 1, 1000, 3000, 40)}


def random_boxes(rng, case, count):
    """Their classes, and their x, y, width and height."""
    corners = rng.uniform(0, SIDE - case.largest_side, (count, 2))
    sizes = rng.uniform(10, case.largest_side, (count, 2))
    return rng.integers(case.classes, size=count), np.hstack([corners, sizes])


def entries(image, labels, boxes):
    pairs = zip(labels.tolist(), boxes.round(2).tolist(), strict=True)
    return [{"image_id": image, "category_id": label, "bbox": box} for label, box in pairs]


def write_case(folder, case):
    rng, annotations, lines = np.random.default_rng(0), [], []
    for image in range(case.images):
        labels, boxes = random_boxes(rng, case, case.objects)
        annotations += entries(image, labels, boxes)
        seen = np.arange(case.objects // 2).repeat(3)
        found = entries(image, labels[seen], boxes[seen] + rng.uniform(-2, 2, (len(seen), 4)))
        alarms = entries(image, *random_boxes(rng, case, case.detections - len(found)))
        for each, best_score in (found, 1), (alarms, 0.3):
            for entry, score in zip(each, rng.uniform(0, best_score, len(each)), strict=True):
                entry["score"] = round(float(score), 5)
        lines.append(json.dumps(found + alarms)[1:-1])
    (folder / "found.json").write_text(f"[{', '.join(lines)}]")
    size = {"width": SIDE, "height": SIDE}
    labels = {
        "images": [{"id": i, "file_name": f"{i}.jpg"} | size for i in range(case.images)],
        "categories": [{"id": i, "name": f"class {i}"} for i in range(case.classes)],
        "annotations": [entry | {"id": i} for i, entry in enumerate(annotations, 1)],
    }
    (folder / "instances_val.json").write_text(json.dumps(labels))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"some of {', '.join(CASES)}")
    for name in parser.parse_args().cases or CASES:
        with tempfile.TemporaryDirectory() as work:
            write_case(Path(work), CASES[name])
            flags = ["--data", "instances_val.json", "--detections", "found.json", "--json"]
            started = time.perf_counter()
            command = [NASX[0], "-c", PEAK, *NASX, "evaluate", *flags]
            output = subprocess.check_output(command, cwd=work, text=True)
            seconds = time.perf_counter() - started
        report, _, usage = output.strip().rpartition("\n")
        cpu_s, peak_kib = map(float, usage.split())
        print(
            f"{name}: {seconds:.1f} s ({cpu_s:.1f} CPU s), {peak_kib * 1024 / 1e9:.2f} GB, "
            f"AP {json.loads(report)['ap']:.12f}"
        )


if __name__ == "__main__":
    main()
