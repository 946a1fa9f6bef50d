import math

import numpy as np
import pytest
import torch

from nasx.spec.recipes import RECIPES
from nasx.training.checkpoint import checkpoint_bytes, restore_checkpoint
from nasx.training.schedule import Schedule
from tests.support.trainers import trainer_for

QUICK = {"recipe.epochs": 40, "recipe.augment.colour": 0}


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("yolov5-n", {"head.kind": "anchor_free"}),
        ("yolov4-tiny-rfcr", {"recipe.loss": "darknet", "recipe.box_gain": 5}),
        ("yolov5-n", {"head.kind": "yolov3", "neck.kind": "bifpn", "recipe.box_loss": "giou"}),
        (
            "yolov5-n",
            {"recipe": "yoga-n", "recipe.accumulate_to": 1, "recipe.batch_size": 8}
            | {"recipe.epochs": 70, "recipe.objectness_gain": 10, "recipe.class_gain": 5}
            | {
                "recipe.learning_rate": 0.03,
                "recipe.fit_anchors": True,
                "recipe.augment.mosaic": 0.3,
            },
        ),
    ],
)
def test_each_head_loss_and_optimiser_learns(shapes, preset, changes):
    trainer = trainer_for(shapes, preset, **QUICK | changes)
    while len(trainer.history) < trainer.epochs:
        trainer.run_epoch()
    scores = trainer.validate()[0]
    assert scores.ap50 > 0.6 and scores.voc_ap50 == pytest.approx(scores.ap50, abs=0.05)


@pytest.mark.parametrize(
    ("preset", "recipe"),
    [
        ("yolov5-n", "yoga-m"),
        ("yolov4-tiny", "yolov4-tiny"),
        ("yolo-ret-m1.4", "yolo-ret-adversarial"),
    ],
)
def test_a_papers_recipe_resumes_to_the_same_weights(shapes, preset, recipe):
    def fresh():
        changes = {"recipe": recipe, "recipe.epochs": 3, "recipe.batch_size": 16, "image_size": 32}
        return trainer_for(shapes, preset, **changes)

    whole, resumed = fresh(), fresh()
    whole.run_epoch()
    restore_checkpoint(resumed, checkpoint_bytes(whole))
    for trainer in (whole, whole, resumed, resumed):
        trainer.run_epoch()
    torch.testing.assert_close(
        resumed.shipped.state_dict(), whole.shipped.state_dict(), rtol=0, atol=0
    )


def test_imagenet_weights_wait_for_the_second_phase(shapes):
    changes = {"recipe": "yolo-ret", "recipe.epochs": 3, "recipe.batch_size": 32, "image_size": 32}
    trainer = trainer_for(shapes, "yolo-ret-m1.4", **changes, **{"backbone.pretrained_blocks": 3})

    def moved():
        before = {
            name: value.clone() for name, value in trainer.model.backbone.state_dict().items()
        }
        trainer.run_epoch()
        after = trainer.model.backbone.state_dict()
        return {name[4:12] for name in after if not torch.equal(before[name], after[name])}

    assert moved() == {f"blocks.{stage}" for stage in (2, 3, 4, 5)}
    assert moved() >= {"conv_ste", "bn1.runn", "blocks.0"}


def test_the_average_lags_by_the_papers_ramp(shapes):
    trainer = trainer_for(shapes, **{"recipe.ema": 0.9999})
    own, kept = next(trainer.model.parameters()), next(trainer.shipped.parameters())
    own.data.fill_(1), kept.data.zero_()
    trainer.average.update(2000)
    assert kept.flatten()[0].item() == pytest.approx(1 - 0.9999 * (1 - 1 / math.e))


@pytest.mark.parametrize(
    ("name", "frozen", "rates"),
    [
        ("yoga-n", 0, {0: 0, 500: 0.005, 1000: 0.01, 50_500: 0.00505, 99_999: 0.0001}),
        ("yoga-s", 0, {99_999: 0.002}),
        ("yolo-ret", 40_000, {0: 0.001, 20_000: 0.0005, 39_999: 0, 40_000: 0.0001, 99_999: 0}),
        ("yolov4-tiny", 0, {79_000: 0.00261, 81_000: 0.000261, 91_000: 0.0000261}),
    ],
)
def test_the_papers_learning_rates(name, frozen, rates):
    recipe = RECIPES[name]
    found = [Schedule(recipe, 100_000, frozen).at(n).share * recipe.learning_rate for n in rates]
    np.testing.assert_allclose(found, list(rates.values()), atol=6e-6)
