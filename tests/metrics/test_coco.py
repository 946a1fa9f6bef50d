import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from nasx import api
from nasx.data.dataset import BOX, Split
from nasx.data.loading import load_dataset
from nasx.metrics import detections
from nasx.metrics.coco import coco_matches, coco_rankings, score
from nasx.metrics.detections import DETECTION, read_results, write_results, xywh
from nasx.metrics.ranking import mean_ap
from nasx.metrics.voc import voc_rankings
from tests.support import scenes

REFERENCE = [
    *(0.5045806987249628, 0.6969727247299577, 0.5729816669904824, 0.5856257209410443),
    *(0.5193996948036719, 0.5013978986347466, 0.38681277964578054, 0.5936795762842003),
    *(0.595352982877607, 0.6398109626113442, 0.5664205978994309, 0.5642905982905982),
]


def perfect(split):
    return np.array([(b["image"], b["label"], b["xyxy"], 0.9) for b in split.boxes], DETECTION)


def random_split(rng, images, boxes):
    rows = np.zeros(boxes, BOX)
    rows["image"], rows["label"] = (
        np.sort(rng.integers(images, size=boxes)),
        rng.integers(2, size=boxes),
    )
    corner, size = rng.uniform(0, 800, (boxes, 2)), rng.uniform(5, 150, (boxes, 2))
    rows["xyxy"], rows["area"] = np.hstack([corner, corner + size]), size.prod(1)
    return Split([""] * images, list(range(images)), [0, 1, 2], np.full((images, 2), 1000), rows)


def test_the_twelve_reference_figures(shared):
    folder = shared / "data" / "coco_eval_reference"
    found = api.evaluate(
        data=folder / "instances_val2014_100.json",
        detections=folder / "instances_val2014_fakebbox100_results.json",
    )
    assert list(vars(found.scores).values())[:12] == pytest.approx(REFERENCE, abs=1e-12)


def by_pycocotools(found, split):
    def document(rows, **columns):
        columns |= {"id": np.arange(len(rows)) + 1, "bbox": xywh(rows["xyxy"])}
        columns |= {"image_id": rows["image"], "category_id": rows["label"]}
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        coco = COCO()
        coco.dataset = {
            "images": [{"id": image} for image in range(len(split))],
            "categories": [{"id": label} for label in split.category_ids],
            "annotations": [dict(zip(columns, row, strict=True)) for row in values],
        }
        coco.createIndex()
        return coco

    boxes = split.boxes
    truth = document(boxes, area=boxes["area"], iscrowd=boxes["crowd"] | boxes["difficult"])
    results = document(found, area=xywh(found["xyxy"])[:, 2:].prod(1), score=found["score"])
    evaluation = COCOeval(truth, results, "bbox")
    evaluation.params.maxDets = [1, 10, split.detection_cap]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation


def figures_of(evaluation):
    """The twelve, and then AP by class. `summarize` would take AP at 100 whatever the cap."""
    precision, recall = evaluation.eval["precision"][..., -1], evaluation.eval["recall"]
    parts = [precision[..., 0], precision[0, ..., 0], precision[5, ..., 0]]
    parts += [precision[..., size] for size in (1, 2, 3)]
    parts += [recall[:, :, 0, cap] for cap in (0, 1, 2)]
    parts += [recall[:, :, size, -1] for size in (1, 2, 3)]
    parts += [precision[:, :, label, 0] for label in range(precision.shape[2])]
    return [part[part > -1].mean() if (part > -1).any() else None for part in parts]


def assert_equals_pycocotools(found, split):
    evaluation, scores = by_pycocotools(found, split), score(found, split)
    figures = list(vars(scores).values())[:12] + scores.ap_per_class
    assert figures == pytest.approx(figures_of(evaluation), abs=1e-12)
    objects = np.full(len(found), -1)
    for entry in filter(None, evaluation.evalImgs):
        if entry["aRng"] == evaluation.params.areaRng[0]:
            objects[np.array(entry["dtIds"], int) - 1] = entry["dtMatches"][0] - 1
    assert coco_matches(found, split).objects[0].tolist() == objects.tolist()


@pytest.mark.parametrize(("seed", "images"), [(0, 20), (1, 20), (2, 1)])
def test_the_figures_equal_pycocotools(seed, images):
    rng = np.random.default_rng(seed)
    split = random_split(rng, images, 250)
    split.boxes["crowd"] = rng.random(250) < 0.1
    found = np.repeat(perfect(split), 2)
    found["xyxy"] += rng.uniform(-8, 8, (500, 1))
    found["score"] = rng.random(500).round(1)  # with ties
    assert 0.1 < score(found, split).ap < 0.9
    assert_equals_pycocotools(found, split)


