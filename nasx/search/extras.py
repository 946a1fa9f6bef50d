"""The trials that no sampler chooses, baselines and finalists, and the final test scores."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Dataset
from nasx.export.onnx_file import load_onnx
from nasx.metrics.coco import score
from nasx.metrics.pareto import spread_over
from nasx.search.evidence import evidence_files
from nasx.spec.candidate import Candidate
from nasx.spec.trained import TrainedModel
from nasx.study.folder import ONNX
from nasx.study.ledger import Ledger
from nasx.study.records import StudySettings, Trial
from nasx.study.results import COSTS, METRICS, front_of, own_cost
from nasx.training.predictor import Predictor

_LONGER = 3  # a finalist's schedule is at least so many times the search's


@dataclass(frozen=True)
class Baseline:
    name: str
    model: Candidate | Path  # to train like any trial, or an ONNX file to take as it is
    onnx_wh: tuple[int, int] | None = None


@dataclass(frozen=True)
class Extras:
    settings: StudySettings
    dataset: Dataset
    ledger: Ledger
    progress: Progress

    def enter_baselines(self, baselines: list[Baseline]) -> None:
        for baseline in baselines:
            model, about = baseline.model, {"role": "baseline", "name": baseline.name, "params": {}}
            if isinstance(model, Candidate):
                size = str(model.image_size)
                self.ledger.add(
                    {"spec.yaml": model.as_file()}, key=model.key, input_size=size, **about
                )
                continue
            self.progress.status(f"Scoring {baseline.name}")
            predictor = Predictor.from_onnx(model, baseline.onnx_wh)
            val = self.dataset.split("val")
            detections = predictor.detect_split(self.dataset, val, self.progress)
            scores = score(detections, val, fast=True)
            files = evidence_files(detections, scores, val, self.settings.metric)
            files[ONNX] = load_onnx(model, baseline.onnx_wh).SerializeToString()
            self.ledger.add(
                files,
                state="untimed",
                key="",
                input_size="{}x{}".format(*predictor.input_wh),
                **{name: getattr(scores, name) for name in METRICS},
                **about,
            )

    def enter_finalists(self) -> None:
        """The most accurate of the front, and those that spread the rest best along it."""
        trials, manner = self.ledger.trials, self.settings.manner
        earlier = [trial for trial in trials if trial.role == "finalist"]
        best, cost = self._front(), COSTS[own_cost(self.settings)].of
        # Timing noise alone must not buy more long trainings.
        newest = max((t.trial for t in trials if t.role == "search" and t.trained), default=0)
        ending = f" {manner.finalist_epochs} epochs" if manner.finalist_epochs else ""
        current = [t for t in earlier if t.trial > newest and str(t.name).endswith(ending)]
        if not best or len(current) >= manner.finalists or any(t.unfinished for t in earlier):
            return
        points = [(math.log(cost(t) or 1), t.score(self.settings.metric)) for t in best]
        for i in sorted(spread_over(points, manner.finalists, (points[-1][0] + 0.5, 0))):
            source = best[i]
            candidate = Candidate.read(self.ledger.study.trial_folder(source.trial) / "spec.yaml")
            recipe = candidate.recipe
            usual = recipe.full_epochs(len(self.dataset.split("train")))
            epochs = manner.finalist_epochs or max(usual, _LONGER * (recipe.epochs or 0))
            candidate = candidate.changed({"recipe.epochs": epochs})
            name = f"trial {source.trial}, {epochs} epochs"
            if all(trial.name != name for trial in earlier):
                same = {"params", "input_size", "graph", "parameters", "macs", "size_bytes"}
                fields = source.model_dump(include=same)
                files = {"spec.yaml": candidate.as_file()}
                self.ledger.add(files, key=candidate.key, role="finalist", name=name, **fields)

    def test_seconds(self) -> float:
        images = len(self.dataset.splits.get("test", ()))
        return sum(1 + images * (0.004 + (t.latency_ms or 0) / 500) for t in self._untested())

    def score_on_test(self, deadline: float) -> None:
        """Once the choosing is over. Nothing is ever chosen by these figures."""
        for trial in self._untested():
            if time.monotonic() > deadline:
                return
            self.progress.status(f"Trial {trial.trial}: scoring on the test split")
            folder, test = self.ledger.study.trial_folder(trial.trial), self.dataset.split("test")
            predictor = (
                Predictor.from_onnx(folder / ONNX)
                if (folder / ONNX).exists()
                else Predictor.from_weights(TrainedModel.read(folder))
            )
            try:
                scores = score(predictor.detect_split(self.dataset, test, SILENT), test, fast=True)
            except NasxError as error:
                self.progress.note(f"Trial {trial.trial} has no test score: {error}")
                continue
            self.ledger.update(trial.trial, test_score=getattr(scores, self.settings.metric))

    def _untested(self) -> list[Trial]:
        if "test" not in self.dataset.splits or not len(self.dataset.split("test").boxes):
            return []
        given = [t for t in self.ledger.trials if t.trained and t.role != "search"]
        return [t for t in [*given, *self._front()[::-1]] if t.test_score is None]

    def _front(self) -> list[Trial]:
        settings = self.settings
        limit_ms = settings.max_latency_ms
        return front_of(self.ledger.trials, own_cost(settings), limit_ms, settings.metric)
