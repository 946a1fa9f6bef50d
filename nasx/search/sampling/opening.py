"""The descendants that a search begins with. They follow from its goal, its device and its data."""

import random
from dataclasses import dataclass

from nasx.search.costs.estimates import CostEstimates
from nasx.search.sampling.limits import Mask
from nasx.search.sampling.pool import Pool
from nasx.spec.axis import Params
from nasx.spec.descent import PARENT, Parent
from nasx.study.settings import StudySettings
from nasx.study.trial import Stage, Status, Trial
from nasx.study.view import StudyView

_AMPLE_BOX_PX = 32  # Once the usual object is this large, a larger input is not tried first.
_HEADROOM = 0.97  # of the latency limit, for a candidate whose latency is only predicted
_CUTS = 3  # that are trained before the sampler takes over


@dataclass(frozen=True)
class Ladder:
    """One network at each input size that is worth opening with."""

    label: str  # of its parent
    parent: Parent
    is_cut: bool
    rows: list[int]  # of the pool, the smallest input first


class Openings:
    """Each parent as it is and with each of its plain cuts, at the largest input that fits."""

    def __init__(self, settings: StudySettings, pool: Pool, costs: CostEstimates) -> None:
        self._pool, self._costs = pool, costs
        self.ladders = [
            Ladder(label, parent, bool(cut), self._rows(settings, label, cut))
            for label, parent in settings.space.parents.items()
            if label not in settings.missing_weights
            for cut in [{}, *parent.plain_cuts()]
        ]

    def to_score(self, view: StudyView, allowed: Mask) -> list[int]:
        """The rows that can be scored without a training, the most telling first."""
        ladders = [ladder for ladder in self.ladders if ladder.parent.knows_data]
        wholes = [ladder for ladder in ladders if not ladder.is_cut]
        cuts = [ladder for ladder in ladders if ladder.is_cut]
        rows = self._next_rows(wholes, view, allowed, Stage.INHERITED)
        rows += self._next_rows(cuts, view, allowed, Stage.INHERITED)
        if view.settings.device.runtime == "tensorrt":
            # Each costs an engine build there, so none is scored only to fill in the front.
            return rows
        for ladder in wholes:
            smaller = self._fitting(ladder, view)[-3:]
            rows += [row for row in reversed(smaller) if allowed[row]]
        return rows

    def to_train(self, view: StudyView, allowed: Mask) -> list[int]:
        """Every parent as it is, and then the likeliest cuts of the one that leads."""
        wholes = [ladder for ladder in self.ladders if not ladder.is_cut]
        # A parent that knows the data has a score already, so the others go first.
        wholes.sort(key=lambda ladder: ladder.parent.knows_data)
        rows = self._next_rows(wholes, view, allowed, Stage.SHORT)
        leader = view.front[-1].params.get(PARENT) if view.front else None
        cuts = [ladder for ladder in self.ladders if ladder.is_cut and ladder.label == leader]
        cuts.sort(key=lambda ladder: -self._inherited_score(ladder, view))
        return rows + self._next_rows(cuts[:_CUTS], view, allowed, Stage.SHORT)

    def _rows(self, settings: StudySettings, label: str, cut: Params) -> list[int]:
        space, parent = settings.space, settings.space.parents[label]
        point = {PARENT: label} | parent.unchanged() | cut
        axis = space.vary.get("image_size")
        ample = max(*parent.spec.input_wh, _AMPLE_BOX_PX / (settings.usual_box or 1))
        sizes = sorted(axis.grid(), key=_long_side) if axis else [None]
        sizes = [size for size in sizes[1:] if _long_side(size) <= ample] + sizes[:1]
        # The seed gives every ladder the same values on a space's other shared axes.
        points = [space.draw(random.Random(0), kept=point | {"image_size": size}) for size in sizes]
        rows = sorted(map(self._pool.add, points), key=lambda row: self._costs.count(row).macs)
        return list(dict.fromkeys(rows))

    def _next_rows(
        self, ladders: list[Ladder], view: StudyView, allowed: Mask, stage: Stage
    ) -> list[int]:
        """The largest input that fits, for each ladder that has no trial of this stage yet."""
        rows = []
        for ladder in ladders:
            trials = [trial for trial in self._trials(ladder, view) if trial.stage is stage]
            if not any(t.status is not Status.REJECTED and view.within_limit(t) for t in trials):
                rows += [row for row in self._fitting(ladder, view) if allowed[row]][-1:]
        return rows

    def _fitting(self, ladder: Ladder, view: StudyView) -> list[int]:
        """Its rows that are fast enough, as measured or else as predicted."""
        if not view.aim_ms:
            return ladder.rows
        measured = {self._pool.row_of(t): t.latency_ms for t in self._trials(ladder, view)}

        def latency_ms(row: int) -> float:
            return measured.get(row) or (self._costs.predicted_ms(row) or 0) / _HEADROOM

        return [row for row in ladder.rows if latency_ms(row) <= view.aim_ms]

    def _trials(self, ladder: Ladder, view: StudyView) -> list[Trial]:
        return [trial for trial in view.sampled if self._pool.row_of(trial) in ladder.rows]

    def _inherited_score(self, ladder: Ladder, view: StudyView) -> float:
        scored = [t for t in self._trials(ladder, view) if t.stage is Stage.INHERITED]
        return max(map(view.score, scored), default=0.0)


def _long_side(size: object) -> int:
    return max(int(float(side)) for side in str(size or 0).lower().split("x"))