@pytest.mark.parametrize("seed", range(8))
def test_so_they_do_with_equal_ious_borderline_sizes_and_detections_past_the_cap(seed):
    rng = np.random.default_rng(seed)

    def on_a_grid(count):
        corner = rng.integers(3, size=(count, 2))
        return 16 * np.hstack([corner, corner + rng.choice([1, 2, 3, 4, 6, 7], (count, 2))])

    split = random_split(rng, 2, 40)
    split.boxes["xyxy"] = on_a_grid(40)
    split.boxes["area"] = xywh(split.boxes["xyxy"])[:, 2:].prod(1) * rng.choice([0.5, 1], 40)
    split.boxes["crowd"], split.boxes["difficult"] = rng.random((2, 40)) < 0.06
    found = np.zeros(400, DETECTION)
    found["image"] = rng.choice(2, 400, p=[0.3, 0.7])
    found["label"] = rng.choice(3, 400, p=[0.6, 0.3, 0.1])
    found["xyxy"], found["score"] = on_a_grid(400), rng.random(400).round(1)
    assert_equals_pycocotools(found, split)


@pytest.mark.parametrize("count", [0, 7, 20])
def test_results_are_read_as_they_were_written(tmp_path, monkeypatch, count):
    monkeypatch.setattr(detections, "_CHUNK", 7)
    split = random_split(np.random.default_rng(0), 5, 20)
    write_results(tmp_path / "found.json", perfect(split)[:count], split)
    found = read_results(tmp_path / "found.json", split)
    for field in DETECTION.names:
        np.testing.assert_allclose(found[field], perfect(split)[field][:count], atol=2e-3)


def test_detecting_nothing_scores_zero():
    scores = score(np.empty(0, DETECTION), random_split(np.random.default_rng(0), 3, 30))
    assert (scores.ap, scores.ap50, scores.ap_per_class) == (0, 0, [0, 0, None])


def test_a_crowded_image_is_not_cut_at_100():
    split = random_split(np.random.default_rng(0), 1, 400)
    scores = score(perfect(split), split)
    assert (scores.ap, scores.cap) == (pytest.approx(1), 600)


def test_missing_a_difficult_object_costs_nothing():
    split = random_split(np.random.default_rng(0), 5, 20)
    split.boxes["difficult"][:10] = True
    assert score(perfect(split)[10:], split).ap == pytest.approx(1)


@pytest.mark.parametrize("write", [scenes.write_yolo, scenes.write_voc, scenes.write_coco])
def test_a_sets_own_labels_score_one(tmp_path, write):
    root = write(tmp_path / "set", scenes.splits(train=3, val=4))
    split = load_dataset(root).split("val")
    write_results(tmp_path / "found.json", perfect(split), split)
    assert api.evaluate(data=root, detections=tmp_path / "found.json").scores.ap == pytest.approx(1)


def test_results_carry_the_users_ids_and_strange_ones_are_named(tmp_path):
    root, file = tmp_path / "set", tmp_path / "found.json"
    scenes.write_coco(root, scenes.splits(train=2, val=1), category_ids=(0, 90), first_id=2**60)
    split = load_dataset(root).split("val")
    write_results(file, perfect(split), split)
    rows = json.loads(file.read_text())
    assert {(row["image_id"], row["category_id"]) for row in rows} == {(2**60, 0), (2**60, 90)}
    for change, message in [
        ({"image_id": 5}, "on image 5"),
        ({"category_id": 1}, "category_id 1"),
        ({"score": None}, "needs image_id"),
    ]:
        file.write_text(json.dumps([rows[0] | change]))
        with pytest.raises(api.NasxError, match=message):
            api.evaluate(data=root, detections=file)


@pytest.mark.parametrize("seed", range(3))
def test_a_resample_scores_as_the_images_that_it_repeats(seed):
    rng = np.random.default_rng(seed)
    split = random_split(rng, 6, 60)
    split.boxes["difficult"] = rng.random(60) < 0.2
    found = np.repeat(perfect(split), 2)
    found["xyxy"] += rng.uniform(-8, 8, (120, 1))
    found["score"] = rng.random(120)
    kept = np.array([1, 0, 1, 1, 0, 0], bool)
    again = found[kept[found["image"]]]
    again["image"] = np.cumsum(kept)[again["image"]] + 5
    wanted = score(np.append(found, again), split.joined(split.subset(kept)))
    weights = 1 + kept[None].astype(np.int32)
    rankings = [coco_rankings(found, split, n) for n in (10, 1)] + [voc_rankings(found, split)]
    figures = [mean_ap(ranking, weights)[0] for ranking in rankings]
    assert figures == pytest.approx([wanted.ap, wanted.ap50, wanted.voc_ap50], abs=1e-9)


def test_voc_ap50_by_hand():
    rows = np.zeros(4, BOX)
    rows["xyxy"] = [[100 * i, 0, 100 * i + 50, 50] for i in range(4)]
    rows["area"], rows["difficult"] = 2500, [False, False, False, True]
    split = Split([""], [0], [0], np.full((1, 2), 1000), rows)
    # A hit, a difficult object twice, a duplicate, a hit. The third object is missed.
    found = perfect(split)[[0, 3, 3, 0, 1]]
    found["score"] = [0.9, 0.8, 0.7, 0.6, 0.5]
    assert score(found, split).voc_ap50 == pytest.approx(1 / 3 + 2 / 3 / 3)
