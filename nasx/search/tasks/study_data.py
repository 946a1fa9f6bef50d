"""How a worker gets the study's dataset, and makes sure that it is still the same."""

import socket
from collections.abc import Iterator
from dataclasses import dataclass, field

from nasx.common.errors import NasxError
from nasx.data.dataset import Dataset
from nasx.data.index_cache import stamp
from nasx.data.loading import load_dataset
from nasx.data.seen import SeenImages, without_seen
from nasx.search.executors.task import BadSurroundings, Done, Event


@dataclass(frozen=True)
class StudyData:
    """Where the study's dataset is, and what it must be."""

    path: str
    fingerprint: str
    contents: str
    seen_by_baselines: SeenImages = field(default_factory=SeenImages.none, compare=False)
    search_host: str = field(default_factory=socket.gethostname)

    def open(self) -> Dataset:
        """The dataset as the search began with it.

        A worker keeps its labels in memory, so only a change to those images can stop it.
        """
        if self in _opened:
            dataset, stamped = _opened[self]
            if stamped == _stamp_of(dataset):
                return dataset
        try:
            dataset = self.load()
        except NasxError as error:
            raise self.trouble(error) from error
        _opened.clear()
        _opened[self] = dataset, _stamp_of(dataset)
        return dataset

    def load(self) -> Dataset:
        """Read it afresh. Raises unless it is the study's."""
        dataset = without_seen(load_dataset(self.path), self.seen_by_baselines, "A baseline")
        if (dataset.fingerprint, dataset.contents) != (self.fingerprint, self.contents):
            raise NasxError(f"{self.path} has other images or labels.")
        return dataset

    def trouble(self, cause: NasxError) -> BadSurroundings:
        """The error for data that cannot be used in mid-search."""
        if socket.gethostname() != self.search_host:
            return _out_of_sight(cause)
        return BadSurroundings(
            f"The dataset changed during the search. {cause} No trial is lost: put it back as it "
            "was and search again with --study, or start a new study on it."
        )


@dataclass(frozen=True)
class CheckData:
    """The task that checks, before a search, that a machine sees the study's data."""

    data: StudyData

    def run(self) -> Iterator[Event]:
        try:
            self.data.load()
        except NasxError as error:
            raise _out_of_sight(error) from error
        yield Done(None)


_opened: dict[StudyData, tuple[Dataset, str]] = {}  # with the stamp of its image files


def _stamp_of(dataset: Dataset) -> str:
    return stamp([*dataset.split("train").paths, *dataset.split("val").paths])


def _out_of_sight(cause: NasxError) -> BadSurroundings:
    return BadSurroundings(
        f"{socket.gethostname()} cannot see the data. {cause} Every machine that trains needs the "
        "same data at that path."
    )
