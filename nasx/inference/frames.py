"""A split at one input size: letterboxed images and their boxes, batch by batch."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nasx.common.files import MB
from nasx.data.images import Pixels
from nasx.data.letterbox import PAD, Letterbox
from nasx.data.store import ImageStore

HELD_BYTES = 1000 * MB  # a split that is no larger at this size stays in memory
_AHEAD = 8  # batches

Indices = NDArray[np.int64]


class Frames:
    """A split's images and boxes as a network takes them. Crowd boxes are left out.

    Without `reused`, they are to be read only once, so none is held in memory.
    """

    def __init__(
        self, store: ImageStore, input_wh: tuple[int, int], *, pad: int = PAD, reused: bool = True
    ) -> None:
        self.split, self._store = store.split, store
        fitted = Letterbox.fit(self.split.sizes_wh, input_wh)
        self.letterbox = replace(fitted, pad=pad)
        boxes = self.split.boxes[~self.split.boxes["crowd"]]
        self.boxes_xyxy = self.letterbox.to_input(boxes["image"], boxes["xyxy"])
        self._labels = boxes["label"].astype(np.int64)
        self._starts = np.searchsorted(boxes["image"], np.arange(len(self) + 1))
        self._held: Pixels | None = None
        if reused and len(self) * input_wh[0] * input_wh[1] * 3 <= HELD_BYTES:
            held = np.empty((len(self), *input_wh[::-1], 3), np.uint8)
            chunks = self.in_order(16)
            for chunk, pixels in zip(chunks, self.images(chunks), strict=True):
                held[chunk] = pixels.numpy()
            self._held = held
            # Its mapped file would go on counting as this process's memory.
            del self._store

    def __len__(self) -> int:
        return len(self.split)

    def in_order(self, batch_size: int) -> list[Indices]:
        return np.split(np.arange(len(self)), range(batch_size, len(self), batch_size))

    def images(self, batches: Iterable[Indices]) -> Iterator[Tensor]:
        """Bytes, [batch, height, width, 3]. What is not in memory is prepared ahead, on threads."""
        if self._held is not None:
            yield from (torch.from_numpy(self._held[batch]) for batch in batches)
            return
        with ThreadPoolExecutor(_AHEAD) as pool:
            pending: deque[Future[Tensor]] = deque()
            for batch in batches:
                pending.append(pool.submit(self._draw, batch))
                if len(pending) > _AHEAD:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)

    def objects(self, batch: Indices) -> tuple[Indices, Indices, NDArray[np.float64]]:
        """Each object's place in the batch, its label, and its box in input pixels."""
        counts = self._starts[batch + 1] - self._starts[batch]
        places = np.repeat(np.arange(len(batch)), counts)
        rows = np.arange(counts.sum()) + (self._starts[batch] - counts.cumsum() + counts)[places]
        return places, self._labels[rows], self.boxes_xyxy[rows]

    def _draw(self, batch: Indices) -> Tensor:
        store = self._store
        drawn = [self.letterbox.draw(i, store[i], antialias=store.antialiased[i]) for i in batch]
        return torch.from_numpy(np.stack(drawn))


def as_input(pixels: Tensor) -> Tensor:
    """Bytes, [batch, height, width, 3], as the network takes them."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)
