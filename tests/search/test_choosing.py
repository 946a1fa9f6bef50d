"""The sources of trials and their limits, on studies that exist only as views."""

import math

import numpy as np
import pytest

from nasx.data.loading import load_dataset
from nasx.search.costs.estimates import CostEstimates
from nasx.search.costs.figures import Figures
from nasx.search.sampling.limits import SearchState, Shortage, screen
from nasx.search.sampling.opening import Openings
from nasx.search.sampling.pool import Pool
from nasx.search.sampling.samplers import SAMPLERS
from nasx.search.sources.base import FreeSlot, Retry
from nasx.search.sources.promotions import PromotionSource
from nasx.search.sources.retries import RetrySource
from nasx.search.sources.sampled import SampledSource
from nasx.spec.space import load_space
from nasx.study.folder import Study
from nasx.study.settings import Budget, SearchMethod
from nasx.study.view import StudyView
from tests.support.studies import finalist, settings_with, trial, write_study

ENDLESS = FreeSlot(math.inf)
FIGURES = Figures(
    seconds=np.array([10.0, 20, 40, 300]),
    latency_ms=np.array([8.0, 2, 4, 1]),
    parameters=np.array([1e6, 2e6, 3e6, 4e6]),
    macs=np.array([4e9, 3e9, 2e9, 1e9]),
    depthwise=np.ones(4),
)


@pytest.mark.parametrize(
    ("settings", "state", "wanted"),
    [
        ({}, {}, [0, 1, 2]),
        ({}, {"vouched": [3]}, [0, 1, 2, 3]),
        ({}, {"seconds_left": 30}, [0, 1]),
        ({}, {"seconds_left": 5}, Shortage.NO_TIME),
        ({}, {"untried": np.zeros(4, bool)}, Shortage.ALL_TRIED),
        ({"max_parameters": 2e6, "max_macs": 3e9}, {}, [1]),
        ({"max_latency_ms": 3}, {}, [0, 1, 2]),
        ({"max_latency_ms": 3}, {"knows_device": True}, [1, 2]),
        ({"max_latency_ms": 3}, {"knows_device": True, "rejected_in_a_row": 8}, Shortage.TOO_SLOW),
        ({"max_latency_ms": 0.1}, {"knows_device": True}, [1]),
        (
            {"max_latency_ms": 0.1},
            {"knows_device": True, "rejected_in_a_row": 3},
            Shortage.TOO_SLOW,
        ),
    ],
)
def test_the_limits(settings, state, wanted):
    view = StudyView.of_search(settings_with(**settings), [])
    usual = {"seconds_left": 1200, "untried": np.ones(4, bool)}
    screened = screen(FIGURES, SearchState(view, Budget(seconds=1200), **usual | state))
    assert wanted == (
        screened if isinstance(screened, Shortage) else np.flatnonzero(screened.allowed).tolist()
    )


@pytest.mark.parametrize(
    ("found_ms", "seconds_left", "wanted"),
    [(2, 1200, [0, 1, 2]), (8, 1200, [0, 2]), (2, 30, [0, 1]), (8, 5, Shortage.NO_TIME)],
)
def test_candidates_far_faster_than_the_best_are_not_trained(found_ms, seconds_left, wanted):
    view = StudyView.of_search(settings_with(max_latency_ms=30), [trial(0, 0.3, found_ms)])
    state = SearchState(view, Budget(seconds=1200), seconds_left, untried=np.ones(4, bool))
    screened = screen(FIGURES, state)
    assert wanted == (
        screened if isinstance(screened, Shortage) else np.flatnonzero(screened.allowed).tolist()
    )


@pytest.mark.parametrize(("counted_ms", "is_admitted"), [(1, False), (4, True), (20, False)])
def test_a_chosen_candidates_own_counts_are_held_to_both_limits_on_latency(counted_ms, is_admitted):
    view = StudyView.of_search(settings_with(max_latency_ms=9), [trial(0, 0.3, 8)])
    state = SearchState(view, Budget(seconds=1200), 1200, np.ones(4, bool), knows_device=True)
    counted = FIGURES._replace(latency_ms=np.array([counted_ms]))
    assert screen(FIGURES, state).limits.admit(0, counted) is is_admitted


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_every_sampler_covers_a_space_within_its_limits_without_a_repeat(
    shapes, tiny_space, sampler
):
    method = SearchMethod(sampler=sampler)
    settings = settings_with(space=load_space(tiny_space), method=method, max_parameters=200_000)
    pool, trials = Pool(settings, 4 / 3), []
    costs = CostEstimates(pool, load_dataset(shapes))
    source = SampledSource(
        settings, Budget(seconds=1e6), pool, costs, Openings(Study("s"), settings, pool, costs)
    )
    while request := source.next_request(StudyView.of_search(settings, trials), ENDLESS):
        trials = [*trials, trial(len(trials), 0.2, 1, params=request.trial.params)]
    assert sorted(tuple(t.params.values()) for t in trials) == [(0.0625, 64), (0.0625, 96)]
    assert source.shortage is Shortage.ALL_TRIED


def requests_of(source, view):
    return list(iter(lambda: source.next_request(view, ENDLESS), None))


def test_what_is_tried_again():
    trials = [
        trial(0, None, 1, status="paused"),
        trial(1, None, 1, status="failed"),
        trial(2, None, 1, status="failed", awaits_weights=True),
        trial(3, 0.1, 1, status="pruned"),
        finalist(4, None, 1, status="failed"),
    ]
    view = StudyView.of_search(settings_with(), trials)
    assert requests_of(RetrySource(trials), view) == [Retry(0), Retry(2), Retry(4)]
    assert requests_of(RetrySource(view.sampled, most_trials=3), view) == [Retry(0)]


def test_finalists_are_the_best_and_those_that_spread_and_a_kill_between_them_loses_none():
    trials = [
        trial(n, ap, ms) for n, (ap, ms) in enumerate([(0.3, 1), (0.31, 2), (0.45, 5), (0.5, 30)])
    ]
    method = SearchMethod(finalists=3, finalist_epochs=9)
    study = write_study("s", trials, method=method, images={"train": 100})
    parents = []
    while request := PromotionSource(study, Budget(), lambda _: 1).next_request(
        StudyView.of_search(study.settings(), trials), ENDLESS
    ):
        parents.append(request.trial.origin.parent)
        trials = [*trials, request.trial.numbered(len(trials))]
    assert (
        parents[0] == 3
        and sorted(parents) == [0, 2, 3]
        and {t.name for t in trials[4:]} == {f"trial {n}, 9 epochs" for n in parents}
    )
