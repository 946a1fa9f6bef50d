"""The input size of a model whose file does not store it."""

from collections.abc import Callable
from functools import cache

import numpy as np

from nasx.artifacts.lookup import Model
from nasx.common.progress import SILENT, Progress, count
from nasx.data.dataset import Dataset
from nasx.metrics.misreads import LEAST_SCORE

_SIZES = (96, 128, 160, 192, 224, 256, 320, 416, 512, 640, 800, 1024, 1280)  # that people train at
_IMAGES = 64
_PATIENCE = 2  # sizes in a row that score lower, after which those beyond them are not tried


def _describe_guess(model: Model) -> str:
    """A sentence for a model whose size is a guess."""
    width, height = model.need_candidate().input_wh
    return (
        f"{model.name} does not say at what size it was trained, so {width}x{height} is a guess. "
        "A wrong size can cost much AP. Give yours with --image-size."
    )


def with_input_size(model: Model, dataset: Dataset | None, progress: Progress) -> Model:
    """The model at the size that suits it, if its file has none. Without data, it stays a guess."""
    if not model.size_is_guess:
        return model
    size = _best_size(model, dataset, progress) if dataset else None
    if size is None:
        progress.note(_describe_guess(model))
        return model
    return model.resized(size)


def _best_size(model: Model, dataset: Dataset, progress: Progress) -> int | None:
    """None if it detects nothing in this data. Training images are tried, to spare validation."""
    from nasx.metrics.coco import score

    split = next(iter(dataset.splits.values()))
    labelled = np.flatnonzero(split.labelled)
    if not len(labelled):
        return None
    chosen = np.random.default_rng(0).permutation(labelled)[:_IMAGES]
    images = split.subset(np.isin(np.arange(len(split)), chosen))

    @cache
    def ap_at(size: int) -> float:
        progress.status(f"Trying {model.name} at {size} px")
        detections = model.resized(size).predictor().detect_split(dataset, images, SILENT)
        return score(detections, images).ap

    guess = max(model.need_candidate().input_wh)
    smaller = _climb(guess, [size for size in reversed(_SIZES) if size < guess], ap_at)
    # Large inputs are slow, and a model that gains from a smaller one will not gain from them.
    larger = [size for size in _SIZES if size > guess]
    best = smaller if smaller != guess else _climb(guess, larger, ap_at)
    if ap_at(best) < LEAST_SCORE:
        return None
    against = "" if best == guess else f", against {ap_at(guess):.3f} at {guess}"
    progress.note(
        f"{model.name} does not say at what size it was trained. It runs at {best} px, where it "
        f"scores best on {count(len(images), 'image')}: AP {ap_at(best):.3f}{against}."
    )
    return best


def _climb(start: int, sizes: list[int], ap_at: Callable[[int], float]) -> int:
    """The best of `start` and the sizes that follow it in turn."""
    best, worse = start, 0
    for size in sizes:
        best, worse = (size, 0) if ap_at(size) > ap_at(best) else (best, worse + 1)
        if worse == _PATIENCE:
            break
    return best
