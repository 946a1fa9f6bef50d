"""The loop, with nothing trained or timed."""

import itertools
import random
import time
from contextlib import suppress

import pytest

from nasx.common.errors import NasxError
from nasx.search import events
from nasx.search.sources.retries import RetrySource
from nasx.study.folder import Study
from nasx.study.trial import TRANSITIONS, Status
from tests.support.fakes import Listed, Rig, timed, trains_well
from tests.support.waiting import STUCK_S


def test_each_trial_is_timed_and_then_trained_and_a_network_is_timed_once():
    rig = Rig()
    rig.loop.work([Listed("aba")])
    assert [trial.state for trial in rig.loop.view.trials] == ["complete"] * 3
    assert (rig.measuring.submitted, rig.trainings.started) == (["a", "b"], [0, 1, 2])
    kinds = [
        type(news) for news in rig.news if isinstance(news, events.Measured | events.TrialEnded)
    ]
    assert kinds == [events.Measured, events.TrialEnded] * 2 + [events.TrialEnded]
    assert [trial.status for trial in Study("s").stored_trials()] == rig.statuses


def test_a_board_need_not_have_timed_a_trial_that_trains():
    rig = Rig(measure=lambda _: None, is_here=False)
    rig.loop.work([Listed("a")])
    assert [trial.state for trial in rig.loop.view.trials] == ["untimed"]


def test_only_a_trial_that_is_surely_too_slow_is_rejected():
    timings = {
        "slow": timed(9),
        "disturbed": timed(9, flags=("disturbed",), slowdown=3),
        "fast": timed(4),
    }
    rig = Rig(measure=timings.get, max_latency_ms=5)
    rig.loop.work([Listed(timings)])
    assert rig.statuses == ["rejected", "trained", "trained"]


def test_one_failed_timing_does_not_bar_its_network():
    results = iter(["The board hiccuped.", timed(1)])
    rig = Rig(measure=lambda _: next(results))
    rig.loop.work([Listed("aaaa")])
    assert rig.statuses == ["failed", "trained", "trained", "trained"]


def test_a_timing_that_fails_after_the_training_is_not_repeated_by_the_next_run():
    rig = Rig(measure=lambda _: "No." if rig.statuses == ["trained"] else None, is_here=False)
    rig.loop.work([Listed("a")])
    rig.loop.wait_for_timings(time.monotonic() + STUCK_S)
    again = Rig(is_here=False)
    again.loop.time_untimed(time.monotonic() + STUCK_S)
    assert list(again.loop.view.trials[0].timing_errors.values()) == ["No."]
    assert not again.measuring.submitted


def test_failures_in_a_row_stop_it_but_missing_weights_do_not():
    rig = Rig(lambda number: [events.TrainingFailed(number, "No weights.", awaits_weights=True)])
    rig.loop.work([Listed("abcd")])
    assert rig.statuses == ["failed"] * 4 and rig.loop.view.counted == 0
    rig = Rig(lambda number: [events.TrainingFailed(number, f"NaN in epoch {number}.")])
    with pytest.raises(NasxError, match="3 trials in a row failed"):
        rig.loop.work([RetrySource(rig.loop.view.trials)])


def test_the_deadline_pauses_a_trial_with_its_checkpoint(monkeypatch):
    def endless(number):
        yield events.FilesMade(number, {"checkpoint.safetensors": b"state"})
        monkeypatch.setattr(time, "monotonic", lambda: deadline)
        yield from (events.EpochBegun(number, epoch) for epoch in itertools.count(1))

    rig, deadline = Rig(endless), time.monotonic() + STUCK_S
    rig.loop.work([Listed("ab")], lambda view: deadline)
    checkpoint = Study("s").trial_folder(0).path / "checkpoint.safetensors"
    assert rig.statuses == ["paused"] and checkpoint.exists()
    # Under a tighter limit, only the training that has not begun is given up.
    again = Rig(max_latency_ms=0.5)
    again.loop.work([RetrySource(again.loop.view.trials), Listed("ab")])
    assert again.statuses == ["trained", "rejected"] and not checkpoint.exists()


class Killed(BaseException):
    pass


class Mortal(Study):
    """A study that checks every record against the one before, and may die around a write."""

    def __init__(self, rng, records):
        super().__init__("s")
        self._rng, self._records = rng, records

    def save_trial(self, trial):
        self._perhaps_die()
        before = self._records.get(trial.trial)
        assert before is None or trial.status in {before.status, *TRANSITIONS[before.status]}
        assert not (before and before.trained) or trial.ap == before.ap
        super().save_trial(trial)
        self._records[trial.trial] = trial
        self._perhaps_die()

    def _perhaps_die(self):
        if self._rng.random() < 0.03:
            raise Killed


@pytest.mark.parametrize("seed", range(25))
def test_random_events_and_kills_keep_every_trial_on_its_way(seed):
    rng, records = random.Random(seed), {}
    networks = rng.choices("abcdef", k=10)

    def train(number):
        for epoch in range(rng.randrange(4)):
            yield events.FilesMade(number, {"checkpoint.safetensors": b"state"})
            yield rng.choice(
                [events.EpochBegun(number, epoch + 1), events.WorkerReplaced(number, "Lost.")]
            )
        endings = [
            trains_well(number),
            [events.TrainingFailed(number, "NaN.", awaits_weights=rng.random() < 0.3)],
        ]
        yield from rng.choices(endings, [4, 1])[0]

    def measure(_):
        return rng.choices([None, "It failed.", timed(rng.uniform(1, 10))], [4, 1, 4])[0]

    layout = {
        "workers": rng.randint(1, 3),
        "is_here": seed % 2 == 0,
        "max_latency_ms": rng.choice([None, 7]),
    }
    for _ in range(200):
        with suppress(Killed, NasxError):
            rig = Rig(train, measure, study=Mortal(rng, records), **layout)
            rig.loop.pause_unfinished()
            finished = {trial.trial for trial in rig.loop.view.trials if trial.trained}
            rig.loop.work([RetrySource(rig.loop.view.trials), Listed(networks)])
            assert not finished & set(rig.trainings.started)
            break
    else:
        pytest.fail("The search never ended.")

    stored = Study("s").stored_trials()
    assert [trial.params["network"] for trial in stored] == networks
    for trial in stored:
        files = {file.name for file in Study("s").trial_folder(trial.trial).path.iterdir()}
        assert trial.status not in (Status.QUEUED, Status.RUNNING, Status.PAUSED)
        assert ("last.safetensors" in files) == trial.trained or trial.resumable
        assert "checkpoint.safetensors" not in files or trial.resumable
