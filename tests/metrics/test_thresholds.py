import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nasx.data.dataset import BOX, Split
from nasx.metrics.confusion import confusion_matrix
from nasx.metrics.detections import DETECTION
from nasx.metrics.thresholds import Judged


def split_of(objects):
    rows = [(image, label, box, 1.0, False, False) for image, label, box in sorted(objects)]
    return Split(["a", "b", "c"], [0, 1, 2], [0, 1], np.full((3, 2), 100), np.array(rows, BOX))


def iou(a, b):
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def counted(objects, detections, confidence):
    """Precision, recall and F1, by brute force."""
    free = list(objects)
    shown = sorted((each for each in detections if each[3] > confidence), key=lambda each: -each[3])
    for image, label, box, _ in shown:
        fitting = [o for o in free if o[:2] == (image, label) and iou(o[2], box) >= 0.5]
        if fitting:
            free.remove(max(fitting, key=lambda each: iou(each[2], box)))
    hits = len(objects) - len(free)
    return hits / max(len(shown), 1), hits / len(objects), 2 * hits / (len(shown) + len(objects))


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_precision_and_recall_equal_a_brute_force_count(seed, least):
    rng = np.random.default_rng(seed)

    def thing():
        corner = rng.uniform(0, 12, 2)
        return (
            int(rng.integers(3)),
            int(rng.integers(2)),
            (*corner, *corner + rng.uniform(20, 40, 2)),
        )

    objects = [thing() for _ in range(rng.integers(1, 12))]
    detections = [(*thing(), rng.integers(1, 10) / 10) for _ in range(rng.integers(1, 25))]
    judged = Judged.of(np.array(detections, DETECTION), split_of(objects))
    every = [counted(objects, detections, step / 10 + 0.05) for step in range(10)]

    for point in (
        judged.at(least),
        judged.best_f1(),
        judged.for_precision(least),
        judged.for_recall(least),
    ):
        if point:
            wanted = counted(objects, detections, point.confidence)
            assert (point.precision, point.recall, point.f1) == pytest.approx(wanted)
    best, precise, complete = (
        judged.best_f1(),
        judged.for_precision(least),
        judged.for_recall(least),
    )
    assert (best.f1 if best else 0) == pytest.approx(max(f1 for _, _, f1 in every))
    assert (precise.recall if precise else 0) == max([0, *(r for p, r, _ in every if p >= least)])
    assert (complete.precision if complete else 0) == max(
        [0, *(p for p, r, _ in every if r >= least)]
    )
    matrix = confusion_matrix(judged)
    assert (matrix[:2].sum(), matrix[:, :2].sum()) == (len(objects), len(detections))


def test_a_wrong_class_is_one_confusion_and_not_two_mistakes():
    here, there = (0, 0, 10, 10), (50, 50, 60, 60)
    split = split_of([(0, 0, here), (1, 0, here), (2, 1, here)])
    found = np.array([(0, 0, here, 0.9), (1, 1, here, 0.8), (2, 0, there, 0.7)], DETECTION)
    judged = Judged.of(found, split)
    assert confusion_matrix(judged).tolist() == [[1, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert judged.best_f1().confidence == 0.85
    assert judged.at(0.5).false_alarms_per_image == 2 / 3
