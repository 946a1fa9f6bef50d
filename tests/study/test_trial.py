import re

import pytest
from pydantic import ValidationError

from nasx.spec.candidate import Candidate
from nasx.spec.recipe import Recipe
from nasx.study.folder import Study
from nasx.study.ledger import Ledger
from nasx.study.migration import upgraded_trial
from nasx.study.trial import TRANSITIONS, IllegalTransition, Status, Trial
from tests.support.fakes import Mirror, outcome
from tests.support.studies import settings_with, trial

MOVES = {
    Status.QUEUED: Trial.requeued,
    Status.RUNNING: Trial.started,
    Status.PAUSED: Trial.paused,
    Status.REJECTED: lambda one: one.rejected(1),
    Status.FAILED: lambda one: one.failed(1, "why"),
    Status.TRAINED: lambda one: one.ended(1, outcome(0.1)),
}


def test_a_trial_moves_exactly_as_the_diagram_in_the_docs_shows(pytestconfig):
    page = (pytestconfig.rootpath / "docs/architecture.md").read_text()
    drawn = set(re.findall(r"(?m)^\s+([a-z]+) --> ([a-z]+)", page))
    assert drawn == {(before, after) for before in TRANSITIONS for after in TRANSITIONS[before]}
    for before in Status:
        for after, move in MOVES.items():
            if (before, after) in drawn:
                assert move(trial(0, None, None, status=before)).status is after
            else:
                with pytest.raises(IllegalTransition):
                    move(trial(0, None, None, status=before))


@pytest.mark.parametrize("wrong", [{"reson": "misspelt"}, {"status": "stopped"}, {"stage": "long"}])
def test_a_misspelt_field_or_a_bad_status_is_refused(wrong):
    with pytest.raises(ValidationError):
        trial(0, None, None, **wrong)


def test_the_ledger_refuses_a_change_to_an_outdated_copy():
    study = Study("s")
    ledger = Ledger(study, settings_with(), Mirror(study))
    queued = ledger.add(trial(0, None, None, status="queued"), {})
    ledger.put(queued.rejected(1))
    with pytest.raises(IllegalTransition):
        ledger.put(queued.started())


@pytest.mark.parametrize(
    ("stored", "status"),
    [
        ({"state": "running"}, "running"),
        ({"state": "complete"}, "trained"),
        ({"state": "stopped", "resumable": True}, "paused"),
        ({"state": "stopped", "projected": 0.2}, "pruned"),
        ({"state": "over_budget"}, "rejected"),
        ({"state": "failed", "resumable": True}, "failed"),
        ({"state": "failed", "role": "finalist", "name": "trial 7, 50 epochs"}, "failed"),
    ],
)
def test_a_record_of_format_2_says_to_users_what_it_did(stored, status):
    record = {"trial": 9, "params": {}, "key": "k", "input_size": "32x32"} | stored
    read = Trial.model_validate(upgraded_trial(record, Study("s").trial_folder(9)))
    assert read.status == status
    said = stored | ({"state": "untimed"} if status == "trained" else {})
    assert {key: getattr(read, key) for key in said} == said


def test_a_candidates_key_does_not_change_when_the_recipe_gains_a_field():
    class Grown(Recipe):
        novelty: float = 0.5

    class GrownCandidate(Candidate):
        recipe: Grown = Grown()

    changes = {"recipe.epochs": 7, "recipe.augment.mosaic": 0.5}
    grown = GrownCandidate().changed(changes)
    assert grown.key == Candidate().changed(changes).key != grown.changed({"recipe.novelty": 1}).key
