import itertools
import math
import random
from pathlib import Path

import numpy as np
import pytest
from optuna.trial import TrialState

from nasx import api
from nasx.metrics.pareto import hypervolume
from nasx.search.sampling.interface import Observation, Offer
from nasx.search.sampling.replay_table import Table
from nasx.search.sampling.samplers import SAMPLERS
from nasx.spec.axis import Axis
from nasx.spec.space import load_space
from nasx.surrogate.encoding import Encoded
from nasx.surrogate.expected_gain import expected_gain
from tests.support.scenes import put

CLEAN = "family,size,ap,latency_ms\na,1,0.1,2\nb,2,0.3,4.5\n"


@pytest.fixture
def table():
    """A grid with holes, in which one family is worthless."""
    lines = ["family,width,size,ap,latency_ms"]
    for i, (family, width, size) in enumerate(itertools.product("abc", (1, 2, 4), range(2, 12))):
        ap = (1 - math.exp(-width * size / 12)) * (0.3 if family == "c" else 0.8)
        lines += [f"{family},{width},{size},{ap},{1 + (width * size) ** 2 / 10}"] * bool(i % 7)
    return put(Path("table.csv"), "\n".join(lines))


def test_the_default_sampler_beats_chance_and_never_repeats(table):
    own, chance = (api.replay(table, trials=20, seeds=3, sampler=s) for s in ("nasx", "random"))
    assert own.hypervolume[-1] > 0.97 > chance.hypervolume[-1]
    families = [params["family"] for params in Table.read(table).params]
    for run in own.runs:
        assert len(set(run.rows)) == 20 and sum(families[row] == "c" for row in run.rows) < 4
    assert api.replay(table, trials=20, seeds=1).runs == own.runs[:1]


def test_a_trial_reveals_only_its_own_row(table):
    (run,) = api.replay(table, trials=12, seeds=1).runs
    heading, *lines = table.read_text().splitlines()
    hidden = [
        x if i in run.rows else x.rsplit(",", 2)[0] + ",0.99,0.1" for i, x in enumerate(lines)
    ]
    put(table, "\n".join([heading, *hidden]))
    assert api.replay(table, trials=12, seeds=1).runs[0].rows == run.rows


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_every_sampler_replays_a_grid_with_holes(table, sampler):
    (run,) = api.replay(table, trials=12, seeds=1, sampler=sampler).runs
    assert len(run.rows) == 12 and run.hypervolume == sorted(run.hypervolume)


def test_a_replay_ends_with_its_table():
    (run,) = api.replay(put(Path("t.csv"), CLEAN), trials=9, seeds=1).runs
    assert sorted(run.rows) == [0, 1] and run.hypervolume[-1] == 1


def offer_of(axes, points, history):
    allowed = np.ones(len(points), bool)
    allowed[[seen.row for seen in history]] = False
    return Offer(Encoded.of(axes, points), allowed)


@pytest.mark.parametrize("name", ["nasx", "tpe", "nsga2"])
def test_conditional_axes_and_an_earlier_runs_trials(name):
    space, rng = load_space("edge_detector"), random.Random(0)
    points = [space.draw(rng) for _ in range(60)]
    sampler, history = SAMPLERS[name].make(space.vary, 0, True), []
    for number in range(14):
        offer = offer_of(space.vary, points, history)
        before = offer.allowed.copy()
        row = sampler.prefer(offer, history).rows[0] if number > 5 else number
        assert offer.allowed[row] and (offer.allowed == before).all()
        history.append(
            Observation(row, points[row], TrialState.COMPLETE, rng.random(), 1 + rng.random())
        )


def test_running_trials_keep_the_next_ones_away():
    axes = {"size": Axis(low=1, high=100, log=True)}
    points = [{"size": axes["size"].at(i / 200)} for i in range(201)]
    sampler = SAMPLERS["nasx"].make(axes, 0, True)
    history = [
        Observation(row, points[row], TrialState.COMPLETE, row / 250, points[row]["size"])
        for row in (0, 5, 195, 200)
    ]
    for _ in range(3):
        row = sampler.prefer(offer_of(axes, points, history), history).rows[0]
        history.append(Observation(row, points[row], TrialState.RUNNING))
    assert min(np.diff(sorted(seen.row for seen in history[4:]))) > 20


def test_the_expected_gain_is_the_mean_gain():
    rng, points, reference = np.random.default_rng(0), [(1, 0.5), (3, 0.75)], (5, 0.1)
    draws = zip(rng.normal(2, 1.5, 20000), rng.normal(0.6, 0.2, 20000), strict=True)
    mean = np.mean([hypervolume([*points, draw], reference) for draw in draws])
    found = expected_gain(points, (np.array([2.0]), 1.5), (np.array([0.6]), 0.2), reference)
    assert found[0] == pytest.approx(mean - hypervolume(points, reference), rel=0.03)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ", ").replace("ap", "AP") + "\n,,,\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "\n" + CLEAN.replace("\n", "\r"),
        ",family,size,ap,latency_ms\n0,a,1,0.1,2\n1,b,2.0,0.3,4.5",
    ],
)
def test_a_table_as_people_save_it(text):
    assert Table.read(put(Path("a.csv"), text)) == Table.read(put(Path("b.csv"), CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",", "|"), "must be the heading"),
        (CLEAN.replace(",", ";").replace("4.5", "4,500"), "thousands"),
        (CLEAN.replace("b,2,", "b,"), "line 3 has 3 cells"),
        (CLEAN.replace("latency_ms", "latency"), "Did you mean 'latency'"),
        (CLEAN.replace("4.5", "4,5"), "line 3 has 5 cells"),
        (CLEAN.replace("4.5", "0"), "line 3: latency_ms"),
        (CLEAN.replace("0.3", ""), "line 3: ap"),
        (CLEAN.replace("b,2", "a,1"), "same parameters"),
        (CLEAN.replace("b,2", 'b,"2,5"'), "with a point"),
        (CLEAN.replace("size", "family"), "two columns"),
        (CLEAN + "Total,3,0.4,6.5", "'Total' row"),
        (CLEAN + "c,#DIV/0!,0.4,6.5", "among its numbers"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("ap,latency_ms\n1,2", "no column of parameters"),
        ("", "at least one row"),
    ],
)
def test_a_bad_table_is_explained(text, message):
    with pytest.raises(api.NasxError, match=message):
        Table.read(put(Path("t.csv"), text))
