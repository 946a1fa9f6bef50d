"""The examples of docs/extending.md, and mistakes in a user's own parts."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from nasx import api
from nasx.artifacts.lookup import resolve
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
