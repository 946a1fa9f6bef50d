import numpy as np
import pytest
import torch
from torchvision.ops import box_convert, complete_box_iou

from nasx.data.letterbox import Letterbox
from nasx.models.detector import Detector
from nasx.spec.candidate import Candidate
from nasx.training.anchors import fit_anchors
from nasx.training.augment import Objects
from nasx.training.detect import suppress
from nasx.training.loss import assign, complete_iou, detection_loss

SPEC = Candidate(width=0.0625, depth=0.1, image_size="96x64")


def objects(*boxes):
    count = len(boxes)
    return Objects(np.ones(count, int), np.zeros(count, int), np.array(boxes, float).reshape(-1, 4))


def test_complete_iou_is_torchvisions():
    a, b = torch.rand(2, 200, 4, generator=torch.Generator().manual_seed(0)) + 0.05
    wanted = complete_box_iou(*(box_convert(x, "cxcywh", "xyxy") for x in (a, b))).diagonal()
    found = complete_iou(a[:, :2], a[:, 2:], b[:, :2], b[:, 2:])
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)


def test_a_box_trains_its_cell_and_the_two_nearer_neighbours():
    # Centre (18, 30) is at 2.25, 3.75 cells. At 6x8 px it fits the anchors 10x13 and 16x30.
    fine, *coarse = assign(objects([15, 26, 21, 34]), Detector(SPEC, 2).head, 4)
    found = set(zip(*np.unravel_index(fine.rows, (2, 8, 12, 3)), strict=True))
    assert found == {(1, y, x, a) for y, x in [(3, 2), (3, 1), (4, 2)] for a in (0, 1)}
    assert not any(len(matches.rows) for matches in coarse)


def test_a_batch_without_objects_trains_only_objectness():
    model = Detector(SPEC, 2)
    losses = detection_loss(model(torch.rand(2, 3, 64, 96)), objects(), model.head, SPEC.recipe)
    losses.sum().backward()
    assert (losses > 0).tolist() == [False, True, False]
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_anchors_fit_even_one_box():
    assert fit_anchors(np.array([[0, 0, 20.0, 30]])) == [[[20, 30]] * 3] * 3


def test_nms_is_per_class_and_answers_in_the_images_pixels():
    boxes = [[32, 32, 16, 16, 0.9, 0.6], [33, 32, 16, 16, 0.8, 0], [8, 20, 8, 8, 0.7, 0]]
    letterbox = Letterbox.fit(np.array([[1, 1], [640, 320]]), (64, 64))
    found = suppress(torch.tensor(boxes).T[None], np.array([1]), letterbox)
    assert found["label"].tolist() == [0, 0, 1]
    assert found["score"] == pytest.approx([0.9, 0.7, 0.6])
    assert found["xyxy"][:2].tolist() == [[240, 80, 400, 240], [40, 0, 120, 80]]
    assert not len(suppress(torch.zeros(1, 6, 3), np.array([1]), letterbox))
