"""The children that nasx exports can be read back."""

import onnx
import pytest
import torch

from nasx import api
from nasx.deploy.onnx.metadata import set_entries
from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.deploy.quantisation.half import to_half
from nasx.deploy.targets.target import target_named
from nasx.models.detector import Decoding, untrained
from nasx.spec.candidate import Candidate
from nasx.spec.descent import Parent

NARROWED = {"child.width_4": 0.5, "child.width_8": 0.75, "child.width_32": 0.5, "child.scales": 2}
NARROWED |= {"child.blocks_16": 1}
IMAGE = torch.rand(1, 3, 64, 96, generator=torch.Generator().manual_seed(0))


def exported_child(preset, params):
    spec = Candidate.preset(preset).changed({"image_size": "96x64", "depth": 0.67})
    child = untrained(Parent(spec=spec).child(params, "test"), 2)
    if child.rfcr:
        child.rfcr.weights.data = torch.linspace(-1, 2, len(child.rfcr.weights))
    return child, to_onnx(child, ["a", "b"])


def assert_read_back(child, graph, tolerance=1e-3):
    onnx.save(graph, "child.onnx")
    found = api.load("child.onnx")(IMAGE)
    torch.testing.assert_close(found, Decoding(child)(IMAGE), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("preset", ["yolov5-n", "yolo26-n"])
def test_one_with_every_cut_at_once(preset):
    child, graph = exported_child(
        preset, NARROWED | {"child.ghost_ratio": 2, "child.rfcr_inputs": 4}
    )
    assert_read_back(child, graph)
    assert_read_back(child, to_half(graph), 0.05)


@pytest.mark.parametrize("preset", ["yolox-nano", "yolo11-n"])
def test_one_with_the_fewest_layers(preset):
    params = {f"child.blocks_{stride}": 0 for stride in (4, 8, 16, 32)}
    params |= {"child.neck_blocks": 0, "child.tower_depth": 0, "child.truncate": 2}
    assert_read_back(*exported_child(preset, params | {"child.max_stride": 16}))


@pytest.mark.parametrize("preset", ["yolov5-n", "yolo11-n", "yolox-nano"])
def test_a_narrowed_one_by_its_shapes_alone_as_release_0_3_wrote_it(preset):
    child, graph = exported_child(preset, NARROWED)
    entries = {each.key: each.value for each in graph.metadata_props if each.key != "network"}
    onnx.helper.set_model_props(graph, entries)
    assert_read_back(child, graph)


def test_one_that_a_target_padded_or_whose_description_is_damaged():
    child, graph = exported_child("yolov5-n", NARROWED)
    assert_read_back(child, target_named("isaac_ros").fitted(graph))
    assert api.load("child.onnx").classes == ["a", "b"]
    set_entries(graph, network="{")
    assert_read_back(child, graph)


def test_a_graph_that_was_edited_since_is_refused():
    _, graph = exported_child("yolov5-n", NARROWED)
    next(node for node in graph.graph.node if node.op_type == "Sigmoid").op_type = "Relu"
    onnx.save(graph, "edited.onnx")
    with pytest.raises(api.NasxError, match="no longer computes"):
        api.load("edited.onnx")
