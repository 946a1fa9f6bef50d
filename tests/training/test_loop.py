import numpy as np
import pytest
import torch

from nasx.inference import frames
from nasx.models.blocks.cpu_conv import Conv2d
from nasx.spec.candidate import Candidate
from nasx.training.augmentation.batch import augment
from nasx.training.hardware.compute import Compute
from tests.support.trainers import trainer_for


def test_a_ghost_and_attention_model_learns(shapes):
    trainer = trainer_for(shapes, "yoga-n", **{"recipe.epochs": 40})
    trainer.run_epoch()
    assert trainer.validate()[0].ap50 < 0.2
    while len(trainer.history) < 40:
        trainer.run_epoch()
    assert trainer.validate()[0].ap50 > 0.8


def test_streamed_images_train_the_same_as_held_ones(shapes, monkeypatch):
    held = trainer_for(shapes).run_epoch()
    monkeypatch.setattr(frames, "HELD_BYTES", 0)
    assert trainer_for(shapes).run_epoch().box_loss == held.box_loss


def test_mixed_precision_gives_about_the_same_loss(shapes, monkeypatch):
    exact = trainer_for(shapes).run_epoch()
    monkeypatch.setattr(
        Compute, "choose", lambda *_: Compute(torch.device("cpu"), True, torch.bfloat16)
    )
    mixed = trainer_for(shapes).run_epoch()
    assert mixed.box_loss != exact.box_loss
    assert mixed.box_loss == pytest.approx(exact.box_loss, rel=0.1)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"head.kind": "anchor_free", "recipe.augment": {"mosaic": 1, "mixup": 1, "cutmix": 1}},
        {"recipe": "yolo-ret-adversarial"},
    ],
)
def test_a_step_never_reads_a_value_back_from_the_device(shapes, monkeypatch, changes):
    """Meta tensors hold no values, so anything that would wait for a GPU raises on them."""
    monkeypatch.setattr(Compute, "choose", lambda *_: Compute(torch.device("meta"), True))
    for optimizer in torch.optim.Adam, torch.optim.AdamW:
        monkeypatch.setattr(optimizer, "step", lambda _: None)  # fused, and not for meta
    trainer, batch = trainer_for(shapes, "yoga-n", **changes), np.arange(8)
    (pixels,) = trainer.train.images([batch])
    assert trainer.step(batch, pixels, 0, np.random.default_rng(0)).is_meta


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        *((name, {}) for name in ("yolov8-n", "yolo11-n", "yolo26-n", "yolox-nano", "yolov4-tiny")),
        ("yolov5-n", {"rfcr.inputs": 4}),
        ("yolov5-n", {"neck.kind": "fpn"}),
    ],
)
def test_a_cpu_with_bfloat16_trains_every_kind_of_layer(shapes, monkeypatch, preset, changes):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr(
        "nasx.training.hardware.compute.training_device", lambda: torch.device("cpu")
    )
    width = Candidate.preset(preset).width
    trainer, batch = trainer_for(shapes, preset, width=width, **changes), np.arange(2)
    assert trainer.compute.half is torch.bfloat16
    (pixels,) = trainer.train.images([batch])
    assert trainer.step(batch, pixels, 0, np.random.default_rng(0)).isfinite().all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_fast_depthwise_convolution_keeps_its_gradients_in_mixed_precision(dtype):
    torch.manual_seed(0)
    layer = Conv2d(4, 4, 5, padding=2, groups=4, bias=False)
    maps = torch.randn(2, 4, 6, 6).to(dtype).requires_grad_()
    exact = torch.conv2d(maps.float(), layer.weight, padding=2, groups=4)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = layer(maps)
    wanted, found = (
        torch.autograd.grad(output.square().sum(), (maps, layer.weight))
        for output in (exact, mixed)
    )
    torch.testing.assert_close(found, wanted)


def test_the_mosaic_ends_before_the_run_does(shapes, monkeypatch):
    chances = []

    def noting(pixels, objects, settings, *others):
        chances.append(settings.mosaic)
        return augment(pixels, objects, settings, *others)

    monkeypatch.setattr("nasx.training.trainer.augment", noting)
    trainer_for(shapes, **{"recipe.augment": {"mosaic": 1, "mosaic_until": 0.7}}).run_epoch()
    assert chances == [1, 1, 1, 0]
