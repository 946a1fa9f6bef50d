import errno
import os
import shutil
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from nasx import api
from nasx.search.executors.local import LocalExecutor
from nasx.search.executors.timing_lock import TimingLock
from nasx.study import trial_folder
from tests.support import scenes
from tests.support.contract import HANG_AFTER_S, check_contract
from tests.support.kills import kill_and_resume
from tests.support.listener import Listener


def workers():
    children = psutil.Process().children()
    return [c for c in children if c.status() != "zombie" and "executors" in " ".join(c.cmdline())]


def test_local_workers_keep_the_contract():
    timing_lock = TimingLock(Path.cwd())
    with closing(LocalExecutor(2, timing_lock, HANG_AFTER_S)) as executor:
        check_contract(executor, timing_lock)
        assert workers()
    assert not workers()


def test_kills_lose_nothing(shapes, tiny_space):
    options = {"space": tiny_space, "data": str(shapes), "trials": 2, "epochs": 12}
    landed, resumed = kill_and_resume(options, kills=2, most_statuses=8)
    assert landed == 2 and resumed


@pytest.mark.real_workers
def test_a_requeued_job_a_full_disk_and_a_candidate_that_kills_its_worker(shapes, tiny_space):
    text = f"space: {tiny_space}\ndata: {shapes}\ntrials: 2\nepochs: 12\ncheckpoint-every: 0s"
    options = api.SearchOptions.read(scenes.put(Path("job.yaml"), text))

    def full(path, data, write=trial_folder.write_bytes):
        if path.name.startswith("last"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, data)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(api.NasxError, match="disk is full"):
        patch.setattr(trial_folder, "write_bytes", full)
        api.search(options)
    assert [trial.resumable for trial in api.pareto().trials] == [True]

    def kill(text):
        statuses.append(text)
        if text.startswith("Trial 1: epoch"):
            for worker in workers():
                worker.kill()

    statuses = []
    results = api.search(options, Listener(on_status=kill))
    assert results.study == "run1" and "Trial 0: epoch 11 of 12" not in statuses
    assert [trial.state for trial in results.trials] == ["complete", "failed"]
    assert "killed" in results.trials[1].reason and not workers()
    assert {file.parent.name for file in Path("studies").rglob("*.safetensors")} == {"0"}


def test_the_same_failure_again_and_again_stops_the_search(shapes):
    space = "base: yolov5-n\nset: {width: 0.1, image_size: 32}\n"
    space += "vary: {recipe.learning_rate: [1e30, 2e30, 3e30, 4e30]}"
    space = str(scenes.put(Path("s.yaml"), space))
    with pytest.raises(api.NasxError, match=r"3 trials in a row failed.*NaN"):
        api.search(api.SearchOptions(space=space, data=str(shapes), epochs=1, trials=4, workers=2))


@pytest.mark.parametrize("name", ["format1", "format2", "format3"])
def test_a_stored_study_opens_whole(name, pytestconfig):
    stored = pytestconfig.rootpath / "tests/study/stored" / name
    shutil.copytree(stored, "studies/moved")
    before = api.pareto("moved")
    assert len(before.trials) == len(list(stored.glob("trials/*"))) and before.front
    assert api.write_report(before)[-1].name == "index.html"
    for trial in before.trials:
        if trial.trained:
            assert api.evaluate(f"moved:{trial.trial}").scores.ap == pytest.approx(
                trial.ap, abs=1e-4
            )
        # A baseline is stored as the ONNX file that it would be exported as.
        if trial.trained and not trial.given:
            assert api.export(f"moved:{trial.trial}").trained
    total = sum(trial.counts for trial in before.trials) + 1
    after = api.search(api.SearchOptions(study="moved", trials=total, remeasure=True)).trials
    assert [trial.state for trial in after] == ["complete"] * (len(before.trials) + 1)
    assert all(a.ap == b.ap for a, b in zip(after, before.trials, strict=False) if b.trained)
    # A new trial is scored with antialiasing, as the stored ones were.
    new = after[-1]
    assert api.pareto("moved").settings.antialias
    assert api.evaluate(f"moved:{new.trial}").scores.ap == pytest.approx(new.ap, abs=1e-6)
    searched = [tuple(trial.params.values()) for trial in after if trial.role == "search"]
    assert len(set(searched)) == total
