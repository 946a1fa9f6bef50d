import json

import numpy as np
import pytest

from nasx import api
from nasx.data.dataset import BOX, Split
from nasx.data.loading import load_dataset
from nasx.metrics.coco import coco_rankings, score
from nasx.metrics.detections import DETECTION, write_results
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


@pytest.mark.parametrize(("seed", "images"), [(0, 20), (1, 20), (2, 1)])
def test_the_fast_evaluator_equals_pycocotools(seed, images):
    rng = np.random.default_rng(seed)
    split = random_split(rng, images, 250)
    split.boxes["crowd"] = rng.random(250) < 0.1
    found = np.repeat(perfect(split), 2)
    found["xyxy"] += rng.uniform(-8, 8, (500, 1))
    found["score"] = rng.random(500).round(1)  # with ties
    slow, fast = (vars(score(found, split, fast=fast)) for fast in (False, True))
    assert 0.1 < slow["ap"] < 0.9
    assert fast.pop("ap_per_class") == pytest.approx(slow.pop("ap_per_class"), abs=1e-12)
    assert fast == pytest.approx(slow, abs=1e-12)


@pytest.mark.parametrize("fast", [False, True])
def test_detecting_nothing_scores_zero(fast):
    scores = score(np.empty(0, DETECTION), random_split(np.random.default_rng(0), 3, 30), fast=fast)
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
