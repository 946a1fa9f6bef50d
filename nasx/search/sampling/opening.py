"""The descendants that a search begins with. They follow from its goal, its device and its data."""

import random
from dataclasses import dataclass
from functools import cached_property

from nasx.search.costs.estimates import CostEstimates
from nasx.search.sampling.limits import Mask
from nasx.search.sampling.pool import Pool
from nasx.search.ties import best_bet
from nasx.spec.axis import Params
from nasx.spec.descent import PARENT, RATE, Parent, has_lower_rate
from nasx.study.folder import Study
from nasx.study.noise import Noise
from nasx.study.settings import StudySettings
from nasx.study.trial import Stage, Status, Trial
from nasx.study.view import StudyView

# A candidate that has not been timed is tried if its predicted latency is within this share of
# the limit. Where a timing takes only seconds, one that is probably too slow is worth timing too.
_HEADROOM, _WORTH_TIMING = 0.97, 1.15
_CUTS = 3  # that are trained before the sampler takes over


@dataclass(frozen=True)
class Ladder:
    """One network at each input size that is worth opening with."""

    label: str  # of its parent
    parent: Parent
    is_cut: bool
    rows: list[int]  # of the pool, the smallest input first
    lower_rate_rows: list[int]  # the same at the lower learning rate, if its parent has one

    @cached_property
    def places(self) -> dict[int, int]:
        """For each row, at either learning rate, its position from the smallest input up."""
        both = self.rows, self.lower_rate_rows
        return {row: place for rows in both for place, row in enumerate(rows)}


class Openings:
    """Each parent as it is and with each of its plain cuts, at the largest input that fits."""

    def __init__(
        self, study: Study, settings: StudySettings, pool: Pool, costs: CostEstimates
    ) -> None:
        self._study, self._pool, self._costs = study, pool, costs
        self.ladders = [
            self._ladder(settings, label, cut)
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
        if view.settings.device.traits.builds_engine:
            # Each costs an engine build, so none is scored only to fill in the front.
            return rows
        for ladder in wholes:
            smaller = [ladder.rows[place] for place in self._fitting(ladder, view)[-3:]]
            rows += [row for row in reversed(smaller) if allowed[row]]
        return rows

    def to_train(self, view: StudyView, allowed: Mask) -> list[int]:
        """Every parent as it is, the best at the lower rate, and then cuts of the leader."""
        wholes = [ladder for ladder in self.ladders if not ladder.is_cut]
        new_to_data = [ladder for ladder in wholes if not ladder.parent.knows_data]
        rows = self._next_rows(new_to_data, view, allowed, Stage.SHORT)
        rows += self._rate_test(new_to_data, view, allowed)
        # A parent that knows the data has a score already, so its training can wait.
        knowing = [ladder for ladder in wholes if ladder.parent.knows_data]
        rows += self._next_rows(knowing, view, allowed, Stage.SHORT)
        leader = best_bet(_hopeful(view.sampled, view), view.score, view, Noise(self._study, view))
        if leader is None:
            return rows
        label = leader.params.get(PARENT)
        cuts = [ladder for ladder in self.ladders if ladder.is_cut and ladder.label == label]
        cuts.sort(key=lambda ladder: -self._inherited_score(ladder, view))
        lower_rate = has_lower_rate(leader.params)
        return rows + self._next_rows(
            cuts[:_CUTS], view, allowed, Stage.SHORT, lower_rate=lower_rate
        )

    def _rate_test(self, wholes: list[Ladder], view: StudyView, allowed: Mask) -> list[int]:
        """The best of the uncut parents once more, with nothing changed but the learning rate."""
        scored = [
            (view.score(trial), ladder.lower_rate_rows[self._place(trial, ladder)])
            for ladder in wholes
            for trial in _hopeful(self._trials(ladder, view), view)
        ]
        if not scored:
            return []
        _, row = max(scored)
        return [row] if allowed[row] else []

    def _ladder(self, settings: StudySettings, label: str, cut: Params) -> Ladder:
        parent, rows = settings.space.parents[label], self._rows(settings, label, cut)
        lower_rate_rows = []
        if parent.lower_rate:
            points = [self._pool.params[row] | {RATE: parent.lower_rate} for row in rows]
            lower_rate_rows = [self._pool.add(settings.space.completed(each)) for each in points]
        return Ladder(label, parent, bool(cut), rows, lower_rate_rows)

    def _rows(self, settings: StudySettings, label: str, cut: Params) -> list[int]:
        space, parent = settings.space, settings.space.parents[label]
        point = {PARENT: label} | parent.unchanged() | cut
        axis = space.vary.get("image_size")
        ample = max(*parent.spec.input_wh, settings.ample_side)
        sizes = sorted(axis.grid(), key=_long_side) if axis else [None]
        sizes = [size for size in sizes[1:] if _long_side(size) <= ample] + sizes[:1]
        # The seed gives every ladder the same values on a space's other shared axes.
        points = [space.draw(random.Random(0), kept=point | {"image_size": size}) for size in sizes]
        rows = sorted(map(self._pool.add, points), key=lambda row: self._costs.count(row).macs)
        return list(dict.fromkeys(rows))

    def _next_rows(
        self,
        ladders: list[Ladder],
        view: StudyView,
        allowed: Mask,
        stage: Stage,
        *,
        lower_rate: bool = False,
    ) -> list[int]:
        """For each ladder the largest input that fits, unless this stage has had one as large."""
        rows = []
        for ladder in ladders:
            trials = [trial for trial in self._trials(ladder, view) if trial.stage is stage]
            admitted = [trial for trial in trials if trial.status is not Status.REJECTED]
            kept = filter(view.likely_within_limit, admitted)
            reached = max((self._place(trial, ladder) for trial in kept), default=-1)
            own = ladder.lower_rate_rows if lower_rate else ladder.rows
            larger = [own[place] for place in self._fitting(ladder, view) if place > reached]
            rows += [row for row in larger if allowed[row]][-1:]
        return rows

    def _fitting(self, ladder: Ladder, view: StudyView) -> list[int]:
        """The places of its inputs that are fast enough, as measured or else as predicted."""
        places = list(range(len(ladder.rows)))
        if not view.aim_ms:
            return places
        measured = {self._place(t, ladder): t.likely_ms for t in self._trials(ladder, view)}
        is_quick_to_time = not view.settings.device.traits.builds_engine
        share = _WORTH_TIMING if is_quick_to_time and view.max_latency_ms else _HEADROOM

        def latency_ms(place: int) -> float:
            predicted_ms = self._costs.predicted_ms(ladder.rows[place]) or 0
            return measured.get(place) or predicted_ms / share

        return [place for place in places if latency_ms(place) <= view.aim_ms]

    def _trials(self, ladder: Ladder, view: StudyView) -> list[Trial]:
        return [trial for trial in view.sampled if self._pool.row_of(trial) in ladder.places]

    def _place(self, trial: Trial, ladder: Ladder) -> int:
        return ladder.places[self._pool.row_of(trial)]

    def _inherited_score(self, ladder: Ladder, view: StudyView) -> float:
        scored = [t for t in self._trials(ladder, view) if t.stage is Stage.INHERITED]
        return max(map(view.score, scored), default=0.0)


def _hopeful(trials: list[Trial], view: StudyView) -> list[Trial]:
    return [trial for trial in trials if trial.complete and view.likely_within_limit(trial)]


def _long_side(size: object) -> int:
    return max(int(float(side)) for side in str(size or 0).lower().split("x"))
