"""Training from trained weights."""

import json
from pathlib import Path

import onnx
import pytest
import torch

from nasx import api
from nasx.models.detector import untrained
from nasx.models.inheriting.inherit import restore_norms
from nasx.spec.candidate import Candidate
from nasx.spec.recipes import FINETUNE, SHORT
from tests.support import scenes
from tests.support.listener import Listener, interrupt_at
from tests.support.scenes import put


def spec_of(trained):
    return Candidate.read(trained.folder / "spec.yaml")


def test_restored_norms_change_nothing_and_make_training_agree_with_inference():
    model = untrained(Candidate.preset("yolo26-n").changed({"neck.fusion": "aff"}), 2)
    images = torch.rand(8, 3, 96, 96, generator=torch.Generator().manual_seed(0)) ** 3
    with torch.no_grad():
        before = model(images)
        restore_norms(model, images.split(4))
        torch.testing.assert_close(model(images), before, atol=1e-3, rtol=1e-3)
        torch.testing.assert_close(model.train()(images)[:3], before, atol=0.01, rtol=0.01)


def test_a_coco_preset_learns_new_classes_at_once_and_its_export_says_whose_it_is(parents, shapes):
    done = api.train("yolox-nano", shapes, epochs=12, image_size=96)
    assert done.ap50 > 0.8 and spec_of(done).recipe.loss == "aligned"
    metadata = {
        entry.key: entry.value for entry in onnx.load(api.export(done.folder).path).metadata_props
    }
    assert metadata["license"] == "Apache-2.0"
    assert "yolox_nano.onnx" in json.loads(metadata["weights_from"])[0]["name"]


def test_so_does_the_users_yolov5_with_its_own_anchors_and_licence(parents, shapes):
    with pytest.raises(KeyboardInterrupt):
        progress = interrupt_at("Epoch 2 of")
        api.train(parents / "yolov5n.pt", shapes, epochs=12, image_size=96, progress=progress)
    done = api.train(parents / "yolov5n.pt", resume=True)
    assert done.ap50 > 0.8 and spec_of(done).head.anchors[0][0] == (10, 13)

    # Training it again starts where it started, and a descendant keeps the licence.
    listener = Listener()
    again = api.train(done.folder, epochs=1, progress=listener)
    assert "yolov5n.pt, which knows 0 of the 2 classes" in listener.text
    child = api.train("yolov5u-n", shapes, epochs=1, image_size=64, init=again.folder)
    assert "GPL" in api.inspect(child.folder).weights_from[0].licence


def test_cocos_classes_keep_their_rows_and_a_start_that_stays_best_is_kept(parents, shared):
    data = shared / "data/tiny_coco"
    ruinous = put(
        Path("s.yaml"), "base: yolox-nano\nimage_size: 160x160\nrecipe.learning_rate: 0.1"
    )
    done = api.train(ruinous, data, epochs=1)
    start = api.evaluate("yolox-nano", data, image_size="160x160").scores.ap
    assert done.best_epoch == 0 and done.last_ap < done.ap == pytest.approx(start, abs=0.002)
    assert api.evaluate(done.folder).scores.ap == pytest.approx(start, abs=0.002)


def test_the_recipe_follows_the_start_and_gives_way_to_the_users_values(trained, shapes, tiny_spec):
    assert Candidate.preset("yolox-nano").recipe == FINETUNE
    assert Candidate.preset("yolox-nano").changed({"coco_weights": None}).recipe == SHORT
    own = put(Path("own.yaml"), tiny_spec.read_text() + "recipe.augment.mosaic: 0")
    child = spec_of(api.train(own, shapes, epochs=1, init=trained.folder))
    assert child.recipe == FINETUNE.changed({"epochs": 1, "augment.mosaic": 0}).for_trunk()
    assert child.head.anchors == spec_of(trained).head.anchors
    assert api.inspect(trained.folder).weights_from == ()


@pytest.mark.parametrize("head", ["yolov8", "yolo26", "yolox"])
def test_each_new_head_learns_from_scratch(shapes, head):
    spec = f"base: yolov5-n\nwidth: 0.125\nimage_size: 64\nhead.kind: {head}\n"
    spec += f"head.end_to_end: {head == 'yolo26'}"
    assert api.train(put(Path("s.yaml"), spec), shapes, epochs=30).ap50 > 0.7


def test_a_checkpoint_and_a_coco_preset_are_baselines(parents, tiny_space, tmp_path):
    root = scenes.write_yolo(tmp_path / "data", scenes.splits(train=8, val=4), config=False)
    put(root / "classes.txt", "kite\nred\n")
    names = [f"{parents}/yolov5n.pt@96", "yolox-nano@64"]
    options = api.SearchOptions(
        space=tiny_space, data=str(root), epochs=1, trials=1, baseline=names
    )
    results = api.search(options)
    mine, preset = results.baselines
    assert (mine.given, mine.input_size, preset.given) == (True, "96x96", False)
    assert "GPL" in mine.weights_from[0].licence and preset.weights_from[0].licence == "Apache-2.0"
    recipe = api.inspect(f"run1:{preset.trial}").spec.recipe
    assert recipe == FINETUNE.changed({"epochs": 1, "frozen_stride": 16}).for_trunk()
    assert "licence: Apache-2.0" in api.write_report(results)[-1].read_text()
