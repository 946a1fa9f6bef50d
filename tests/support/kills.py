"""Kills a real search again and again, and checks what each kill leaves."""

import json
import random
import subprocess
import sys
from pathlib import Path

import optuna
import psutil
from safetensors import safe_open

from nasx import api
from nasx.study.trial import Stage
from tests.support.trainers import trained_alone
from tests.support.waiting import wait_until

# The search sets off its own kill, so it cannot run on while the test waits for a core.
_SEARCH = """
import json, sys, threading
import psutil
from nasx import api
from nasx.devices.runtimes import ort
ort.SCHEDULE.update(warmup_s=0.01, seconds=0.05)
options, moment = json.loads(sys.argv[1])
class Say(api.Progress):
    heard = 0
    def status(self, text):
        print(text, flush=True)
        if text.startswith("Trial"):
            self.heard += 1
            if moment and self.heard == moment[0]:
                search = psutil.Process()
                print("Workers", *(worker.pid for worker in search.children()), flush=True)
                timer = threading.Timer(moment[1], search.kill)
                timer.daemon = True
                timer.start()
api.search(api.SearchOptions(**options), Say())
"""
FOLDER = Path("studies/killed")


def _saved_epochs(number):
    if not (file := FOLDER / "trials" / str(number) / "checkpoint.safetensors").exists():
        return 0
    with safe_open(file, "np") as checkpoint:
        return len(json.loads(checkpoint.get_tensor("history").tobytes()))


def _alive(pid):
    try:
        return psutil.Process(pid).status() != "zombie"
    except psutil.NoSuchProcess:
        return False


def _run(options, moment):
    """The epochs that each trial began. A moment is a count of statuses, and then seconds."""
    command = [sys.executable, "-c", _SEARCH, json.dumps([options, moment])]
    begun, workers = {}, []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as search:
        for line in search.stdout:
            words = line.replace(":", "").split()
            if words[:1] == ["Workers"]:
                workers = list(map(int, words[1:]))
            if words[:1] == ["Trial"] and words[2] == "epoch":
                begun.setdefault(int(words[1]), []).append(int(words[3]))
    assert search.returncode in (0, -9)
    wait_until(lambda: not any(map(_alive, workers)), "a worker outlived its search")
    return begun, search.returncode == -9


def _finished():
    trials = [trial for trial in api.pareto(FOLDER.name).trials if trial.trained]
    trials = [trial for trial in trials if not trial.given]
    weights = (FOLDER / "trials" / str(t.trial) / "last.safetensors" for t in trials)
    return {t.trial: (t.ap, t.params, w.read_bytes()) for t, w in zip(trials, weights, strict=True)}


def _kill_repeatedly(options, kills, most_statuses, seed):
    """Returns the kills that landed, and the trials that went on from a checkpoint."""
    rng, finished, saved = random.Random(seed), {}, {}
    landed, resumed = 0, set()
    asked = options | {"study": FOLDER.name, "checkpoint_every": 0, "stopping": False}
    for run in range(kills + 1):
        moment = rng.randint(1, most_statuses), rng.uniform(0, 0.3)
        begun, killed = _run(asked, moment if run < kills else None)
        asked, landed = {"study": FOLDER.name}, landed + killed
        now = _finished()
        assert all(now.get(number) == record for number, record in finished.items())
        assert not begun.keys() & finished.keys()
        for number, epochs in begun.items():
            assert epochs[0] == saved.get(number, 0) + 1
            resumed |= {number} if epochs[0] > 1 else set()
            saved[number] = _saved_epochs(number)
            assert number in now or saved[number] >= epochs[-1] - 1
        finished = now
    assert not [*FOLDER.rglob("checkpoint.*"), *FOLDER.rglob(".*")]
    return landed, resumed


def kill_and_resume(options, kills, most_statuses, seed=0):
    """A search without finalists, whose resumed trials must end as unbroken ones do."""
    landed, resumed = _kill_repeatedly(options | {"finalists": 0}, kills, most_statuses, seed)
    finished, trials = _finished(), api.pareto(FOLDER.name).trials
    assert [trial.state for trial in trials] == ["complete"] * options["trials"]
    assert len({str(trial.params) for trial in trials}) == len(trials)
    stored = optuna.load_study(study_name="nasx", storage=f"sqlite:///{FOLDER}/optuna.db")
    assert [(t.state.name, t.values[0]) for t in stored.trials] == [
        ("COMPLETE", t.ap) for t in trials
    ]
    for number in resumed:
        unbroken = trained_alone(FOLDER.name, number).folder
        assert (unbroken / "last.safetensors").read_bytes() == finished[number][2]
    return landed, resumed


def kill_a_search_from_a_model(options, kills, most_statuses, seed=0):
    """A search from a model, which must end with each stage done, and none of them twice."""
    landed, resumed = _kill_repeatedly(options, kills, most_statuses, seed)
    mine, *trials = api.pareto(FOLDER.name).trials
    assert mine.given and all(trial.complete for trial in (mine, *trials))
    assert len({(trial.stage, trial.parent, str(trial.params)) for trial in trials}) == len(trials)
    stages = [trial.stage for trial in trials]
    assert stages[0] is Stage.INHERITED and stages[-1] is Stage.FULL
    assert (stages.count(Stage.SHORT), stages.count(Stage.FULL)) == (options["trials"], 1)
    assert api.export(f"{FOLDER.name}:{trials[-1].trial}").trained
    return landed, resumed
