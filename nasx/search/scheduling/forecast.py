"""What a model will score after any training: one Bayesian linear regression over all trials.

A score's square root is a sum of terms, so that each matters less where the score is low. Each
term's coefficient has a part that all trials share, a part for the weights that a trial descends
from, and a part for its network. As in freeze-thaw optimisation (Swersky et al., 2014), the terms
of a learning curve decay, so a forecast is never unbounded.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from nasx.spec.recipe import FIRST_STEPS
from nasx.surrogate.encoding import Floats

# Of that root: from the seed and the validation images, and more while there is much to learn.
_NOISE, _EARLY_NOISE = 0.007, 0.05
# Each pass over the same images teaches less (Muennighoff et al., 2023). All of them together teach
# as much as this many of the first, and YOLO's trainers stop at 100 to 300.
_USEFUL_EPOCHS = 150
_USUAL_SIZE = 8.0  # the log MACs a pixel of the nano models


class _Prior(NamedTuple):
    """A coefficient's mean, and the deviations of its three parts."""

    mean: float
    shared: float
    by_start: float
    by_network: float


# In the order of `Forecast._terms`. They are round figures from fine-tunings on aquarium, BCCD and
# crops, and each gives way to a study's own trials.
_PRIORS = np.array(
    [
        _Prior(0.7, 0.2, 0.03, 0.02),  # the level
        _Prior(-0.25, 0.05, 0.03, 0.02),  # what is still to learn
        _Prior(-0.15, 0.25, 0.15, 0.12),  # its fourth power: a slow or a quick beginning
        _Prior(0.0, 0.015, 0.005, 0.004),  # the pixels
        _Prior(-0.022, 0.007, 0.002, 0.0),  # the square of those that the objects lack
        _Prior(0.03, 0.02, 0.015, 0.0),  # the network's size
        _Prior(-0.027, 0.01, 0.005, 0.0),  # the change of input that has not healed
        _Prior(-0.3, 0.08, 0.0, 0.1),  # the cut that has not healed
    ]
)


@dataclass(frozen=True)
class Models:
    """Models as a forecast sees them. The fields are arrays that broadcast together."""

    start: Any  # numbers the weights that it descends from
    network: Any  # numbers its layers and recipe, whatever the input
    novelty: Any  # how much its start has to learn, where COCO's weights have 1
    slowness: Any  # the steps that its start needs for one of theirs
    size: Any  # log MACs a pixel
    cuts: Any  # the axes on which it differs from the detector that it descends from
    side: Any  # the longer of its input
    steps_per_epoch: Any
    own_steps: Any  # of its own training
    earlier_steps: Any  # that its first weights had, in this study
    stretch: Any  # the squared log ratio of its pixels to those of its first weights
    cut: Any  # how far its layers are from theirs

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(column[index] for column in self.columns))

    @property
    def columns(self) -> tuple[Any, ...]:
        return np.broadcast_arrays(*(getattr(self, field.name) for field in fields(self)))

    @property
    def steps(self) -> Any:
        return self.earlier_steps + self.own_steps

    @property
    def unlearnt(self) -> Any:
        """The share of its learning curve that lies ahead."""
        most = self._most_useful_steps
        useful_steps = most * (1 - np.exp(-self.steps / most))
        return (1 + useful_steps / (FIRST_STEPS * self.slowness)) ** -0.5

    @property
    def most_own_steps(self) -> Any:
        """Past these, it has under 2% of the useful steps ahead."""
        return 4 * self._most_useful_steps - self.earlier_steps

    @property
    def _most_useful_steps(self) -> Any:
        """Random weights gain from some hundreds of epochs more than trained ones."""
        return _USEFUL_EPOCHS * np.sqrt(self.slowness) * self.steps_per_epoch

    @property
    def noise(self) -> Any:
        """The deviation of its score's root."""
        return _NOISE + _EARLY_NOISE * self.novelty * self.unlearnt**2

    @property
    def unhealed(self) -> Any:
        """The share of a cut that training has not made up for. For an input it is the square."""
        return (1 + self.own_steps / FIRST_STEPS) ** -0.5

    def trained_for(self, steps: Any) -> Self:
        return replace(self, own_steps=steps)

    def where(self, condition: Any, others: "Models") -> Self:
        """These where the condition holds, and the others elsewhere."""
        pairs = zip(self.columns, others.columns, strict=True)
        return type(self)(*(np.where(condition, *pair) for pair in pairs))

    def from_weights_of(self, parent: "Models") -> Self:
        """These, if they start from another's weights."""
        # Each cut has some layers to fit anew, even if it saves nothing.
        refits = 0.2 * np.maximum(self.cuts - parent.cuts, 1)
        cut = (self.network != parent.network) * (refits + np.abs(self.size - parent.size))
        stretch = np.square(2 * np.log(self.side / parent.side))
        return replace(
            self,
            earlier_steps=parent.steps,
            stretch=stretch + parent.stretch * parent.unhealed**2,
            cut=cut + parent.cut * parent.unhealed,
        )


