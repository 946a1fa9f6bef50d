"""The latency model: on published timings of Jetsons, and on made-up machines."""

from dataclasses import replace

import numpy as np
import pytest

from nasx.data.loading import load_dataset
from nasx.devices.jetsons import JETSONS, prior_for
from nasx.devices.runtimes.ort import CPU_PRIOR
from nasx.search.costs.estimates import CostEstimates
from nasx.search.costs.operations import Operations
from nasx.search.sampling.pool import Pool
from nasx.spec.candidate import Candidate
from nasx.study.view import StudyView
from nasx.surrogate.time_model import TimeModel, Timing
from nasx.surrogate.work import by_kind
from tests.support import published_timings as published
from tests.support.jetson_latency import formula_ms, simulated_ms
from tests.support.studies import given, settings_with


@pytest.fixture(scope="module")
def timings(shared):
    return published.read_timings(shared / "jetson" / "latencies.csv")


def work(preset, side):
    return Operations.of(Candidate.preset(preset).changed({"image_size": side}), 80).inference


@pytest.mark.parametrize("board", JETSONS)
def test_a_board_that_the_prior_has_not_seen_is_known_after_a_few_timings(timings, board):
    prior = published.prior_without(board, timings)
    for known, most in (1, 0.15), (5, 0.08):
        error, square = published.errors(prior, timings[board], known, draws=40)
        assert error <= most and 0.25 < square < 1.5


@pytest.mark.parametrize("board", JETSONS)
def test_a_boards_rates_and_error_are_those_of_its_published_timings(timings, board):
    ratios = np.concatenate([*published.errors_on_new_networks(timings[board]).values()])
    assert JETSONS[board].fitted_ms == pytest.approx(published.fitted_ms(timings[board]), 0.01, 0)
    assert JETSONS[board].error == pytest.approx(np.abs(ratios - 1).mean(), abs=0.005)


def test_the_simulated_board_fits_the_real_one_and_strays_as_far(timings):
    real = timings["orin-nano"]
    assert np.mean([abs(formula_ms(each.work) / each.time - 1) for each in real]) < 0.05
    residuals = np.log(np.concatenate([*published.errors_on_new_networks(real).values()]))
    strays = [simulated_ms(t.work, seed) / formula_ms(t.work) for t in real for seed in range(20)]
    assert np.log(strays).std() >= residuals.std()


def test_two_timings_settle_a_network_but_not_its_neighbours():
    model, networks = TimeModel(prior_for("A new Jetson")), ["yolox-nano", "yolov8-n"]
    asked = np.array([work(network, 416) for network in networks])
    doubts = [model.predict(asked, networks)[1]]
    for side in 256, 640:
        timed = work("yolox-nano", side)
        model.observe(side, Timing(timed, "yolox-nano", 3 * formula_ms(timed)))
        doubts.append(model.predict(asked, networks)[1])
    assert min(doubts[0]) > 0.7 and (np.diff(doubts, axis=0) < 0).all()
    assert doubts[2][0] < 0.05 and doubts[2][1] > 0.1
    assert model.predict(asked, networks)[0][0] == pytest.approx(3 * formula_ms(asked[0]), 0.02)


def test_an_erratic_machine_leaves_more_doubt_than_a_steady_one():
    works = np.array([work("yolox-nano", side) for side in range(128, 768, 32)])
    doubts = []
    for scatter in 0.01, 0.3:
        model = TimeModel(CPU_PRIOR)
        times = works @ CPU_PRIOR.rates * np.random.default_rng(0).lognormal(0, scatter, len(works))
        for key, (own, time) in enumerate(zip(works, times, strict=True)):
            model.observe(key, Timing(own, "one", time))
        doubts.append(model.predict(works, ["one"] * len(works))[1].mean())
    assert doubts[0] < 0.03 and 0.15 < doubts[1] < 0.4


def test_it_learns_a_machine_unlike_its_prior():
    rng, prior = np.random.default_rng(0), CPU_PRIOR.rates
    works = rng.lognormal(0, 1, (60, len(prior))) / prior
    true = works @ (prior * 7 * rng.lognormal(0, 1.5, len(prior)))
    model = TimeModel(replace(CPU_PRIOR, network_deviation=0))
    for key in range(30):
        model.observe(key, Timing(works[key], key, true[key]))
    assert np.abs(model.time(works[30:]) / true[30:] - 1).mean() < 0.03


def test_any_baseline_teaches_the_search_its_device(shapes):
    settings, amounts = settings_with(), {"layers": 60, "pixels": 10**5, "spatial MACs": 10**9}
    costs = CostEstimates(Pool(settings, 1), load_dataset(shapes), settings.device)
    before = costs.of_rows([0])
    slow_ms = 10 * float(by_kind(amounts) @ settings.device.latency_prior.rates)
    costs.learn(StudyView.of_search(settings, [given(0, 0.3, slow_ms, work=amounts)]))
    after = costs.of_rows([0])
    assert after.latency_ms > 4 * before.latency_ms and after.latency_doubt < before.latency_doubt
