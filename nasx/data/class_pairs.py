"""Pairing a model's classes with a dataset's."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

from nasx.common.errors import NasxError
from nasx.data.class_names import MERGED


@dataclass(frozen=True)
class ClassPairs:
    """The labels that stand for the same class, in the dataset and in the model."""

    in_dataset: list[int]
    in_model: list[int]
    by_order: bool = False  # One side has no names, so only their places pair them.

    @classmethod
    def of(cls, dataset_classes: list[str], model_classes: list[str]) -> Self:
        """As `shared`, for a model that is to be scored, which needs at least one of them.

        Its score shows whether the model is for this data, so less likeness will do here.
        """
        pairs = cls.shared(dataset_classes, model_classes)
        if pairs.in_dataset:
            return pairs
        labels = list(range(len(dataset_classes)))
        if len(dataset_classes) == len(model_classes) == 1:
            return cls(labels, labels)
        # Labels without names do not show the classes past the last one that they use.
        if _is_nameless(dataset_classes) and len(dataset_classes) < len(model_classes):
            return cls(labels, labels, by_order=True)
        raise NasxError(
            f"The model's classes ({', '.join(model_classes[:5])}) match none of the dataset's "
            f"({', '.join(dataset_classes[:5])}). {_remedy(dataset_classes, model_classes)}"
        )

    @classmethod
    def shared(cls, dataset_classes: list[str], model_classes: list[str]) -> Self:
        """By name wherever both sides have names, since their order may differ."""
        labels = list(range(len(dataset_classes)))
        if model_classes == dataset_classes or (model_classes == MERGED and len(labels) == 1):
            return cls(labels, labels)
        nameless = _is_nameless(model_classes) or _is_nameless(dataset_classes)
        same_names = set(model_classes) == set(dataset_classes)
        if nameless and not same_names and len(model_classes) == len(labels):
            return cls(labels, labels, by_order=True)

        by_name = {name.casefold(): label for label, name in enumerate(model_classes)}
        by_name |= {name: label for label, name in enumerate(model_classes)}
        found = [by_name.get(name, by_name.get(name.casefold())) for name in dataset_classes]
        in_model = _by_plain_name(model_classes)
        for name, own in _by_plain_name(dataset_classes).items():
            if found[own] is None:
                found[own] = in_model.get(name)
        pairs = {own: label for own, label in enumerate(found) if label is not None}
        return cls(list(pairs), list(pairs.values()))

    def missing(self, dataset_classes: list[str]) -> list[str]:
        """The dataset's classes that the model lacks."""
        paired = set(self.in_dataset)
        return [name for label, name in enumerate(dataset_classes) if label not in paired]

    def renamed(self, dataset_classes: list[str], model_classes: list[str]) -> dict[str, str]:
        """For the dataset's classes that the model calls otherwise, the model's names."""
        pairs = [] if self.by_order else zip(self.in_dataset, self.in_model, strict=True)
        names = {dataset_classes[own]: model_classes[label] for own, label in pairs}
        return {own: other for own, other in names.items() if own.casefold() != other.casefold()}


def merges_classes(dataset_classes: list[str], model_classes: list[str]) -> bool:
    """Whether the model was trained to find all of the dataset's classes as one."""
    return model_classes == MERGED and not ClassPairs.shared(dataset_classes, MERGED).in_dataset


def _is_nameless(classes: list[str]) -> bool:
    return classes == [str(label) for label in range(len(classes))]


def _by_plain_name(classes: list[str]) -> dict[str, int]:
    """The labels of those that stay distinct without case, gaps between words and a plural's s."""
    joined = [re.sub(r"(?<=[^\W\d])[ _-]+(?=\w)", "", name.casefold()) for name in classes]
    plain = [re.sub(r"(?<=[a-z]{2}[a-rt-z])s$", "", name) for name in joined]
    uses = Counter(plain)
    return {name: label for label, name in enumerate(plain) if uses[name] == 1}


def _remedy(dataset_classes: list[str], model_classes: list[str]) -> str:
    if model_classes == MERGED:
        return (
            "It seems to have been trained with single_cls, which merges all classes into one. "
            "Give it a dataset with one class."
        )
    if _is_nameless(dataset_classes):
        return "The dataset has no class names. List them in a data.yaml or a classes.txt."
    if _is_nameless(model_classes):
        return (
            f"The model has no class names, and its {len(model_classes)} cannot be matched to the "
            f"dataset's {len(dataset_classes)} by order. An ONNX file keeps them in its metadata, "
            "under 'names'."
        )
    return (
        "If they are the same classes, rename the dataset's. Otherwise, evaluate the model on the "
        "data that it is for."
    )
