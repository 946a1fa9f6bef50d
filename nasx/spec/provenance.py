"""Where a model's weights come from, and the licence that they carry from there."""

from collections.abc import Iterable
from typing import NamedTuple


class WeightsSource(NamedTuple):
    """Other people's weights that a model started from, directly or through earlier models."""

    name: str
    licence: str


# Empty for a model that started from random weights, and None where it is not known.
Provenance = tuple[WeightsSource, ...] | None


def provenance_from_json(stored: Iterable[dict[str, str]] | None) -> Provenance:
    """The opposite of `provenance_as_json`."""
    return None if stored is None else tuple(WeightsSource(**source) for source in stored)


def provenance_as_json(provenance: Provenance) -> list[dict[str, str]] | None:
    """As it stands in model.json, in an exported file and in the output of --json."""
    return None if provenance is None else [source._asdict() for source in provenance]


def has_foreign_file(provenance: Provenance) -> bool:
    """Whether the weights descend from a file of another trainer's, or may do so."""
    endings = (".pt", ".pth", ".onnx")
    return provenance is None or any(name.lower().endswith(endings) for name, _ in provenance)


def describe_provenance(provenance: Provenance) -> str:
    """A phrase for people to read."""
    if provenance is None:
        return "from a start that was not recorded"
    if not provenance:
        return "from a random start, under no one else's licence"
    return "from " + " and ".join(f"{name} (licence: {licence})" for name, licence in provenance)
