"""The pool's candidates and the study's trials as the forecast's `Models`."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from nasx.search.costs.estimates import CostEstimates
from nasx.search.sampling.interface import Rows
from nasx.search.sampling.pool import Pool
from nasx.search.scheduling.forecast import Forecast, Models
from nasx.spec.descent import can_descend
from nasx.study.trial import Promoted, Stage, Status, Trial
from nasx.study.view import StudyView
from nasx.surrogate.encoding import Floats

# The forecast's level, `Models.novelty` and `slowness`, by what a training starts from. A short run
# on aquarium reaches half of COCO's score from ImageNet, and less from nothing.
_PACES = {
    "finished": (0, 0.15, 1),
    "detector": (0, 1, 1),
    "imagenet": (-0.12, 1.3, 3),
    "nothing": (-0.15, 1.5, 6),
}
_USUAL_SIDE = 416  # Even large objects gain a little from pixels up to here.


class Lineage:
    """Who descends from whom, and how much training each has behind it."""

    def __init__(self, view: StudyView, pool: Pool, costs: CostEstimates) -> None:
        self._view, self._pool, self._costs = view, pool, costs
        lost = Status.FAILED, Status.REJECTED, Status.PRUNED, Status.PAUSED
        self.trials = [t for t in view.trials if t.role != "baseline" and t.status not in lost]
        self._places = {trial.trial: place for place, trial in enumerate(self.trials)}
        self.rows = np.array([pool.row_of(trial) for trial in self.trials], int)
        self.models = self._models_of_trials()
        carried_on = {t.parent for t in view.trials if isinstance(t.origin, Promoted)}
        superseded = {t.parent for t in self.trials if isinstance(t.origin, Promoted)}
        trained = [t for t in self.trials if t.stage is not Stage.INHERITED]
        self.trunks = [trial for trial in trained if trial.trial not in superseded]
        # One whose continuation failed would only fail again.
        self.open = {t.trial for t in self.trunks if t.trained and t.trial not in carried_on}

    def places(self, trials: list[Trial]) -> Rows:
        """In `trials`, `rows` and `models`."""
        return np.array([self._places[trial.trial] for trial in trials], int)

    def trial_at(self, place: int) -> Trial | None:
        """None for the place -1."""
        return self.trials[place] if place >= 0 else None

    def owner(self, trial: Trial) -> Trial | None:
        """The trial that trained this one's weights. None if the user gave them."""
        if trial.stage is not Stage.INHERITED:
            return trial
        return self.trials[self._places[trial.parent]] if trial.parent in self._places else None

    @cached_property
    def forecast(self) -> Forecast:
        ample_side = max(self._view.settings.ample_side, _USUAL_SIDE)
        return Forecast(self.models, self._scores, self._starts[:, 0], ample_side)

    @property
    def expected_scores(self) -> Floats:
        """By place: its score, or the forecast's while it has none."""
        return np.where(np.isnan(self._scores), self.forecast.mean(self.models), self._scores)

    def outlooks(self) -> dict[int, float]:
        """By row: the score of its latest trunk, if that had trained as long as the longest."""
        places = self.places([t for t in self.trials if t.trained and t.epochs_shown])
        models = self.models[places]
        longest = models.trained_for(models.steps.max(initial=0) - models.earlier_steps)
        scores = self._scores[places] + self.forecast.mean(longest) - self.forecast.mean(models)
        return dict(zip(self.rows[places].tolist(), scores.clip(0, 1).tolist(), strict=True))

    def untrained(self, rows: Rows, macs: Floats, parents: Rows | None = None) -> Models:
        """These rows before any training. `parents` are places, or -1 for a row's own start."""
        pool = self._pool
        _, novelty, slowness, *own_start = self._starts[pool.array("start")[rows]].T
        side, zeros = pool.array("side")[rows], np.zeros(len(rows))
        size = np.log(macs / pool.array("pixels")[rows])
        models = Models(
            start=pool.array("start")[rows],
            network=pool.array("network")[rows],
            novelty=novelty,
            slowness=slowness,
            size=size,
            cuts=pool.array("cuts")[rows],
            side=side,
            steps_per_epoch=pool.array("steps_per_epoch")[rows],
            own_steps=zeros,
            earlier_steps=zeros,
            stretch=zeros,
            cut=zeros,
        )
        start_size, start_side = own_start
        is_cut = models.cuts > 0
        start = replace(
            models,
            network=np.where(is_cut, -1, models.network),
            cuts=zeros,
            size=np.where(is_cut, start_size, size),
            side=np.where(start_side > 0, start_side, side),
        )
        if parents is not None and (parents >= 0).any():
            start = self.models[parents].where(parents >= 0, start)
        return models.from_weights_of(start)

    def parents_of_pool(self) -> Rows:
        """By row: the place of the longest trunk whose weights it can start from, or -1."""
        pool, space = self._pool, self._view.settings.space
        networks, starts = pool.array("network"), pool.array("start")
        parents = np.full(len(pool), -1)
        places = self.places([trunk for trunk in self.trunks if trunk.trained])
        longest_first = places[np.argsort(-self.models.steps[places], kind="stable")]
        # A recipe can only be judged by a training that has had it throughout.
        may_cut = not any(name.startswith("recipe.") for name in space.vary)
        cut_starts = set()
        for place in longest_first:
            row = self.rows[place]
            heirs = networks == networks[row]
            if may_cut and space.parent(pool.params[row]) and starts[row] not in cut_starts:
                for other in np.flatnonzero((starts == starts[row]) & (parents < 0)).tolist():
                    heirs[other] |= pool.remembered(can_descend, other, row)
                if not pool.array("cuts")[row]:
                    cut_starts.add(starts[row])
            parents[heirs & (parents < 0)] = place
        return parents

    @cached_property
    def _scores(self) -> Floats:
        return np.array([self._view.score(t) if t.trained else math.nan for t in self.trials])

    @cached_property
    def _starts(self) -> Floats:
        """By start: its pace, its size, and its input's side if it has learnt the data at that."""
        figures = []
        for label, kind, _ in self._pool.start_numbers:
            parent = self._view.settings.space.parents.get(label)
            if parent:
                width, height = parent.spec.input_wh
                size = math.log(self._costs.operations(parent.spec).macs / (width * height))
                kind = "finished" if parent.knows_data else "detector"
                figures.append([*_PACES[kind], size, max(width, height) * parent.knows_data])
            else:
                figures.append([*_PACES[kind], 0, 0])
        return np.array(figures, float)

    def _models_of_trials(self) -> Models:
        rows = self.rows
        macs = np.array([self._costs.count(row).macs for row in rows.tolist()], float)
        epochs = np.array([trial.epochs_shown for trial in self.trials], float)
        models = self.untrained(rows, macs)
        models = models.trained_for(epochs * models.steps_per_epoch)
        table = [column.copy() for column in models.columns]
        # A parent always comes before its child.
        for place, trial in enumerate(self.trials):
            if trial.parent in self._places:
                own, parent = (
                    Models(*(column[at] for column in table))
                    for at in (place, self._places[trial.parent])
                )
                if isinstance(trial.origin, Promoted):
                    own = parent.trained_for(parent.own_steps + own.own_steps)
                else:
                    own = own.from_weights_of(parent)
                for column, value in zip(table, own.columns, strict=True):
                    column[place] = value
        return Models(*table)