class Forecast:
    """The regression, fitted. A model whose score is NaN is expected to end as predicted."""

    def __init__(self, models: Models, scores: Floats, levels: Floats, ample_side: float) -> None:
        """`levels` are what each start is expected to add to that root."""
        starts = self._starts = len(levels)
        self._ample_side = ample_side
        # All untried networks share the last number, since no two of them are ever compared.
        self._networks = np.unique(models.network)
        counts = 1, starts, len(self._networks) + 1
        parts = (np.tile(_PRIORS[:, 1 + part], count) for part, count in enumerate(counts))
        self._deviations = np.concatenate(list(parts))
        # The scored ones go first, so that the factor of them alone is a corner of the whole.
        order = np.argsort(np.isnan(scores), kind="stable")
        models, scored = models[order], scores[~np.isnan(scores)]
        design = self._design(models).toarray()
        root = np.linalg.cholesky(design @ design.T + np.diag(models.noise**2))
        self._explained = solve_triangular(root, design, lower=True)
        count = len(scored)
        surprises = np.sqrt(scored) - self._terms(models[:count]) @ _PRIORS[:, 0]
        surprises -= levels[models[:count].start]
        whitened = solve_triangular(root[:count, :count], surprises, lower=True)
        learnt = (whitened @ self._explained[:count] * self._deviations).reshape(-1, len(_PRIORS))
        self._by_start = _PRIORS[:, 0] + learnt[0] + learnt[1 : 1 + starts]
        self._by_start[:, 0] += levels
        self._by_network = learnt[1 + starts :]

    def mean(self, models: Models) -> Floats:
        return np.square(self._root(models))

    def deviation(self, models: Models) -> Floats:
        """Of their scores. A training's noise is left out, since trying for luck gains nothing."""
        design, noise = self._design(models), models.noise * (models.own_steps == 0)
        deviations = np.sqrt(self._covariance(design, design) + noise**2)
        return np.asarray((2 * self._root(models) + deviations) * deviations)

    def news(self, scored: Models, models: Models, rivals: Models) -> Floats:
        """How far a score of each of `scored` should move its model's lead over its rival."""
        seen, leads = self._design(scored), self._design(models) - self._design(rivals)
        variances = self._covariance(seen, seen) + scored.noise**2
        moves = np.abs(self._covariance(leads, seen)) / np.sqrt(variances)
        return np.asarray(2 * self._root(models) * moves)

    def _root(self, models: Models) -> Floats:
        coefficients = self._by_start[models.start] + self._by_network[self._place(models.network)]
        return np.asarray(np.einsum("...k,...k->...", self._terms(models), coefficients).clip(0, 1))

    def _terms(self, models: Models) -> Floats:
        unlearnt = models.unlearnt
        pixels = 2 * np.log(models.side / self._ample_side)
        terms = (
            np.ones(1),
            models.novelty * unlearnt,
            models.novelty * unlearnt**4,
            pixels,
            np.minimum(pixels, 0) ** 2,
            models.size - _USUAL_SIZE,
            models.stretch * models.unhealed**2,
            models.cut * models.unhealed,
        )
        return np.stack(np.broadcast_arrays(*terms), axis=-1)

    def _place(self, networks: Any) -> Any:
        is_tried = np.isin(networks, self._networks)
        return np.where(is_tried, np.searchsorted(self._networks, networks), len(self._networks))

    def _design(self, models: Models) -> sparse.csr_array:
        """A row a model, and a column for each part of a coefficient, in its prior's deviations."""
        models = models[:]
        terms, count = self._terms(models), len(_PRIORS)
        owners = 0 * models.start, 1 + models.start, 1 + self._starts + self._place(models.network)
        columns = np.hstack([count * owner[:, None] + np.arange(count) for owner in owners])
        values = np.tile(terms, 3) * self._deviations[columns]
        row_starts = np.arange(len(terms) + 1) * 3 * count
        shape = len(terms), len(self._deviations)
        return sparse.csr_array((values.ravel(), columns.ravel(), row_starts), shape)

    def _covariance(self, first: sparse.csr_array, second: sparse.csr_array) -> Floats:
        """Of each row of the first with the same row of the second."""
        explained = ((first @ self._explained.T) * (second @ self._explained.T)).sum(1)
        return np.asarray(first.multiply(second).sum(1) - explained)
