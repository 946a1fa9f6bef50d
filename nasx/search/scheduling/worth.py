"""What a job is worth: its expected gain towards the goal, for each second that it takes.

A trunk stands for a whole curve of scores over the goal's marks, since it can branch to any
smaller input. A training is worth two things, added over those marks:

- its progress, where its trunk would lead if it got all the time that is left;
- its news, where its score could change which trunk that is (the knowledge gradient of Frazier
  et al., 2008).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from nasx.search.goal import Marks
from nasx.search.sampling.interface import Mask, Rows
from nasx.search.scheduling.forecast import Forecast, Models
from nasx.surrogate.encoding import Floats
from nasx.surrogate.expected_gain import excess

GROWTH = 3  # of a trunk's length, from one score to the next: successive halving's usual factor
BRANCH_SHARE = 0.2  # of its trunk's steps, as for any finish
_LEAST_GAIN = 0.0005  # at some mark. Less would not show in a score's three digits.


@dataclass(frozen=True)
class Trainings:
    """Possible jobs, with an entry for each. Their steps are all those of `models.own_steps`."""

    models: Models  # as they are after the job
    log_costs: Floats
    step_s: Floats
    fixed_s: Floats  # the rest of its time, less that of the steps which its trunk has already
    most_steps: Floats  # that it could reach in the time left

    def seconds(self, steps: Floats) -> Floats:
        return np.asarray(self.fixed_s + self.step_s * steps)


class Worth(NamedTuple):
    """By job."""

    rates: Floats  # the gain a second
    gains: Floats  # in all, if it got the time that is left
    matters: Mask  # Its gain is worth having at all.


@dataclass(frozen=True)
class Prospects:
    """The front as it is, and as its trunks could make it."""

    forecast: Forecast
    marks: Marks
    sides: Floats  # rising: those that a trunk can branch to
    measured: Floats  # by mark: the best score so far
    trunks: Trainings  # each as it is now

    def of_trunks(self, next_steps: Floats) -> Worth:
        """Of carrying each trunk on to so many steps."""
        jobs = replace(self.trunks, models=self.trunks.models.trained_for(next_steps))
        # No trunk is its own rival, so the leader's is the runner-up.
        rivals = np.argsort(-self._endings, axis=0)[:2]
        is_leader = rivals[0] == np.arange(len(next_steps))[:, None]
        runners_up = rivals[1] if len(rivals) > 1 else -1
        return self._worth(
            jobs, np.where(is_leader, runners_up, rivals[0]), np.ones(1), self.marks.weights
        )

    def of_newcomers(self, jobs: Trainings) -> Worth:
        """Of first trainings. For a lesser mark, one would get only a share of the time left."""
        shape, weights = (len(jobs.log_costs), len(self.measured)), self.marks.weights
        leaders = self._endings.argmax(0) if len(self._endings) else -1
        return self._worth(
            jobs,
            np.broadcast_to(leaders, shape),
            weights / weights.max(),
            self.marks.newcomer_weights,
        )

    def of_points(self, jobs: Trainings, doubts: Floats, rivals: Floats) -> Worth:
        """Of jobs that only add their own point to a front with the `rivals`' scores by mark."""
        leads = self.forecast.mean(jobs.models)[:, None] - rivals
        gains = excess(leads, self.forecast.deviation(jobs.models)[:, None])
        gains *= ndtr((self.marks.log_costs - jobs.log_costs[:, None]) / doubts[:, None])
        worth = gains @ self.marks.weights
        return Worth(
            worth / jobs.seconds(jobs.models.own_steps), worth, gains.max(1) >= _LEAST_GAIN
        )

    def promised(self, going_on: Mask) -> Floats:
        """By mark: the best score if these trunks get the time that is left."""
        return np.asarray(np.vstack([self._endings[going_on], self.measured]).max(0))

    @cached_property
    def present(self) -> Floats:
        """By trunk and mark: what it or its branch would score now."""
        return self._curves(self.trunks.models[:, None], self.trunks.log_costs)

    @cached_property
    def _endings(self) -> Floats:
        """As `present`, with all the time that is left."""
        trunks = self.trunks
        return self._curves(trunks.models.trained_for(trunks.most_steps)[:, None], trunks.log_costs)

    def _worth(self, jobs: Trainings, rivals: Rows, shares: Floats, weights: Floats) -> Worth:
        """`rivals` are trunks by job and mark, or -1. The other two are by mark."""
        ended, by_mark = jobs.models.trained_for(jobs.most_steps), jobs.models[:, None]
        most_steps = by_mark.own_steps + (jobs.most_steps[:, None] - by_mark.own_steps) * shares
        leads = self._curves(by_mark.trained_for(most_steps), jobs.log_costs)
        endings = np.vstack([self._endings, self.measured])
        leads -= np.maximum(np.take_along_axis(endings, rivals, axis=0), self.measured)
        now = np.vstack([self.present, self.measured]).max(0)
        rival_models, has_rival = self._rivals_at_own_cost(jobs, rivals)
        rates, most = np.zeros((2, len(leads)))
        # One short training may tell little and gain nothing, where a few in a row would do both.
        for factor in (1, GROWTH, GROWTH**2, np.inf):
            steps = np.minimum(jobs.models.own_steps * factor, jobs.most_steps)
            models = jobs.models.trained_for(steps)
            reached = by_mark.trained_for(np.minimum(steps[:, None], most_steps))
            progress = (self._curves(reached, jobs.log_costs) - now).clip(0) * (leads > 0)
            news = self.forecast.news(models, ended, rival_models) * has_rival
            gains = progress + excess(-np.abs(leads), news[:, None] + 1e-9)
            rates = np.maximum(rates, gains @ weights / jobs.seconds(steps))
            most = np.maximum(most, gains.max(1))
        in_all = excess(leads, news[:, None] + 1e-9) @ weights
        return Worth(rates, in_all, most >= _LEAST_GAIN)

    def _rivals_at_own_cost(self, jobs: Trainings, rivals: Rows) -> tuple[Models, Mask]:
        trunks, marks = self.trunks, self.marks.log_costs
        mark = np.searchsorted(marks, jobs.log_costs).clip(max=len(marks) - 1)
        rival = rivals[np.arange(len(mark)), mark]
        is_trunk = rival >= 0
        if not is_trunk.any():
            return jobs.models, is_trunk
        ended = trunks.models.trained_for(trunks.most_steps)[:, None]
        return self._at_marks(ended, trunks.log_costs)[0][rival, mark], is_trunk

    def _curves(self, models: Models, log_costs: Floats) -> Floats:
        at_marks, fits = self._at_marks(models, log_costs)
        return np.asarray(np.where(fits, self.forecast.mean(at_marks), -1.0))

    def _at_marks(self, trunk: Models, log_costs: Floats) -> tuple[Models, Mask]:
        """By model and mark: itself or its largest branch within that, and whether it has one."""
        room = self.marks.log_costs - log_costs[:, None]
        sides = np.append(0, self.sides)
        smaller = sides[np.searchsorted(sides, trunk.side * np.exp(room / 2), "right") - 1]
        branches = (room < 0) & (smaller > 0)
        branch = replace(trunk, side=np.where(branches, smaller, trunk.side))
        branch = branch.from_weights_of(trunk).trained_for(BRANCH_SHARE * trunk.steps)
        return branch.where(branches, trunk), branches | (room >= 0)
