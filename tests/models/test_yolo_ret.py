import pytest
import timm
import torch

from nasx.common.errors import NasxError
from nasx.models.backbones import imagenet
from nasx.models.counts import count, size_bytes
from nasx.models.detector import Detector
from nasx.search.costs.operations import Operations
from nasx.spec.candidate import Candidate
from tests.support.needs import need

M075 = Candidate.preset("yolo-ret-m0.75")


def parameters(module):
    return sum(weight.numel() for weight in module.parameters())


@pytest.mark.parametrize(
    ("name", "truncate", "taps", "complete_c5", "truncated", "complete"),
    [
        ("mobilenetv2_075", 2, [24, 24, 72, 120], 1280, 776_624, 1_355_424),
        ("mobilenetv2_100", 2, [24, 32, 96, 160], 1280, 1_337_792, 2_223_872),
        ("mobilenetv2_140", 2, [32, 48, 136, 224], 1792, 2_587_840, 4_315_776),
        ("efficientnet_b3", 3, [32, 48, 136, 232], 1536, 6_819_118, 10_696_232),
    ],
)
def test_backbones(name, truncate, taps, complete_c5, truncated, complete):
    cut, whole = (
        Detector(M075.changed({"backbone": {"name": name, "truncate": t}}), 20)
        for t in (truncate, 0)
    )
    assert [cut.backbone.channels[stride] for stride in (4, 8, 16, 32)] == taps
    assert whole.backbone.channels[32] == complete_c5
    assert (parameters(cut.backbone), parameters(whole.backbone)) == (truncated, complete)
    assert parameters(cut.rfcr) == 48 * sum(taps) + 6_100


@pytest.mark.parametrize(
    ("name", "voc", "coco", "gmacs", "mib", "fpn_mib"),
    [
        ("yolo-ret-m0.75", 1_857_075, 2_659_515, 0.633, 7.20, 5.23),
        ("yolo-ret-m1.4", 3_750_595, 4_553_035, 1.299, 14.49, 12.51),
        ("yolo-ret-eb3", 7_986_353, 8_788_793, 1.921, 30.76, 28.79),
    ],
)
def test_presets(name, voc, coco, gmacs, mib, fpn_mib):
    spec = Candidate.preset(name)
    model, fpn = Detector(spec, 20), Detector(spec.changed({"neck.kind": "fpn"}), 20)
    counts = count(model)
    assert (counts.parameters, parameters(Detector(spec, 80))) == (voc, coco)
    assert round(counts.macs / 1e9, 3) == gmacs and Operations.of(spec, 20).macs == counts.macs
    assert [round(size_bytes(m) / 2**20, 2) for m in (model, fpn)] == [mib, fpn_mib]


@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        ({"rfcr.inputs": 0}, 1_753_439),
        ({"rfcr.inputs": 0, "backbone.truncate": 0}, 2_926_159),
        ({"rfcr.inputs": 3}, 1_855_922),
        ({"neck.kind": "none"}, 1_232_529),
        ({"neck.kind": "fpn"}, 1_344_017),
        ({"neck.kind": "bifpn"}, 1_243_994),
        ({"neck.kind": "bifpn", "neck.repeats": 2}, 1_638_619),
        ({"neck.kind": "bifpn", "neck.repeats": 3}, 2_033_244),
    ],
)
def test_variants(changes, wanted):
    assert parameters(Detector(M075.changed(changes), 20)) == wanted


@pytest.mark.parametrize(
    ("name", "wanted", "gflops"),
    [
        ("yolov4-tiny", 6_056_606, 6.908),
        ("yolov4-tiny-3l", 6_327_453, 17.735),
        ("yolov4-tiny-rfcr", 6_354_546, 7.285),
        ("yolov4-tiny-3l-rfcr", 6_735_985, 19.819),
    ],
)
def test_yolov4_tiny(name, wanted, gflops):
    counts = count(Detector(Candidate.preset(name), 80))
    assert (counts.parameters, round(2 * counts.macs / 1e9, 3)) == (wanted, gflops)


