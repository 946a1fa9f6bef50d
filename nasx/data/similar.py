"""Finding images that are the same or nearly so, such as neighbouring video frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nasx.data.appearance import (
    ORIENTATIONS,
    SIDE,
    Thumbnails,
    look_alikes,
    oriented,
    unit_vectors,
)

ALIKE = 0.9  # correlation of two grey thumbnails
_ALIKE_WHEN_TURNED = 0.98  # Eight orientations give chance more tries, so the bar is higher.
_TURNED_REACH = 12.0  # between the looks of two such images
_ALL_PAIRS = 4096  # Up to this many images, every pair is compared.
_BLOCK = 512
_SHUFFLES = 8

_Pairs = tuple[NDArray[np.int64], NDArray[np.int64]]


@dataclass(frozen=True)
class Likeness:
    """Which images are nearly the same."""

    groups: NDArray[np.int32]  # By image. Alike images, and chains of them, share a number.
    twins: dict[int, int]  # an image, and one like it in an earlier split


def compare(
    thumbnails: Thumbnails, looks: NDArray[np.uint8], splits: NDArray[np.int64]
) -> Likeness:
    """`splits` numbers each image's split, in the order train, val, test."""
    links = []
    twins: dict[int, int] = {}
    for images, others in _alike_pairs(thumbnails, looks):
        links.append(_spanning(images, others))
        later = splits[images] > splits[others]
        twins = dict(zip(images[later].tolist(), others[later].tolist(), strict=True)) | twins
    firsts, seconds = (np.concatenate(ends) for ends in zip(*links, strict=True))
    return Likeness(_components(firsts, seconds, len(thumbnails)), twins)


def connected(*labels: NDArray[Any]) -> NDArray[np.int32]:
    """Group numbers, where items that agree in any one of these labellings share a group."""
    count = len(labels[0])
    items = np.tile(np.arange(count), len(labels))
    return _components(items, np.concatenate(list(map(_first_equal, labels))), count)


def _first_equal(values: NDArray[Any]) -> NDArray[np.int64]:
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return firsts[inverse]


def _components(
    firsts: NDArray[np.int64], seconds: NDArray[np.int64], count: int
) -> NDArray[np.int32]:
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(firsts), bool), (firsts, seconds)), shape=(count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1])


def _spanning(images: NDArray[np.int64], others: NDArray[np.int64]) -> _Pairs:
    """One link an image that joins the same groups. A still video would give millions of pairs."""
    if not len(images):
        return images, others
    members, places = np.unique(np.concatenate([images, others]), return_inverse=True)
    groups = _components(places[: len(images)], places[len(images) :], len(members))
    return members, members[_first_equal(groups)]


def _alike_pairs(thumbnails: Thumbnails, looks: NDArray[np.uint8]) -> Iterator[_Pairs]:
    # Blank images correlate with nothing, but equal ones are still the same.
    rows = thumbnails.view(f"V{thumbnails.shape[1]}").ravel()
    yield np.arange(len(rows)), _first_equal(rows)
    vectors = unit_vectors(thumbnails)
    for block in _blocks(vectors):
        images, others = np.nonzero(vectors[block] @ vectors[block].T >= ALIKE)
        apart = images != others
        yield block[images[apart]], block[others[apart]]
    yield from _turned_pairs(vectors, looks)


def _turned_pairs(vectors: NDArray[np.float32], looks: NDArray[np.uint8]) -> Iterator[_Pairs]:
    """Pairs that are alike once one of them is mirrored or turned."""
    distances, nearest = look_alikes(looks, looks, ORIENTATIONS, _TURNED_REACH)
    for place in range(ORIENTATIONS):
        others = nearest[:, place]
        images = np.flatnonzero(
            np.isfinite(distances[:, place]) & (others != np.arange(len(looks)))
        )
        squares, other_squares = (
            vectors[rows].reshape(-1, SIDE, SIDE) for rows in (images, others[images])
        )
        for orientation in range(1, ORIENTATIONS):
            correlations = (oriented(squares, orientation) * other_squares).sum((1, 2))
            alike = images[correlations >= _ALIKE_WHEN_TURNED]
            yield np.append(alike, others[alike]), np.append(others[alike], alike)


def _blocks(vectors: NDArray[np.float32]) -> Iterator[NDArray[np.int64]]:
    """Sets of images to compare: neighbours by name, and by random projections of their looks."""
    if len(vectors) <= _ALL_PAIRS:
        yield np.arange(len(vectors))
        return
    rng = np.random.default_rng(0)
    orders = [np.arange(len(vectors))]
    for _ in range(_SHUFFLES):
        projected = vectors @ rng.standard_normal((vectors.shape[1], 24), np.float32)
        orders.append(np.lexsort((projected > np.median(projected, 0)).T))
    for order in orders:
        for start in range(0, len(order), _BLOCK - 32):
            yield order[start : start + _BLOCK]
