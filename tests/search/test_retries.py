"""What is tried again, on studies that exist only as views."""

import math

from nasx.search.sources.base import FreeSlot, Retry
from nasx.search.sources.retries import RetrySource
from nasx.study.view import StudyView
from tests.support.studies import finalist, settings_with, trial

ENDLESS = FreeSlot(math.inf)


def requests_of(source, view):
    return list(iter(lambda: source(view, ENDLESS), None))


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
