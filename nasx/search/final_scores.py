"""Scores on the test split, once the choosing is over. Nothing is ever chosen by them."""

import time
from collections.abc import Iterator
from dataclasses import replace

from nasx.artifacts.lookup import trial_model
from nasx.common.errors import NasxError
from nasx.common.progress import SILENT
from nasx.data.dataset import Dataset
from nasx.inference.pipeline import Pipeline
from nasx.metrics.coco import score
from nasx.search.events import Event, FinalScored, FinalScoringBegun, FinalScoringFailed
from nasx.study.folder import Study
from nasx.study.trial import Trial
from nasx.study.view import StudyView

_LOADING_S, _IMAGE_S = 1.0, 0.004  # for each model, and for each image beside the network's time


def untested(view: StudyView, dataset: Dataset) -> list[Trial]:
    """The leading trials that lack a test score, if the dataset can give one."""
    if "test" not in dataset.splits or not len(dataset.split("test").boxes):
        return []
    trials = view.leading
    return [trial for trial in trials if trial.trained and trial.test_score is None]


def final_scoring_seconds(view: StudyView, dataset: Dataset) -> float:
    """About how long `score_on_test` will take."""
    images = len(dataset.splits.get("test", ()))
    # torch takes about twice as long as the runtime that timed the model.
    return sum(
        _LOADING_S + images * (_IMAGE_S + 2 * (trial.latency_ms or 0) / 1000)
        for trial in untested(view, dataset)
    )


def score_on_test(
    view: StudyView, study: Study, dataset: Dataset, deadline: float
) -> Iterator[Event]:
    """Score the `untested` trials in turn, until the deadline."""
    for trial in untested(view, dataset):
        if time.monotonic() > deadline:
            return
        yield FinalScoringBegun(trial.trial)
        test = dataset.split("test")
        try:
            predictor = trial_model(study, trial.trial).predictor()
            predictor = replace(predictor, pipeline=Pipeline(antialias=view.settings.antialias))
            if trial.given and predictor.seen.among(test).any():
                raise NasxError("it trained on some of the test images.")
            scores = score(predictor.detect_split(dataset, test, SILENT), test)
        except NasxError as error:
            yield FinalScoringFailed(trial.trial, str(error))
        else:
            value = getattr(scores, view.settings.metric)
            yield FinalScored(trial.trial, value, dataset.test_digest)
