"""YOLOv5u, YOLOv8, YOLO11, YOLO26 and YOLOX."""

import pytest
import torch

from nasx.common.errors import NasxError
from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.models.detector import Deployed, Detector, untrained
from nasx.models.heads.base import product_logits
from nasx.spec.candidate import Candidate
from tests.support.onnx_ops import assert_tensorrt_8_reads


def parameters(network):
    return sum(weight.numel() for weight in network.parameters())


def counted(spec, classes):
    with torch.device("meta"):
        return parameters(Detector(spec, classes))


@pytest.mark.parametrize(
    ("name", "at_80", "folded", "at_1"),
    [
        ("yolov5-n", 1_872_157, 1_867_405, 1_765_270),
        ("yolov5-s", 7_235_389, 7_225_885, 7_022_326),
        ("yolov5u-n", 2_654_800, 2_649_184, 2_508_643),
        ("yolov5u-s", 9_153_136, 9_142_480, 9_122_563),
        ("yolov8-n", 3_157_184, 3_151_888, 3_011_027),
        ("yolov8-s", 11_166_544, 11_156_528, 11_135_971),
        ("yolo11-n", 2_624_064, 2_616_232, 2_590_019),
        ("yolo11-s", 9_458_736, 9_443_744, 9_428_163),
        ("yolo26-n", 2_572_280, 2_408_932, 2_504_190),
        ("yolo26-s", 10_009_784, 9_496_140, 9_948_638),
        ("yolox-nano", 912_159, 904_463, 896_754),
        ("yolox-tiny", 5_055_855, 5_047_191, 5_032_866),
        ("yolox-s", 8_968_255, 8_956_703, 8_937_682),
    ],
)
def test_presets_have_their_makers_sizes(name, at_80, folded, at_1):
    spec = Candidate.preset(name)
    assert (counted(spec, 80), counted(spec, 1)) == (at_80, at_1)
    shipped = Deployed(Detector(spec, 80)).detector
    unused = getattr(shipped.head, "one_to_one", torch.nn.Identity())
    assert parameters(shipped) - parameters(unused) == folded


def test_a_stage_has_its_own_width_and_repeats():
    spec = Candidate.preset("yolov8-n")
    changed = spec.changed({"stages.stride_32.width": 0.5, "stages.stride_8.repeats": 1})
    assert (changed.channels, changed.repeats) == ((16, 32, 64, 128, 128), (1, 1, 2, 1))
    assert changed.architecture() != spec.architecture()
    assert counted(changed, 1) < 0.7 * counted(spec, 1)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("yolo11-n", {"rfcr.inputs": 4}),
        ("yolo11-n", {"neck.ghost_ratio": 2, "neck.fusion": "iaff", "stages.stride_4.width": 0.3}),
        ("yolo26-n", {"ghost_ratio": 3, "head.end_to_end": True, "stages.stride_32.width": 1.53}),
        ("yolov8-n", {"head.scales": 2, "separable": True, "head.kind": "yolox"}),
        ("yolox-nano", {"neck.kind": "bifpn", "head.kind": "yolo11"}),
    ],
)
def test_their_parts_combine_with_the_papers_and_export_for_tensorrt_8(name, changes):
    spec = Candidate.preset(name).changed(changes | {"image_size": "96x64"})
    graph = to_onnx(untrained(spec, 2), ["a", "b"])
    assert_tensorrt_8_reads(graph)
    assert graph.graph.output[0].type.tensor_type.shape.dim[1].dim_value == 6


def test_only_yolo26_is_end_to_end():
    with pytest.raises(NasxError, match="the head 'yolo11' has no use for end_to_end"):
        Candidate.preset("yolo11-n").changed({"head.end_to_end": True})


def test_the_logit_of_a_product_is_exact_at_both_ends():
    first, second = torch.cartesian_prod(*[torch.tensor([-30.0, -3, 0, 4, 25])] * 2).T
    wanted = (first.double().sigmoid() * second.double().sigmoid()).logit()
    torch.testing.assert_close(product_logits(first, second), wanted.float(), atol=1e-3, rtol=0)
