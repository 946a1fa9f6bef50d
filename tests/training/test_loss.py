import numpy as np
import pytest
import torch
from torchvision.ops import box_convert, complete_box_iou, generalized_box_iou

from nasx.data.letterbox import Letterbox
from nasx.inference.detect import suppress
from nasx.models.detector import Detector
from nasx.spec.candidate import Candidate
from nasx.training.anchors import fit_anchors
from nasx.training.losses.aligned import align
from nasx.training.losses.anchors import assign
from nasx.training.losses.choice import loss_for
from nasx.training.losses.overlap import iou, padded
from nasx.training.objects import Objects

SPEC = Candidate(width=0.0625, depth=0.1, image_size="96x64")


def zeros(fields, **options):
    return [torch.zeros(2, fields, 64 // s, 96 // s, **options) for s in SPEC.strides]


def detection_loss(logits, objects, head, recipe):
    return loss_for(recipe, head)(logits, objects, head, recipe)


def objects(*boxes):
    count = len(boxes)
    return Objects(np.ones(count, int), np.zeros(count, int), np.array(boxes, float).reshape(-1, 4))


@pytest.mark.parametrize(
    ("kind", "theirs"), [("ciou", complete_box_iou), ("giou", generalized_box_iou)]
)
def test_overlaps_are_torchvisions(kind, theirs):
    a, b = torch.rand(2, 200, 4, generator=torch.Generator().manual_seed(0)) + 0.05
    wanted = theirs(*(box_convert(x, "cxcywh", "xyxy") for x in (a, b))).diagonal()
    found = iou(a[:, :2], a[:, 2:], b[:, :2], b[:, 2:], kind)
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)


def test_a_box_trains_its_cell_and_the_two_nearer_neighbours():
    # Centre (18, 30) is at 2.25, 3.75 cells. At 6x8 px it fits the anchors 10x13 and 16x30.
    head = Detector(SPEC, 2).head
    fine, *coarse = assign(objects([15, 26, 21, 34]), head, head.grid(zeros(21)), 4)
    found = set(zip(*np.unravel_index(fine.rows, (2, 8, 12, 3)), strict=True))
    assert found == {(1, y, x, a) for y, x in [(3, 2), (3, 1), (4, 2)] for a in (0, 1)}
    assert not any(len(matches.rows) for matches in coarse)


def test_darknet_gives_a_box_one_anchor_and_spares_near_misses():
    spec = SPEC.changed({"head.kind": "yolov3", "recipe": "yolo-ret"})
    head, box = Detector(spec, 2).head, objects([10, 2, 70, 46])  # the anchor 62x45, nearly
    assert [list(m.rows) for m in assign(box, head, head.grid(zeros(21)), None)] == [
        [],
        [((4 + 1) * 6 + 2) * 3 + 1],
        [],
    ]
    logits = zeros(21, requires_grad=True)
    detection_loss(logits, box, head, spec.recipe)[1].backward()
    assert logits[1].grad[1, 7 + 4, 1, :4].sign().tolist() == [1, 0, -1, 0]
    assert (logits[1].grad[0, 7 + 4] > 0).all()


def test_aligned_assignment_keeps_to_an_object_and_finds_one_smaller_than_a_cell():
    head = Detector(SPEC.changed({"head.kind": "anchor_free"}), 2).head
    logits = zeros(6)
    grid = head.grid(logits)
    truth = padded(objects([40, 8, 80, 48], [15, 15, 17, 17]), 2, torch.device("cpu"))
    owners, targets = align(head.predictions(logits)[0], truth, grid)
    large, small = (grid.centres[0][:, (targets[1] > 0) & (owners[1] == i)] for i in (0, 1))
    assert not targets[0].any() and (large.shape[1], small.shape[1]) == (20, 5)
    assert (large - torch.tensor([[60], [28]])).abs().max() < 20 and (small - 16).abs().max() < 8


@pytest.mark.parametrize(
    ("changes", "terms"),
    [
        ({}, [0, 1, 0]),
        ({"recipe.loss": "darknet"}, [0, 1, 0]),
        ({"head.kind": "anchor_free"}, [0, 0, 1]),
        ({"recipe.loss": "aligned"}, [0, 0, 1]),
        ({"head.kind": "yolov8"}, [0, 0, 1]),
        ({"head.kind": "yolo26"}, [0, 0, 1]),
        ({"head.kind": "yolox"}, [0, 0, 1]),
    ],
)
def test_a_batch_without_objects_trains_only_the_score(changes, terms):
    spec = SPEC.changed(changes)
    model = Detector(spec, 2)
    losses = detection_loss(model(torch.rand(2, 3, 64, 96)), objects(), model.head, spec.recipe)
    losses.sum().backward()
    assert (losses > 0).tolist() == terms
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize("changes", [{"head.kind": "yolo26"}, {"recipe.loss": "darknet"}])
def test_a_crowd_has_the_same_loss_when_it_is_taken_in_parts(changes, monkeypatch):
    spec, rng = SPEC.changed(changes), np.random.default_rng(0)
    corners = rng.uniform(0, 50, (40, 2))
    crowd = objects(*np.hstack([corners, corners + rng.uniform(2, 40, (40, 2))]))
    model = Detector(spec, 2)
    logits = model(torch.rand(2, 3, 64, 96))
    whole = detection_loss(logits, crowd, model.head, spec.recipe)
    monkeypatch.setattr("nasx.training.losses.overlap._MOST_PAIRS", 1000)
    assert torch.equal(detection_loss(logits, crowd, model.head, spec.recipe), whole)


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


def test_a_wrong_class_that_is_sure_of_itself_is_still_pushed_down():
    spec = SPEC.changed({"head.kind": "yolox"})
    head = Detector(spec, 2).head
    logits = zeros(7)
    for scale in logits:
        scale[:, 6] = 20
        scale.requires_grad_()
    detection_loss(logits, objects([40, 8, 80, 48]), head, spec.recipe).sum().backward()
    assert sum(scale.grad[:, 6].sum() for scale in logits) > 0.1
