import pytest

from nasx import api
from nasx.study.folder import Study
from nasx.study.settings import FORMAT, SearchMethod
from tests.support.studies import SETUP, trial, write_study


def front(**options):
    return [point.trial for point in api.pareto("s", **options).front]


def test_a_front_holds_only_finished_and_measured_trials():
    trials = [trial(0, 0.2, 1), trial(1, 0.5, 4, macs=10), trial(2, 0.4, 5)]
    write_study("s", [*trials, trial(3, 0.9, None), trial(4, 0.9, 1, status="pruned")])
    assert (front(), front(max_latency_ms=2), front(x="flops")) == ([0, 1], [0, 1], [1])
    assert [each.trial for each in api.pareto(max_latency_ms=2).choices] == [0]
    assert api.pareto().trials[3].state == "untimed"


def test_the_latest_measurement_counts_even_after_a_line_was_cut_short():
    study = write_study("s", [trial(0, 0.2, 1), trial(1, 0.5, 4)])
    with (study.folder / "measurements.jsonl").open("a") as file:
        file.write('\n{"graph": "1", "dev')
    study.add_measurement("1", SETUP, trial(1, 0.5, 0.5).measurement)
    assert front() == [1]


@pytest.mark.parametrize("name", ["", "..", "../x", "/etc", "a/b", "a\\b", "a:1", "-x", "a\nb"])
def test_a_name_cannot_leave_the_studies_folder(name):
    with pytest.raises(api.NasxError, match="cannot be a study's name"):
        Study(name)


def test_a_newer_format_is_refused():
    file = write_study("s", []).folder / "settings.yaml"
    file.write_text(file.read_text().replace(f"format: {FORMAT}", f"format: {FORMAT + 1}"))
    with pytest.raises(api.NasxError, match="newer nasx"):
        api.pareto("s")


def test_a_study_that_stored_its_method_as_manner_keeps_it():
    method = SearchMethod(sampler="tpe", baselines=["best.pt"])
    study = write_study("s", [], method=method)
    file = study.folder / "settings.yaml"
    file.write_text(file.read_text().replace("\nmethod:", "\nmanner:"))
    assert "manner" in file.read_text() and study.settings().method == method
