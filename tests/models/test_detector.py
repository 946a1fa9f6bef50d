import math

import pytest
import torch
from torch import nn

from nasx.models.blocks.conv import GhostConv
from nasx.models.blocks.cpu_conv import Conv2d
from nasx.models.blocks.fusion import AttentionFusion
from nasx.models.counts import count, count_by_fvcore
from nasx.models.detector import Detector
from nasx.spec.candidate import Candidate


@pytest.mark.parametrize(
    ("name", "parameters", "gflops"),
    [
        ("yoga-n", 1_972_806, 4.703),
        ("yoga-s", 7_617_825, 16.162),
        ("yoga-m", 16_369_837, 33.895),
        ("yoga-l", 33_707_589, 70.425),
        ("yolov5-n", 1_872_157, 4.468),
        ("yolov5-s", 7_235_389, 16.434),
        ("yolov5-m", 21_190_557, 48.872),
        ("yolov5-l", 46_563_709, 108.994),
    ],
)
def test_presets_have_the_published_sizes(name, parameters, gflops):
    counts = count(Detector(Candidate.preset(name), 80))
    assert counts.parameters == parameters
    assert 2 * counts.macs / 1e9 == pytest.approx(gflops, rel=0.001)


@pytest.mark.parametrize(
    ("name", "fusion", "parameters"),
    [("yolov5-n", "iaff", 1_898_397), ("yoga-n", "concat", 1_924_758)],
)
def test_ablation_sizes(name, fusion, parameters):
    model = Detector(Candidate.preset(name).changed({"neck.fusion": fusion}), 80)
    assert sum(weight.numel() for weight in model.parameters()) == parameters


@pytest.mark.parametrize("ratio", [2, 3, 4, 8])
@pytest.mark.parametrize("channels", [2, 11, 24])
def test_ghost_conv_keeps_its_real_channels_first(ratio, channels):
    block, x = GhostConv(4, channels, ratio=ratio).eval(), torch.randn(1, 4, 6, 6)
    assert block(x).shape[1] == channels
    assert torch.equal(block(x)[:, : math.ceil(channels / ratio)], block.primary(x))


@pytest.mark.parametrize("name", ["yoga-n", "yolo11-n", "yolo-ret-m0.75"])
def test_fvcore_gives_the_same_counts(name):
    model = Detector(Candidate.preset(name).changed({"image_size": "96x64"}), 3)
    assert count(model) == count_by_fvcore(model)


def test_iaff_is_the_papers_formula():
    block, (x, y) = AttentionFusion(8, passes=2).eval(), torch.randn(2, 2, 8, 4, 4)
    a = block.passes[0](x + y)
    b = block.passes[1](a * x + (1 - a) * y)
    torch.testing.assert_close(block(x, y), b * x + (1 - b) * y)


def test_decoding_puts_a_box_at_its_cell():
    head = Detector(Candidate(width=0.1, depth=0.1, image_size="96x64"), 2).head
    logits = [torch.zeros(1, 21, 64 // stride, 96 // stride) for stride in head.strides]
    logits[1][0, 7 * 2 + 4, 1, 3] = 20  # stride 16, third anchor, row 1, column 3
    output = head.decode(logits)[0]
    assert output[:, output[4].argmax()].tolist() == [3.5 * 16, 1.5 * 16, 59, 119, 0.5, 0.5]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    ("inputs", "outputs", "kernel", "groups", "bias", "size"),
    [
        (6, 6, 5, 6, False, (7, 9)),
        (5, 15, 5, 5, False, (2, 3)),
        (1, 2, 5, 1, False, (4, 4)),
        (6, 4, 1, 1, True, (5, 4)),
        (200, 8, 1, 1, False, (2, 2)),
    ],
)
def test_fast_convolutions_equal_torchs(layout, inputs, outputs, kernel, groups, bias, size):
    torch.manual_seed(0)
    conv = Conv2d(inputs, outputs, kernel, 1, kernel // 2, groups=groups, bias=bias)
    x = torch.randn(3, inputs, *size).contiguous(memory_format=layout).requires_grad_()
    grad = torch.randn(3, outputs, *size)
    ours, torchs = (
        [y, *torch.autograd.grad(y, [x, *conv.parameters()], grad)]
        for y in (conv(x), nn.Conv2d.forward(conv, x))
    )
    torch.testing.assert_close(ours, torchs, atol=1e-4, rtol=1e-4)
