"""Children that are fitted to their parents."""

from functools import partial

import numpy as np
import pytest
import torch

from nasx import api
from nasx.artifacts.lookup import resolve
from nasx.data.loading import load_dataset
from nasx.models.detector import Detector, untrained
from nasx.models.inheriting.channel_choice import NONE, counterparts, most_telling
from nasx.models.inheriting.regression import fit_to_parent
from nasx.spec.candidate import Candidate
from nasx.spec.descent import can_descend
from nasx.training.job import TrainingJob, sample_loss
from nasx.training.objects import Objects
from nasx.training.start import FromModel

FAMILIES = ["yolov5-n", "yolov8-n", "yolo26-n", "yolox-nano"]


def random(*shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def test_a_copy_of_a_kept_channel_and_one_that_the_loss_ignores_are_dropped_first():
    first, second, ignored = random(500, 3).T
    outputs = torch.stack([first, 2 * first, second, 3 * ignored], 1)
    kept = most_telling(outputs, torch.diag(torch.tensor([1.0, 1, 1, 0])), 2).tolist()
    assert kept in ([0, 2], [1, 2])


def test_a_childs_channels_are_recognised_in_any_order():
    theirs = random(200, 3)
    found, likeness = counterparts(torch.cat([theirs[:, [2, 0, 1]], random(200, 1)], 1), theirs)
    assert found.tolist() == [2, 0, 1, NONE] and likeness.tolist() == pytest.approx([1, 1, 1, 0])


def fitted_error(family, changes):
    """The error of a child's coarsest logits, as a share of their own spread."""
    spec = Candidate.preset(family).changed({"image_size": 64, "width": 0.125, "depth": 0.67})
    assert can_descend(spec.changed(changes), spec)
    parent, child = untrained(spec, 2), Detector(spec.changed(changes), 2).eval()
    images = random(8, 3, 64, 64) * random(8, 3, 1, 1)
    objects = Objects(np.arange(8), np.arange(8) % 2, np.array([[8.0, 8, 48, 56]] * 8))
    child.head.training = True
    fit_to_parent(child, parent, [(images, partial(sample_loss, objects))])
    with torch.no_grad():
        found = child.eval()(images)[-1]
        wanted = parent(images)[spec.strides.index(child.spec.strides[-1])]
    return float((found - wanted).square().mean() / wanted.var((0, 2, 3)).mean())


@pytest.mark.parametrize("family", FAMILIES)
def test_an_added_rfcr_changes_nothing(family):
    assert fitted_error(family, {"rfcr.inputs": 4}) < 1e-3


@pytest.mark.parametrize("family", ["yolov5-n", "yolo26-n"])
def test_nor_does_dropping_the_coarsest_output(family):
    assert fitted_error(family, {"head.scales": 2, "head.max_stride": 16}) < 1e-3


@pytest.mark.parametrize("family", FAMILIES)
def test_every_cut_at_once_still_follows_the_parent(family):
    cuts = {f"stages.stride_{stride}.width": 0.75 for stride in (4, 8, 16, 32)}
    cuts |= {"stages.stride_8.repeats": 1, "head.scales": 2}
    cuts |= {} if family == "yolox-nano" else {"ghost_ratio": 2}
    assert fitted_error(family, cuts) < 0.2


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "cuts",
    [
        {f"stages.stride_{stride}.repeats": 0 for stride in (4, 8, 16, 32)} | {"neck.blocks": 0},
        {"backbone.truncate": 2},
        {"head.scales": 4},
    ],
)
def test_a_child_without_whole_parts_or_with_a_finer_output_follows_the_parent(family, cuts):
    assert fitted_error(family, cuts) < 0.3


@pytest.mark.parametrize("family", FAMILIES[1:])
@pytest.mark.parametrize("depth", [0, 1])
def test_so_does_one_with_shallower_towers(family, depth):
    assert fitted_error(family, {"head.tower_depth": depth}) < 0.3


def test_a_narrower_child_of_a_trained_model_detects_without_any_training(trained, shapes):
    parent = resolve(trained.folder).trained
    child = parent.candidate.changed({"stages.stride_16.width": 0.5, "stages.stride_32.width": 0.5})
    trainer = TrainingJob(child, FromModel(parent), load_dataset(shapes), 0).trainer()
    parameters = sum(weight.numel() for weight in trainer.model.parameters())
    assert parameters < 0.4 * api.inspect(trained.folder).parameters
    assert trainer.validate()[0].ap50 > 0.8 * trained.ap50


@pytest.mark.parametrize(
    "changes", [{"width": 0.5}, {"neck.fusion": "aff"}, {"head.kind": "yolox"}, {"depth": 1}]
)
def test_a_larger_or_another_network_is_no_descendant(changes):
    parent = Candidate.preset("yolov5-n")
    assert not can_descend(parent.changed(changes), parent)
