"""Finding images that are the same or nearly so, such as neighbouring video frames."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nasx.common.progress import Progress
from nasx.data.images import decode
from nasx.data.scanning import scan

SIDE = 16
ALIKE = 0.9  # correlation of two grey thumbnails
_ALL_PAIRS = 4096  # up to this many images, every pair is compared
_BLOCK = 512
_SHUFFLES = 8


def _thumbnail(path: str) -> bytes:
    return bytes((decode(path, (SIDE, SIDE)).sum(2) // 3).astype(np.uint8))


def thumbnails(paths: list[str], progress: Progress) -> tuple[NDArray[np.uint8], dict[int, str]]:
    """Grey thumbnails, [images, SIDE * SIDE], and why any image could not be decoded."""
    thumbs = np.zeros((len(paths), SIDE * SIDE), np.uint8)
    damaged = {}
    for i, found in enumerate(scan(_thumbnail, paths)):
        if isinstance(found, str):
            damaged[i] = found
        else:
            thumbs[i] = np.frombuffer(found, np.uint8)
        if i % 1000 == 0:
            progress.status(f"Checking images: {i:,} of {len(paths):,}")
    return thumbs, damaged


@dataclass(frozen=True)
class Likeness:
    groups: NDArray[np.int32]  # per image; alike images, and chains of them, share a number
    twins: dict[int, int]  # an image, and one like it in an earlier split


def compare(thumbs: NDArray[np.uint8], splits: NDArray[np.int64]) -> Likeness:
    from scipy.sparse import coo_array, csgraph

    vectors = thumbs.astype(np.float32)
    vectors -= vectors.mean(1, keepdims=True)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    everyone = np.arange(len(thumbs))
    # Blank images correlate with nothing, but equal ones are still the same.
    rows = thumbs.view(f"V{thumbs.shape[1]}").ravel()
    _, first, inverse = np.unique(rows, return_index=True, return_inverse=True)
    links = [(everyone, first[inverse])]
    twins = {int(i): int(links[0][1][i]) for i in np.flatnonzero(splits > splits[links[0][1]])}
    for block in _blocks(vectors):
        a, b = np.nonzero(vectors[block] @ vectors[block].T >= ALIKE)
        if (a != b).any():
            graph = coo_array((np.ones(len(a), bool), (a, b)), shape=(len(block),) * 2)
            local = csgraph.connected_components(graph, directed=False)[1]
            links.append((block, block[np.unique(local, return_index=True)[1]][local]))
            later = splits[block[a]] > splits[block[b]]
            twins = (
                dict(zip(block[a[later]].tolist(), block[b[later]].tolist(), strict=True)) | twins
            )
    a, b = (np.concatenate(ends) for ends in zip(*links, strict=True))
    graph = coo_array((np.ones(len(a), bool), (a, b)), shape=(len(thumbs),) * 2)
    return Likeness(csgraph.connected_components(graph, directed=False)[1], twins)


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
