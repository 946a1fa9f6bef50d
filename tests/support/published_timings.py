"""The published timings of Jetsons, and how well the latency model predicts them."""

import csv
from collections import defaultdict

import numpy as np

from nasx.devices.jetsons import FITTED, all_rates, prior_from
from nasx.search.costs.operations import Operations
from nasx.spec.candidate import Candidate
from nasx.surrogate.time_model import Posterior, TimePrior, Timing
from nasx.surrogate.work import KINDS

COCO_CLASSES = 80


def read_timings(file):
    """By board, those of the networks that nasx builds."""
    timings = defaultdict(list)
    for row in csv.DictReader(file.read_text().splitlines()):
        if row["preset"]:
            size = {"image_size": "{side}x{side}".format(**row)}
            work = Operations.of(Candidate.preset(row["preset"]).changed(size), COCO_CLASSES)
            timing = Timing(work.inference, row["preset"], float(row["engine_ms"]))
            timings[row["board"]].append(timing)
    return dict(timings)


def fitted_ms(timings):
    """A board's rates, from its timings alone. Each kind starts with an equal share of the time."""
    kinds = [KINDS.index(kind) for kind in FITTED]
    work_a_ms = np.array([timing.work / timing.time for timing in timings])[:, kinds]
    start = 1 / (len(kinds) * np.ma.masked_equal(work_a_ms, 0).mean(0))
    # Networks without depthwise convolutions say nothing of them, so they get the spatial rate.
    start = start.filled(start[FITTED.index("spatial MACs")])
    vague = TimePrior(all_rates(start), 2, network_deviation=0.07, timing_deviation=0.03)
    return Posterior(vague, timings).fit.rates[kinds]


def prior_without(board, timings):
    """Fitted to the other boards."""
    return prior_from([all_rates(fitted_ms(own)) for name, own in timings.items() if name != board])


def errors(prior, timings, given, draws=100):
    """The mean relative error on the rest, and the mean square of the log error in deviations.

    One timing is given in every way, and several in `draws` random ways.
    """
    rng, count = np.random.default_rng(0), len(timings)
    work, networks, times, _ = zip(*timings, strict=True)
    choices = [rng.choice(count, given, replace=False) for _ in range(draws)]
    relative, squares = [], []
    for known in np.arange(count)[:, None] if given == 1 else choices:
        posterior = Posterior(prior, [timings[place] for place in known])
        predicted, deviations = posterior.predict(np.array(work), networks)
        relative.append(np.delete(np.abs(predicted / times - 1), known))
        squares.append(np.delete(np.square(np.log(predicted / times) / deviations), known))
    return float(np.mean(relative)), float(np.mean(squares))


def errors_on_new_networks(timings):
    """By network, the predicted times over the real ones, with rates fitted to the others."""
    ratios = {}
    for network in dict.fromkeys(timing.network for timing in timings):
        rates = all_rates(fitted_ms([each for each in timings if each.network != network]))
        own = [each for each in timings if each.network == network]
        ratios[network] = np.array([each.work @ rates / each.time for each in own])
    return ratios
