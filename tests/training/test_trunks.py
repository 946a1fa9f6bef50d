"""A trunk at a constant rate, its finish, and going on from it."""

from pathlib import Path

import pytest
import safetensors.torch
import torch

from nasx import api
from nasx.spec.candidate import Candidate
from nasx.training.schedule import Schedule
from tests.support import scenes
from tests.support.listener import Listener, interrupt_at
from tests.support.trainers import trainer_for


def weights(folder, name="last"):
    return (Path(folder) / f"{name}.safetensors").read_bytes()


def shares(changes, updates=1000, **state):
    recipe = Candidate().changed({"recipe.finish": 0.2} | changes).recipe
    schedule = Schedule(recipe, updates, trunk_updates=updates * 4 // 5, **state)
    return [schedule.at(update).share for update in range(updates)]


def test_a_trunk_is_the_same_however_long_it_will_be_and_its_finish_falls_to_nothing():
    short, long = shares({}), shares({}, 3000)
    assert short[:800] == long[:800] and set(short[50:800]) == {0.5}
    assert short[900] == pytest.approx(0.25, abs=0.01) and short[-1] < 0.01


def test_the_rate_follows_the_starts_score_unless_it_was_chosen():
    assert [shares({}, start_ap50=ap50)[100] for ap50 in (0.5, 1)] == [0.25, 0.025]
    assert shares({"recipe.learning_rate": 0.01}, start_ap50=0.5)[100] == 1


@pytest.mark.parametrize("changes", [{"recipe.schedule": "cosine"}, {"recipe": "yoga-n"}])
def test_a_chosen_schedule_and_a_papers_recipe_have_no_trunk(changes):
    assert Candidate().changed(changes).recipe.finish == 0


@pytest.mark.parametrize(("epochs", "trunk"), [(10, 0), (50, 25), (200, 160)])
def test_a_finish_is_a_fifth_of_the_run_but_long_enough_to_settle(shapes, epochs, trunk):
    trainer = trainer_for(shapes, **{"recipe.finish": 0.2, "recipe.epochs": epochs})
    assert (trainer.steps_per_epoch, trainer.trunk_epochs) == (4, trunk)


def test_more_epochs_end_as_if_they_had_been_planned(shapes, tiny_spec, monkeypatch):
    monkeypatch.setattr("nasx.training.trainer._FEWEST_FINISH_UPDATES", 1)
    spec = scenes.put(Path("a.yaml"), tiny_spec.read_text() + "recipe.warmup_steps: 4")
    planned, short = (api.train(spec, shapes, epochs=epochs, seed=3) for epochs in (6, 3))
    before, statuses = weights(short.folder), []
    heard = Listener(on_status=statuses.append)
    with pytest.raises(KeyboardInterrupt):
        api.train(short.folder, epochs=6, out=Path("long"), progress=interrupt_at("Training at"))
    longer = api.train("long", resume=True, progress=heard)
    assert weights(longer.folder) == weights(planned.folder) and longer.epochs == 6
    assert statuses[-4].startswith("Epoch 3 of 6") and "Epoch 2" not in str(statuses)
    assert weights(short.folder) == before and longer.ap >= short.ap
    assert weights(longer.folder, "trunk") != weights(short.folder, "trunk")


def test_on_other_data_it_starts_again(trained, tmp_path):
    other = scenes.write_yolo(tmp_path / "other", scenes.splits(train=8, val=4))
    heard = interrupt_at("Epoch 1 of 51")
    with pytest.raises(KeyboardInterrupt):
        api.train(trained.folder, other, epochs=51, progress=heard)
    assert "starts again" in heard.text


def test_a_finished_model_keeps_its_score_and_its_statistics(trained, shapes, tiny_spec):
    def statistics(folder, name):
        return safetensors.torch.load(weights(folder, name))["backbone.stem.norm.running_mean"]

    with pytest.raises(KeyboardInterrupt):
        api.train(
            tiny_spec, shapes, epochs=3, init=trained.folder, progress=interrupt_at("Epoch 2")
        )
    first = statistics("models/tiny", "last")
    again = api.train("models/tiny", resume=True)
    assert again.last_ap > trained.ap - 0.02
    assert torch.equal(statistics(again.folder, "last"), first)
