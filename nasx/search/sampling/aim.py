"""What a search is after, and how much a candidate is expected to bring it nearer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from nasx.surrogate.encoding import Floats
from nasx.surrogate.expected_gain import expected_gain

# The goal is a thin strip of the plane of log cost and score, and its surroundings a wide one.
_COST_STRIPS = 0.02, math.log(2)
_SCORE_STRIPS = 0.002, 0.1
# The surroundings count for this share of the goal. They count for less beside a cost limit,
# because the trials that aim at the limit land all around it anyway.
_COST_SURROUNDINGS, _SCORE_SURROUNDINGS = 0.02, 0.2
_USEFUL_SHARE = 0.5  # of the score of the user's model

Estimate = tuple[Floats, Floats | float]  # means and deviations


@dataclass(frozen=True)
class Aim:
    """With nothing set, all of the front counts alike."""

    most_cost: float | None = None  # The goal is the best score within it.
    least_score: float | None = None  # Without a most cost, the goal is the cheapest with it.
    yours: tuple[float, float] | None = None  # the cost and score of a model to beat

    def gains(
        self,
        points: Sequence[tuple[float, float]],
        log_costs: Estimate,
        scores: Estimate,
        worst: tuple[float, float],
    ) -> Floats:
        """The area that each candidate should add to the front of `points`, where it counts.

        `worst` is the log cost and the score beyond which there are no candidates.
        """

        def area(log_cost: float = worst[0], score: float = worst[1]) -> Floats:
            return expected_gain(points, log_costs, scores, (log_cost, score))

        if self.most_cost:
            edge = math.log(self.most_cost)
            within = area(edge)
            goal, near = ((within - area(edge - width)) / width for width in _COST_STRIPS)
            return goal + _COST_SURROUNDINGS * near
        if self.least_score:
            middle = self.least_score
            goal, near = (
                (area(score=middle - height / 2) - area(score=middle + height / 2)) / height
                for height in _SCORE_STRIPS
            )
            return goal + _SCORE_SURROUNDINGS * near
        if self.yours:
            cost, score = self.yours
            # Until a trial is that good, the way there must count too.
            reached = max((score for _, score in points), default=0.0)
            return area(math.log(cost), _USEFUL_SHARE * min(score, reached))
        return area()
