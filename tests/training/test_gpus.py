"""What nasx does about a GPU, as far as that shows without one."""

import os
import weakref
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

from nasx import api
from nasx.common.errors import NasxError
from nasx.common.gpus import share_bytes
from nasx.models import torch_device
from nasx.models.detector import Detector
from nasx.search.executors.task import Machine
from nasx.spec.batch import cpu_batch, gpu_batch
from nasx.spec.candidate import Candidate
from nasx.training import passes
from nasx.training.checkpoint import checkpoint_bytes, restore_checkpoint
from nasx.training.hardware import gpu_share
from nasx.training.hardware.compute import Compute, half_precision
from tests.support.listener import Listener
from tests.support.scenes import put
from tests.support.trainers import trainer_for

GB = 10**9
CPU = torch.device("cpu")


@pytest.fixture
def card(tmp_path, monkeypatch):
    """Installs an nvidia-smi that reports a card, which torch cannot open."""
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")

    def install(name, driver, capability):
        answers = f"*name) echo {name};; *version) echo {driver};; *cap) echo {capability};;"
        put(tmp_path / "bin/nvidia-smi", f"#!/bin/sh\ncase $1 in {answers} esac").chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("facts", "remedy"),
    [
        (("A10", "535.104.05", "8.6"), r"pip install .*'torch==2\.10\.\*' 'torchvision\S+$"),
        (("V100", "580.65", "7.0"), r"pip install .*'torch==2\.10\.\*' 'torchvision\S+$"),
        (("GTX1080", "570.1", "6.1"), "cu126$"),
        (("T4", "470.82", ""), "driver to version 525"),
    ],
)
def test_an_unusable_gpu_stops_a_training_with_the_remedy(card, shapes, tiny_spec, facts, remedy):
    card(*facts)
    with pytest.raises(NasxError, match=rf"{facts[0]}, driver {facts[1]}.*--cpu.*{remedy}"):
        api.train(tiny_spec, shapes)
    assert torch_device.inference_device() == CPU


@pytest.mark.parametrize(("name", "value"), [("NASX_DEVICE", "cpu"), ("CUDA_VISIBLE_DEVICES", "")])
def test_unless_the_cpu_is_asked_for(card, monkeypatch, name, value):
    card("V100", "580.65", "7.0")
    monkeypatch.setenv(name, value)
    assert torch_device.training_device() == CPU


