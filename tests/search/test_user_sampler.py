"""Optuna sampler objects, mostly on studies that exist only as views."""

import math
import re
from pathlib import Path

import pytest
from optuna import samplers

from nasx import api
from nasx.data.loading import load_dataset
from nasx.search.costs.estimates import CostEstimates
from nasx.search.sampling.chooser import Chooser
from nasx.search.sampling.interface import Shortage
from nasx.search.sampling.pool import Pool
from nasx.search.scheduling.scheduler import Scheduler
from nasx.search.sources.base import FreeSlot
from nasx.spec.space import Space
from nasx.study.settings import Budget, SearchMethod
from nasx.study.view import StudyView
from tests.support.listener import Listener
from tests.support.scenes import put
from tests.support.studies import settings_with, trial

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

AXES = {"width": [0.0625, 0.125], "image_size": {"low": 64, "high": 128, "step": 32, "log": True}}
GRID = {"width": [0.0625, 0.125], "image_size": [64, 128]}
IN_GRID = [(0.0625, 64), (0.0625, 128), (0.125, 64), (0.125, 128)]


class Smallest(samplers.RandomSampler):
    """Always the same point. It keeps the results that it is told."""

    def __init__(self):
        super().__init__()
        self.told = []

    def sample_independent(self, study, trial, name, distribution):
        return {"width": 0.0625, "image_size": 64}[name]

    def after_trial(self, study, trial, state, values):
        self.told.append(values)


class OneObjective(samplers.RandomSampler):
    def before_trial(self, study, trial):
        assert study.direction


@pytest.fixture
def run(shapes):
    """Gives the points that a sampler has trained, and why there are no more."""

    def run(sampler, most=99, earlier=(), status="trained", **changes):
        space = Space.parse({"base": "yolov5-n", "vary": AXES}, "space")
        method = SearchMethod(sampler_object=type(sampler).__name__)
        settings = settings_with(space=space, method=method, **changes)
        pool = Pool(settings, 4 / 3)
        costs = CostEstimates(pool, load_dataset(shapes), settings.device)
        chooser = Chooser(settings, pool, costs, sampler=sampler)
        source = Scheduler(settings, Budget(trials=most), pool, costs, chooser)
        trials = [trial(n, 0.2, 1, params=params) for n, params in enumerate(earlier)]
        slot = FreeSlot(math.inf)
        while request := source.next_request(StudyView.of_search(settings, trials), slot):
            params = request.trial.params
            trials = [*trials, trial(len(trials), 0.2, 1, params=params, status=status)]
        return sorted(tuple(each.params.values()) for each in trials), source.shortage

    return run


@pytest.mark.parametrize("status", ["trained", "running"])
def test_a_grid_is_trained_once_and_then_the_search_stops(run, status):
    assert run(samplers.GridSampler(GRID), status=status) == (IN_GRID, Shortage.SAMPLER_DONE)


def test_a_new_grid_carries_on_where_an_earlier_one_ended(run):
    earlier = [{"width": 0.125, "image_size": 64}, {"width": 0.0625, "image_size": 128}]
    assert run(samplers.GridSampler(GRID), earlier=earlier) == (IN_GRID, Shortage.SAMPLER_DONE)


def test_a_point_past_a_limit_is_not_replaced_by_a_neighbour(run):
    points, _ = run(samplers.GridSampler(GRID), max_parameters=200_000)
    assert points == IN_GRID[:2]


def test_brute_force_covers_the_space(run):
    points, _ = run(samplers.BruteForceSampler(seed=0))
    assert len(set(points)) == len(points) == 6


def test_a_fixed_value_holds_to_the_end(run):
    points, _ = run(samplers.PartialFixedSampler({"width": 0.125}, samplers.RandomSampler(0)))
    assert points == [(0.125, 64), (0.125, 96), (0.125, 128)]


@pytest.mark.parametrize(
    "make",
    [lambda: samplers.QMCSampler(seed=0), lambda: samplers.TPESampler(n_startup_trials=2, seed=0)],
)
def test_other_samplers_fill_their_budget_without_a_repeat(run, make):
    points, shortage = run(make(), most=4)
    assert len(set(points)) == 4 and shortage is None


def test_a_subclass_is_told_the_results_and_cannot_stall_the_search(run):
    sampler = Smallest()
    assert run(sampler) == ([(0.0625, 64)], Shortage.SAMPLER_STUCK)
    assert sampler.told[:2] == [[0.2, 1], [0.2, 1]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (samplers.CmaEsSampler, 'one objective.*objective="none"'),
        (OneObjective, "OneObjective takes one objective"),
        (lambda: samplers.GridSampler({"width": [0.125]}), "image_size, is not found"),
        (lambda: samplers.GridSampler(GRID | {"width": [3]}), "cannot sample this space"),
        (lambda: samplers.GridSampler(GRID | {"image_size": [640]}), "proposed image_size 640"),
    ],
)
@pytest.mark.filterwarnings("ignore:The value")
def test_a_sampler_that_does_not_suit_is_refused_before_any_trial(run, make, message):
    with pytest.raises(api.NasxError, match=message):
        run(make(), most=0)


def test_a_sampler_for_one_objective_works_without_a_cost(run):
    assert len(run(OneObjective(0), most=2, objective="none")[0]) == 2


@pytest.mark.parametrize(
    ("name", "sampler", "message"),
    [(None, "tpe", "sampler object"), ("tpe", samplers.RandomSampler(), "either")],
)
def test_a_name_is_no_sampler_object(name, sampler, message):
    with pytest.raises(api.NasxError, match=message):
        api.plan(api.SearchOptions(sampler=name), sampler=sampler)


def test_the_example_in_the_docs_and_its_study_continued_without_the_object(shapes, pytestconfig):
    page = (pytestconfig.rootpath / "docs/sampling.md").read_text()
    (example,) = re.findall(r"(?s)```python\n(.*?)```", page)
    put(Path("my_space.yaml"), f"base: yolov5-n\nvary: {AXES}\n")
    names = {}
    exec(example.replace("PATH", str(shapes)), names)
    results = names["results"]
    points = sorted(tuple(each.params.values()) for each in results.trials if each.complete)
    assert points == [(0.125, 64), (0.125, 96)]
    assert "sampler GridSampler" in results.settings.method.summary

    listener = Listener()
    plan = api.plan(api.SearchOptions(study="grid", trials=4), listener)
    assert "GridSampler object" in listener.text and "sampler nasx" in plan.settings.method.summary
