from pathlib import Path

import pytest

from nasx import api
from nasx.devices import agent
from nasx.devices.device import connect
from nasx.study.trial import Stage
from tests.support.listener import Listener
from tests.support.scenes import put


@pytest.fixture
def options(sshd, shapes, tiny_space):
    given = {"space": tiny_space, "data": str(shapes), "study": "s", "epochs": 1, "trials": 2}
    return api.SearchOptions(**given, **dict(sshd.options()))


@pytest.fixture
def probed(sshd, jetson):
    """The board has passed its first check, which is remembered."""
    with connect(sshd.options()) as device:
        device.probe()
    jetson.forget_calls()


@pytest.fixture
def elsewhere(monkeypatch):
    """Make the board on loopback pass for another machine."""
    monkeypatch.setattr(agent, "read", lambda _: "another boot id")


def test_a_whole_search_and_a_front_on_a_second_device(sshd, options):
    results = api.search(options)
    assert [trial.state for trial in results.trials] == ["complete"] * 2
    assert results.front and results.device.remote == "board" and not sshd.jobs
    api.profile(device=sshd.options(threads=2), study="s")
    again = api.pareto("s")
    assert again.trials == results.trials
    (other,) = again.other_devices
    assert other.device.threads == 2 and other.front
    assert Path(f"reports/s/device-{other.device.key}/ap_latency.png") in api.write_report(again)


def test_an_unreachable_board_stops_the_search_before_any_training(sshd, options):
    sshd.stop()
    with pytest.raises(api.NasxError, match="Cannot reach"):
        api.search(options)
    assert not Path("studies").exists()


def test_training_goes_on_during_a_build_and_outlasts_the_board(
    sshd, jetson, probed, options, elsewhere
):
    def unplug_after_the_first_trial(text):
        if text.startswith("Trial 0: AP"):
            jetson.wait_for_build()
            sshd.stop()

    jetson.hold.touch()
    listener = Listener(unplug_after_the_first_trial)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nasx.devices.jobs.PATIENCE_S", 0.2)
        results = api.search(options, listener)
    assert "2 engine builds" in listener.text
    assert [trial.state for trial in results.trials] == ["untimed"] * 2 and not results.front

    jetson.hold.unlink()
    sshd.start()
    resumed = api.search(api.SearchOptions(study="s", trials=2))
    assert [(t.ap, t.latency_ms) for t in resumed.trials] == [
        (t.ap, 90.0183) for t in results.trials
    ]
    assert len(jetson.calls("build")) == 2

    jetson.set_power_mode("nvpmodel_orin_nano.txt")
    with pytest.raises(api.NasxError, match="power mode MAXN, now 25W"):
        api.search(api.SearchOptions(study="s", trials=2))
    again = api.search(api.SearchOptions(study="s", trials=2, remeasure=True))
    assert again.device.board.power_mode == "25W" and again.front


@pytest.mark.usual_finalists
def test_a_search_from_a_model_builds_no_engine_twice_and_none_to_fill_the_front(
    jetson, probed, options, trained, elsewhere
):
    goal = {"parents": [str(trained.folder)], "only_descendants": True, "speedup": 0.5}
    results = api.search(options.changed(goal | {"trials": 1, "finalist_epochs": 2}))
    mine, *inherited, short, finalist = results.trials
    assert results.max_latency_ms == 2 * mine.latency_ms == 2 * 90.0183
    assert {(trial.stage, trial.input_size) for trial in inherited} == {(Stage.INHERITED, "96x96")}
    assert (short.stage, finalist.stage) == (Stage.SHORT, Stage.FULL)
    assert {short.graph, finalist.graph} <= {trial.graph for trial in inherited}
    assert len(jetson.calls("build")) == len({trial.graph for trial in results.trials})


def test_a_board_that_fails_every_model_stops_the_search(jetson, probed, options):
    jetson.plan(kill="build")
    with pytest.raises(api.NasxError, match=r"3 trials in a row failed.*out of memory"):
        api.search(options.changed({"trials": 4}))
    assert not list(Path("studies").rglob("*.safetensors"))


def test_so_does_one_whose_verdicts_come_after_the_training(jetson, probed, options, elsewhere):
    jetson.plan(kill="build")
    space = "base: yolov5-n\nset: {width: 0.1}\nvary: {image_size: {low: 32, high: 320}}"
    Path("wide.yaml").write_text(space)
    jetson.hold.touch()
    listener = Listener(lambda text: text.startswith("Trial 0: AP") and jetson.hold.unlink())
    with pytest.raises(api.NasxError, match=r"in a row failed.*out of memory"):
        api.search(options.changed({"trials": 9, "space": "wide.yaml"}), listener)
    assert len(api.pareto("s").trials) < 7

    jetson.plan()
    failed = [trial.trial for trial in api.pareto("s").trials if trial.timing_errors]
    results = api.search(api.SearchOptions(study="s", trials=7))
    assert failed and results.front
    assert [trial.trial for trial in results.trials if trial.state == "untimed"] == failed


def test_a_search_for_energy(sshd, jetson, options):
    jetson.plan(run_s=1.2)
    results = api.search(options.changed({"objective": "energy"}))
    assert results.x == "energy" and [trial.state for trial in results.trials] == ["complete"] * 2
    assert results.cost(results.front[0]) == results.front[0].measurement.energy_mj > 0
    assert Path("reports/s/ap_energy.png") in api.write_report(results)


def test_a_jetson_without_power_readings_trains_nothing_for_energy(sshd, jetson, options):
    put(sshd.bin / "dpkg-query", "#!/bin/sh\necho nvidia-l4t-core 32.7.1").chmod(0o755)
    jetson.install("tegrastats", "print('RAM 1742/3964MB GPU@29C')")
    with pytest.raises(api.NasxError, match="power readings"):
        api.search(options.changed({"objective": "energy"}))
    assert not Path("studies").exists()


def test_a_study_keeps_the_way_that_it_was_timed(jetson, options):
    api.search(options.changed({"trials": 1, "cuda_graph": False}))
    assert not api.plan(api.SearchOptions(study="s", trials=2)).settings.device.cuda_graph
    with pytest.raises(api.NasxError, match="CUDA graph off, now on"):
        api.plan(api.SearchOptions(study="s", trials=2, cuda_graph=True))