def test_a_card_that_torch_calls_available_must_run_a_step(card, monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    card("V100", "580.65", "7.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    with pytest.raises(NasxError, match=r"no kernel image.*torch==2\.10"):
        torch_device.training_device()


def test_scores_are_computed_without_tf32_and_training_keeps_it(shapes):
    trainer, allowed = trainer_for(shapes), []
    trainer.model.register_forward_hook(lambda *_: allowed.append(torch.backends.cudnn.allow_tf32))
    trainer.validate()
    assert allowed and not any(allowed) and torch.backends.cudnn.allow_tf32


def test_each_generation_gets_its_precision():
    found = list(map(half_precision, [(6, 1), (7, 0), (7, 5), (8, 6)]))
    assert found == [None, torch.float16, torch.float16, torch.bfloat16]


def test_float16_skips_an_update_that_overflows_and_resumes_with_its_scale(shapes, monkeypatch):
    monkeypatch.setattr(Compute, "choose", lambda *_: Compute(CPU, False, torch.float16))
    monkeypatch.setattr(passes, "_FIRST_SCALE", 2.0**40)
    small = {"image_size": 32, "width": 0.0625, "recipe.batch_size": 16}
    trainer, resumed = (trainer_for(shapes, **small) for _ in range(2))
    trainer.run_epoch()
    assert all(map(torch.equal, trainer.model.parameters(), resumed.model.parameters()))
    restore_checkpoint(resumed, checkpoint_bytes(trainer))
    assert resumed.passes.scaler.get_scale() == 2.0**38


def test_scaled_gradients_give_the_update_of_unscaled_ones(shapes):
    plain, scaled = (trainer_for(shapes, **{"recipe.optimizer": "sgd"}) for _ in range(2))
    scaled.passes.scaler = torch.amp.GradScaler("cpu", 1024.0)
    plain.run_epoch(), scaled.run_epoch()
    torch.testing.assert_close(scaled.model.state_dict(), plain.model.state_dict())


def test_accelerations_that_fail_leave_the_training_as_it_is(shapes, monkeypatch):
    def without_a_compiler(network):
        def run(images):
            network(images)
            raise RuntimeError("No working C++ compiler found")

        return run

    monkeypatch.setattr(Compute, "choose", lambda *_: Compute(CPU, False))
    plain = trainer_for(shapes)
    monkeypatch.setattr(torch, "compile", without_a_compiler)
    ways = ("compiled", "CUDA graph")
    monkeypatch.setattr(Compute, "choose", lambda *_: Compute(CPU, False, None, ways))
    hopeful = trainer_for(shapes)
    plain.run_epoch(), hopeful.run_epoch()
    assert hopeful.passes.acceleration is None
    torch.testing.assert_close(hopeful.model.state_dict(), plain.model.state_dict(), rtol=0, atol=0)


@pytest.fixture
def room_for(monkeypatch):
    """Lets a training's network take only so many images at once."""
    forward = Detector.forward

    def limit(most):
        def limited(detector, images):
            if detector.training and len(images) > most:
                raise torch.OutOfMemoryError("CUDA out of memory")
            return forward(detector, images)

        monkeypatch.setattr(Detector, "forward", limited)

    return limit


def test_out_of_memory_halves_the_batch_and_accumulates(shapes, tiny_spec, room_for):
    whole, parted = trainer_for(shapes), trainer_for(shapes)
    loss = whole.run_epoch().box_loss
    room_for(4)
    assert parted.run_epoch().box_loss == pytest.approx(loss, rel=0.1)
    restore_checkpoint(whole, checkpoint_bytes(parted))
    assert whole.passes.parts == 2
    room_for(2)
    listener = Listener()
    assert api.train(tiny_spec, shapes, epochs=1, progress=listener).epochs == 1
    assert "4 parts" in listener.text
    room_for(1)
    with pytest.raises(NasxError, match="even with 2 images"):
        api.train(tiny_spec, shapes, epochs=1)


@pytest.mark.parametrize(
    ("text", "is_memory"),
    [
        ("CUDA error: out of memory", True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("CUDA error: an illegal memory access was encountered", False),
    ],
)
def test_each_librarys_lack_of_memory_is_recognised(text, is_memory):
    assert torch_device.is_out_of_memory(RuntimeError(text)) == is_memory


def test_a_dropped_graph_is_freed_at_once_and_a_capture_restores_its_stream(shapes, monkeypatch):
    graphs, streams = [], []

    def capture(network, *_, **__):
        assert streams == ["own"]
        network.cycle = [network]
        graphs.append(weakref.ref(network))
        return network

    @contextmanager
    def on_stream(stream):
        streams.append(stream)
        yield
        streams.pop()

    monkeypatch.setattr(torch.cuda, "make_graphed_callables", capture)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: "own")
    monkeypatch.setattr(torch.cuda, "stream", on_stream)
    monkeypatch.setattr(Compute, "choose", lambda *_: Compute(CPU, False, None, ("CUDA graph",)))
    trainer = trainer_for(shapes)
    trainer.run_epoch()
    assert trainer.passes.acceleration == "CUDA graph" and graphs[0]()
    trainer.passes.restart()
    assert graphs[0]() is None


def test_a_trial_is_not_split_for_memory_that_others_took(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_per_process_memory_fraction", lambda _: 0.25)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 2 * GB)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (4 * GB, 24 * GB))
    gpu_share.check_share_is_free(torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1 * GB, 24 * GB))
    with pytest.raises(NasxError, match="Other programs"):
        gpu_share.check_share_is_free(torch.device("cuda"))


@pytest.mark.parametrize(
    ("gigabytes", "cores", "trainings", "batch"),
    [(8, 16, 1, 16), (16, 16, 3, 16), (80, 16, 4, 64), (80, 2, 1, 64)],
)
def test_a_cards_trainings_and_their_batch(gigabytes, cores, trainings, batch):
    assert Machine("GPU", True, 1, cores, gigabytes * GB).trainings_a_gpu == trainings
    assert gpu_batch(5000, share_bytes(gigabytes * GB)) == batch
    assert gpu_batch(200, share_bytes(gigabytes * GB)) is None


@pytest.mark.parametrize(
    ("images", "side", "batch"),
    [(2000, 320, 32), (2000, 416, 16), (2000, 640, None), (400, 96, 16)],
)
def test_a_cpus_batch_is_bounded_by_its_pixels_and_by_the_steps_of_an_epoch(images, side, batch):
    assert cpu_batch(images, side * side) == batch


def test_a_cpus_larger_batch_keeps_the_default_epochs(shapes, monkeypatch):
    monkeypatch.setattr("nasx.spec.batch._EPOCH_STEPS", 1)
    monkeypatch.setattr("nasx.spec.recipe.Recipe.full_epochs", lambda self, _: self.batch_size // 8)
    Path("tiny.yaml").write_text("{base: yolov5-n, width: 0.06, image_size: 32}")
    done = api.train("tiny.yaml", shapes)
    assert done.epochs == 1 and api.inspect(done.folder).spec.recipe.batch_size > 8


def test_a_batch_grows_with_its_rate_unless_it_was_chosen():
    usual = Candidate.preset("yolox-nano")
    grown = usual.with_batch(32).recipe
    assert (grown.batch_size, grown.learning_rate) == (32, 2 * usual.recipe.learning_rate)
    for change in ({"recipe.batch_size": 8}, {"recipe": "yolo-ret"}):
        assert usual.changed(change).with_batch(32) == usual.changed(change)
