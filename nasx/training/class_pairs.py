"""Pairing a model's classes with a dataset's."""

from dataclasses import dataclass
from typing import Self

from nasx.common.errors import NasxError


@dataclass(frozen=True)
class ClassPairs:
    """The labels that stand for the same class, in the dataset and in the model."""

    in_dataset: list[int]
    in_model: list[int]
    by_order: bool = False  # One side has no names, so only their places pair them.

    @classmethod
    def of(cls, dataset_classes: list[str], model_classes: list[str]) -> Self:
        """As `shared`, for a model that is to be scored, which needs at least one of them."""
        pairs = cls.shared(dataset_classes, model_classes)
        if not pairs.in_dataset:
            raise NasxError(
                f"The model's classes ({', '.join(model_classes[:5])}) match none of the dataset's "
                f"({', '.join(dataset_classes[:5])}). Evaluate it on the data that it is for."
            )
        return pairs

    @classmethod
    def shared(cls, dataset_classes: list[str], model_classes: list[str]) -> Self:
        """By name wherever both sides have names, since their order may differ."""
        labels = list(range(len(dataset_classes)))
        if model_classes == dataset_classes:
            return cls(labels, labels)
        nameless = list(map(str, labels)) in (model_classes, dataset_classes)
        same_names = set(model_classes) == set(dataset_classes)
        if nameless and not same_names and len(model_classes) == len(labels):
            return cls(labels, labels, by_order=True)

        by_name = {name.casefold(): label for label, name in enumerate(model_classes)}
        by_name |= {name: label for label, name in enumerate(model_classes)}
        found = [by_name.get(name, by_name.get(name.casefold())) for name in dataset_classes]
        pairs = {own: label for own, label in enumerate(found) if label is not None}
        return cls(list(pairs), list(pairs.values()))

    def missing(self, dataset_classes: list[str]) -> list[str]:
        """The dataset's classes that the model lacks."""
        paired = set(self.in_dataset)
        return [name for label, name in enumerate(dataset_classes) if label not in paired]
