"""The examples of docs/extending.md, and mistakes in a user's own parts."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from nasx import api
from nasx.api.nn import Conv
from nasx.artifacts.lookup import resolve
from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.deploy.quantisation.half import to_half
from nasx.deploy.quantisation.interpreter import Interpreter
from nasx.models.detector import Decoding, Detector, untrained
from nasx.models.inheriting.inherit import Source, copy_weights
from nasx.spec.candidate import Candidate
from nasx.spec.custom import REGISTERED
from tests.support import examples
from tests.support.scenes import put


@pytest.fixture
def parts():
    yield examples.run(examples.PARTS)
    REGISTERED.clear()


def nasx(*arguments):
    command = [sys.executable, "-m", "nasx", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.real_workers
def test_a_scripts_parts_train_in_a_worker_and_its_study_opens_without_them(parts, shapes):
    board = examples.run(examples.CALLBACK)["TensorBoard"]("runs")
    space = str(put(Path("space.yaml"), examples.SPACE))
    options = api.SearchOptions(space=space, data=str(shapes), trials=2, epochs=2, stopping=False)
    results = api.search(options, callbacks=[board])
    assert [trial.state for trial in results.trials] == ["complete"] * 2
    kernel = results.trials[0].params["backbone.options.kernel"]
    assert api.load("run1:0").detector.backbone.stages[0].conv.kernel_size == (kernel, kernel)

    board.writer.close()
    written = EventAccumulator("runs").Reload()
    assert [each.step for each in written.Scalars("box_loss/run1:1")] == [1, 2]
    aps = [each.value for each in written.Scalars("trials/ap")]
    assert aps == pytest.approx([trial.ap for trial in results.trials])

    REGISTERED.clear()
    assert api.write_report(api.pareto("run1"))[-1].exists()
    for needs_code in (lambda: api.export("run1:0"), lambda: api.plan(options)):
        with pytest.raises(api.NasxError, match=r"'custom.plain' is not registered"):
            needs_code()
    put(Path("parts.py"), examples.PARTS)
    assert "custom.point" in nasx("--import", "parts.py", "inspect", "run1:0").stdout


def test_a_file_that_fails_is_named_with_its_line():
    done = nasx("--import", str(put(Path("parts.py"), "\n1 / 0")), "spaces")
    assert done.returncode == 1 and "line 2" in done.stderr and "unexpected" not in done.stderr


def test_the_registered_loss_is_the_one_that_trains(parts, shapes, tiny_spec):
    def first_box_loss(loss):
        recipe = f"recipe: {{loss: {loss}, batch_size: 32}}"
        heard = []
        callback = api.Callback()
        callback.on_epoch = lambda model, epoch, figures: heard.append(figures)
        spec = put(Path("spec.yaml"), tiny_spec.read_text() + recipe)
        api.train(spec, shapes, epochs=1, callbacks=[callback])
        return heard[0]["box_loss"]

    assert first_box_loss("custom.box_heavy") == pytest.approx(2 * first_box_loss("aligned"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("neck.kind: sum", "Did you mean 'custom.sum'"),
        ("backbone.name: plain", "Did you mean 'custom.plain'"),
        ("backbone: {name: custom.plain, options: {kernal: 5}}", "unexpected keyword.*kernal"),
        ("backbone.options.kernel: 5", "'csp' has no use for options"),
        ("neck.kind: custom.bare", "needs an attribute `channels`"),
        ("backbone.name: custom.bare", "needs an attribute `channels`"),
        ("head.kind: custom.bare", "subclass of nasx.api.nn.Head"),
    ],
)
def test_a_mistake_is_named(parts, text, message):
    for register in api.register_backbone, api.register_neck, api.register_head:
        register("custom.bare", nn.Identity)
    with pytest.raises(api.NasxError, match=message):
        api.inspect(put(Path("spec.yaml"), text))


class Unusual(nn.Module):
    """A neck with layers that nasx's own lack, and with one that never runs."""

    def __init__(self, spec, channels, classes):
        super().__init__()
        self.channels, self.spare = channels, Conv(8, 8)
        self.mix = nn.Sequential(nn.Dropout2d(0.2), nn.GELU(), nn.Mish(), nn.AvgPool2d(3, 1, 1))

    def forward(self, maps):
        coarse = nn.functional.max_pool2d(maps[2].mean(1, keepdim=True), 2, ceil_mode=True)
        resize = partial(nn.functional.interpolate, coarse, mode="bilinear")
        return [self.mix(x + resize(size=x.shape[2:])) for x in maps]


def test_an_unusual_part_is_seeded_inherited_and_interpreted_rightly(parts, shapes, tiny_spec):
    api.register_neck("custom.unusual", Unusual)
    spec = put(Path("spec.yaml"), tiny_spec.read_text() + "neck.kind: custom.unusual")
    first = api.train(spec, shapes, epochs=1).folder
    again = [api.train(spec, shapes, epochs=1, init=first).folder for _ in range(2)]
    assert len({(folder / "last.safetensors").read_bytes() for folder in again}) == 1

    network = untrained(Candidate.read(spec), 2)
    graph, image = to_onnx(network, ["a", "b"]), torch.rand(2, 3, 96, 96)
    wanted = Decoding(network)(image)
    torch.testing.assert_close(Interpreter(graph, image.device)(image), wanted)
    half = Interpreter(to_half(graph), image.device)(image)
    torch.testing.assert_close(half, wanted, atol=0.2, rtol=0.02)


@pytest.mark.parametrize("names_its_classes", [True, False])
def test_a_heads_classes_are_never_inherited_by_position(parts, names_its_classes):
    if not names_its_classes:
        del parts["PointHead"].class_layers
    spec = Candidate(width=0.125).changed({"head.kind": "custom.point"})
    parent, child = untrained(spec, 2), Detector(spec, 2)
    copy_weights(child, ["b", "a"], Source("parent", spec, ["a", "b"], parent.state_dict()))
    own, theirs = child.head.convs[0].weight, parent.head.convs[0].weight
    assert (
        not torch.equal(own[4], theirs[4]) and torch.equal(own[4], theirs[5]) == names_its_classes
    )


def test_only_a_class_or_function_under_a_custom_name_is_registered():
    with pytest.raises(api.NasxError, match=r"like 'custom\.my_neck'"):
        api.register_neck("csp", nn.Identity)
    with pytest.raises(api.NasxError, match="not an instance"):
        api.register_neck("custom.mine", nn.Identity())


def test_a_loaded_model_is_the_one_that_predicts_and_takes_any_size(trained):
    assert examples.run(examples.LOADING)["output"].shape == (2, 7, 28 * 40 + 14 * 20 + 7 * 10)
    model, image = api.load(trained.folder), torch.rand(1, 3, 64, 96)
    predictor = resolve(trained.folder).predictor()
    assert isinstance(model, nn.Module) and model.classes == predictor.classes
    torch.testing.assert_close(model(image), predictor.network(image), atol=1e-3, rtol=1e-3)
    image[..., 50:, :] = 114 / 255
    assert torch.equal(model(image[..., :50, :]), model(image))