def test_one_class_does_not_starve_the_neck():
    assert Detector(M075, 1).neck.channels == (75, 75, 75)
    assert Detector(M075.changed({"neck.outputs": 40}), 80).neck.channels == (40, 40, 40)


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("yoga-n", {"rfcr.inputs": 5, "head.scales": 2}),
        ("yolo-ret-m0.75", {"neck": {"kind": "csp", "fusion": "iaff"}, "width": 0.25}),
        ("yolo-ret-m0.75", {"backbone": {"name": "resnet50", "truncate": 2}, "neck.fusion": "aff"}),
        ("yolo-ret-m0.75", {"backbone": {"name": "cspdarknet53", "truncate": 4}}),
    ],
)
def test_the_parts_combine(preset, changes):
    model = Detector(Candidate.preset(preset).changed(changes), 3)
    features = model.features(torch.rand(2, 3, 64, 96))
    assert list(features) == ["backbone", "RFCR", "neck"]
    sum(x.sum() for x in model.head(list(features["neck"].values()))).backward()
    assert all(weight.grad is not None for weight in model.parameters())


@pytest.mark.parametrize(("kind", "x"), [("yolov3", 4 * 16), ("yolov4", 4.025 * 16)])
def test_darknets_decoding(kind, x):
    head = Detector(Candidate(width=0.1, image_size="96x64").changed({"head.kind": kind}), 2).head
    logits = [torch.zeros(1, 21, 64 // stride, 96 // stride) for stride in head.strides]
    logits[1][0, 14:19, 1, 3] = torch.tensor([30, 0, 1, 0, 30])
    output = head.decode(logits)[0]
    assert output[:4, output[4].argmax()].tolist() == pytest.approx([x, 24, 59 * torch.e, 119])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backbone.truncate": 5}, "Give 0 to 4"),
        ({"backbone.name": "mobilnetv2_100"}, "Did you mean 'mobilenetv2_100'"),
        ({"backbone.name": "test_vit"}, "not a convolutional network"),
        ({"backbone.name": "hf-hub:a/b"}, "backbone.name"),
        ({"backbone.name": "darknet_tiny"}, "'darknet_tiny' has no use for truncate"),
        ({"backbone": {"name": "csp", "truncate": 3, "pretrained_blocks": None}}, "at most 2"),
        ({"neck": {"kind": "bifpn", "fusion": "aff"}}, "no use for fusion"),
        ({"backbone.pretrained_blocks": 3}, "no ImageNet weights.*mobilenetv2_100.*to 0"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(NasxError, match=message):
        Detector(M075.changed(changes), 1).backbone.load_imagenet()


def test_building_downloads_nothing_and_a_failed_download_is_an_error(monkeypatch):
    def offline(*_, **__):
        raise OSError

    monkeypatch.setattr(timm.models._builder, "load_pretrained", offline)
    model = Detector(Candidate.preset("yolo-ret-m1.4"), 1)
    with pytest.raises(NasxError, match="could not be fetched"):
        model.backbone.load_imagenet()


def test_imagenet_weights_go_to_the_first_blocks_with_their_normalisation():
    try:
        theirs = imagenet.imagenet_weights("mobilenetv2_100")
    except NasxError:
        need(False, "timm's weights cannot be downloaded")
    spec = M075.changed({"backbone": {"name": "mobilenetv2_100", "pretrained_blocks": 6}})
    model = Detector(spec, 1).eval()
    model.backbone.load_imagenet()
    own = model.backbone.net.state_dict()
    same = {n[:8] for n in own if own[n].ndim == 4 and torch.equal(own[n], theirs[n])}
    assert same == {"conv_ste", "blocks.0", "blocks.1", "blocks.2"}
    image = torch.rand(1, 3, 64, 64)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    stock = timm.create_model("mobilenetv2_100", pretrained=True, features_only=True).eval()
    torch.testing.assert_close(model.backbone(image)[8], stock((image - mean) / std)[2])
