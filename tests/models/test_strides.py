"""A network's outputs are any run of strides, and it has no layer that feeds none of them."""

import itertools

import pytest
import torch

from nasx import api
from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.models.detector import Decoding, Detector, untrained
from nasx.models.families import NECKS
from nasx.models.inheriting.inherit import Source, copy_weights
from nasx.search.costs.operations import Operations
from nasx.spec.candidate import Candidate
from nasx.spec.descent import Parent
from nasx.spec.model import STRIDES
from tests.support.onnx_ops import assert_tensorrt_8_reads

RUNS = [STRIDES[first:end] for first, end in itertools.combinations(range(5), 2)]
BASE = Candidate(width=0.125, depth=0.1, image_size="96x64")


def at(strides, **changes):
    return BASE.changed(changes | {"head.scales": len(strides), "head.max_stride": strides[-1]})


@pytest.mark.parametrize(
    "changes",
    [
        *({"neck.kind": kind} for kind in NECKS),
        {"neck.kind": "bifpn", "neck.repeats": 2},
        {"neck.kind": "none", "rfcr.inputs": 2},
        {"neck.kind": "none", "backbone.name": "darknet_tiny"},
        {"neck.kind": "none", "backbone.name": "mobilenetv3_small_050"},
    ],
    ids=str,
)
def test_every_run_has_its_outputs_and_no_idle_weight(changes):
    for strides in RUNS:
        model = Detector(at(strides, **changes), 2)
        logits = model(torch.rand(2, 3, 64, 96))
        assert [96 // x.shape[3] for x in logits] == list(strides)
        sum(x.sum() for x in logits).backward()
        assert not [name for name, weight in model.named_parameters() if weight.grad is None]


def test_without_its_coarsest_output_a_network_gives_the_same_other_boxes():
    whole, image = untrained(at((8, 16, 32)), 2), torch.rand(1, 3, 64, 96)
    cut = Detector(at((8, 16)), 2).eval()
    assert not cut.load_state_dict(whole.state_dict(), strict=False).missing_keys
    torch.testing.assert_close(Decoding(cut)(image), Decoding(whole)(image)[..., : 3 * (96 + 24)])


def test_a_head_with_a_finer_output_inherits_each_scale_by_its_stride():
    parent = untrained(at((8, 16, 32), **{"head.kind": "yolox"}), 2)
    child = Detector(at(STRIDES, **{"head.kind": "yolox"}), 2)
    copy_weights(child, ["a", "b"], Source("parent", parent.spec, ["a", "b"], parent.state_dict()))
    assert all(map(torch.equal, child.head.scales[1:].parameters(), parent.head.parameters()))


@pytest.mark.parametrize("recipe", ["short", "yolo-ret", "finetune"])
def test_each_loss_trains_strides_4_to_16_and_the_model_exports(recipe, shapes, tmp_path):
    (tmp_path / "fine.yaml").write_bytes(at((4, 8, 16), recipe=recipe).as_file())
    model = api.load(api.train("fine.yaml", shapes, epochs=1).folder).detector
    assert model.spec.strides == (4, 8, 16) and len(model.head.anchors_wh) == 3
    if recipe == "short":
        assert_tensorrt_8_reads(to_onnx(model, ["a", "b"]))


def test_anchors_stay_with_their_strides():
    rows = [[[2.0, 3.0]] * 3, [[5.0, 7.0]] * 3]
    spec = at((8, 16)).with_anchors(rows)
    assert [row[0] for row in spec.head.anchors_at((8, 16))] == [(2, 3), (5, 7)]
    assert at((8, 16)).head.anchors_at((8, 16)) == BASE.head.anchors[:2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"head.max_stride": 8}, "scales can be at most 2"),
        ({"head": {"scales": 2, "max_stride": 16, "anchors": [[[1, 1]] * 3] * 2}}, "from 8 to 32"),
    ],
)
def test_impossible_outputs_are_refused(changes, message):
    with pytest.raises(api.NasxError, match=message):
        BASE.changed(changes)


@pytest.mark.parametrize(
    ("params", "strides"),
    [
        ({"child.scales": 2}, (16, 32)),
        ({"child.max_stride": 16}, (8, 16)),
        ({"child.scales": 2, "child.max_stride": 16}, (16,)),
        ({"child.scales": 4, "child.max_stride": 16}, (4, 8, 16)),
        ({"child.scales": 4, "child.max_stride": 32}, STRIDES),
    ],
)
def test_a_childs_finest_and_coarsest_outputs_are_separate_axes(params, strides):
    own_anchors = BASE.with_anchors([[[2.0, 3.0]] * 3] * 3)
    head = Parent(spec=own_anchors).child(params, "test").head
    assert head.strides == strides and head.anchors_at((4, 8)) == (((1, 1.5),) * 3, ((2, 3),) * 3)


@pytest.mark.parametrize("preset", ["yolox-nano", "yolov5-n"])
def test_each_of_the_mildest_cuts_saves_work(preset):
    parent = Parent(spec=Candidate.preset(preset))
    cuts = parent.mildest_cuts()
    assert {"child.max_stride": 16} in cuts and {"child.width_32": 0.75} in cuts
    macs = [Operations.of(parent.child(cut, "test"), 2).macs for cut in cuts]
    assert max(macs) < Operations.of(parent.spec, 2).macs


@pytest.mark.parametrize(("given", "size"), [("1920x1080", "1920x1088"), (300, 320), (320, 320)])
def test_an_input_is_rounded_up_to_the_coarsest_stride(given, size):
    assert BASE.changed({"image_size": given}).image_size == size
