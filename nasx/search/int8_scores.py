"""What the leading trials of a search that is timed in INT8 score in INT8."""

import time
from collections.abc import Iterator

from nasx.artifacts.lookup import trial_model
from nasx.common.errors import NasxError
from nasx.data.dataset import Dataset
from nasx.deploy.onnx.quantised import is_quantised
from nasx.deploy.quantisation.int8 import CALIBRATION_IMAGES, Quantiser
from nasx.deploy.quantisation.scoring import Scorer
from nasx.inference.pipeline import Pipeline
from nasx.search.events import Event, Int8Scored, Int8ScoringBegun, Int8ScoringFailed
from nasx.study.folder import Study
from nasx.study.trial import Trial
from nasx.study.view import StudyView

# These are rough figures for one CPU core.
_EXPORT_S, _IMAGE_S, _MACS_A_SECOND = 5.0, 0.01, 15e9
_CALIBRATION_PASSES = 12  # Calibrating on an image costs about this many forward passes.


def unquantised(view: StudyView) -> list[Trial]:
    """The leading trials that lack an INT8 score, if the study wants one."""
    if view.settings.device.precision != "int8":
        return []
    trials = view.leading
    return [trial for trial in trials if trial.trained and trial.int8_score is None]


def int8_scoring_seconds(view: StudyView, dataset: Dataset) -> float:
    """About how long `score_in_int8` will take."""
    passes = CALIBRATION_IMAGES * _CALIBRATION_PASSES + len(dataset.split("val"))
    return sum(
        _EXPORT_S + passes * (_IMAGE_S + (trial.macs or 0) / _MACS_A_SECOND)
        for trial in unquantised(view)
    )


def score_in_int8(
    view: StudyView, study: Study, dataset: Dataset, deadline: float
) -> Iterator[Event]:
    """Each is calibrated and scored in the very form in which it was timed."""
    for trial in unquantised(view):
        if time.monotonic() > deadline:
            return
        yield Int8ScoringBegun(trial.trial)
        try:
            model = trial_model(study, trial.trial)
            scorer = Scorer(dataset, model.name, Pipeline(antialias=view.settings.antialias))
            graph = model.as_onnx()
            if not is_quantised(graph):
                if model.onnx_file:
                    graph = model.as_network("quantise").as_onnx()
                graph = Quantiser(graph, view.settings.device.traits.int8_form, scorer).whole()
            yield Int8Scored(trial.trial, getattr(scorer.scores(graph), view.settings.metric))
        except NasxError as error:
            yield Int8ScoringFailed(trial.trial, str(error))
