"""COCO's AP and AR.

The figures are pycocotools', as the tests show. Its evaluator visits every image for every class,
and every object for every detection. Here only the pairs that overlap are looked at.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nasx.data.dataset import Split
from nasx.metrics.detections import Detections, group_keys, of_images, places_among_equals, xywh
from nasx.metrics.overlaps import Overlaps, overlaps
from nasx.metrics.ranking import Ranking, class_rankings
from nasx.metrics.voc import voc_ap50

_IOUS = np.linspace(0.5, 0.95, 10)
_AT_50, _AT_75 = 0, 5  # places in _IOUS
_AREAS = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}


@dataclass(frozen=True)
class Scores:
    """Fractions. A figure is None where the labels hold no object of that kind."""

    ap: float
    ap50: float
    ap75: float
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
    ar1: float
    ar10: float
    ar100: float  # at `cap` detections an image
    ar_small: float | None
    ar_medium: float | None
    ar_large: float | None
    ap_per_class: list[float | None]
    cap: int
    voc_ap50: float


class Matches(NamedTuple):
    """COCO's verdict on each detection, at IoU 0.5, 0.55 and so on."""

    objects: NDArray[np.int32]  # [IoUs, detections]: a row of the split's boxes, or -1
    ignored: NDArray[np.bool_]  # likewise; it neither counts nor hurts
    wanted: NDArray[np.bool_]  # [the split's boxes]: the objects that count


def score(detections: Detections, split: Split) -> Scores:
    """COCO's twelve figures, AP by class, and VOC's AP50."""
    matcher, cap = _Matcher(detections, split), split.detection_cap
    once = np.ones((1, len(split)), np.int32)
    aps, recalls = {}, {}  # by size: [classes, IoUs], and [classes] for each cap
    for size in _AREAS:
        matches = matcher.matches(size)
        aps[size] = np.vstack([each.ap_by_iou(once) for each in matcher.rankings(matches)])
        recalls[size] = {most: matcher.recalls(matches, most) for most in (1, 10, cap)}
    return Scores(
        ap=_mean(aps["all"]) or 0.0,
        ap50=_mean(aps["all"][:, _AT_50]) or 0.0,
        ap75=_mean(aps["all"][:, _AT_75]) or 0.0,
        ap_small=_mean(aps["small"]),
        ap_medium=_mean(aps["medium"]),
        ap_large=_mean(aps["large"]),
        ar1=_mean(recalls["all"][1]) or 0.0,
        ar10=_mean(recalls["all"][10]) or 0.0,
        ar100=_mean(recalls["all"][cap]) or 0.0,
        ar_small=_mean(recalls["small"][cap]),
        ar_medium=_mean(recalls["medium"][cap]),
        ar_large=_mean(recalls["large"][cap]),
        ap_per_class=list(map(_mean, aps["all"])),
        cap=cap,
        voc_ap50=voc_ap50(detections, split),
    )


def score_without_near_copies(detections: Detections, split: Split) -> Scores | None:
    """None unless the split has more than a few."""
    distinct = split.distinct
    if distinct is None:
        return None
    return score(of_images(detections, distinct), split.subset(distinct))


def coco_matches(detections: Detections, split: Split) -> Matches:
    """At IoU 0.5 alone, for objects of all sizes. Detections past the cap match nothing."""
    return _Matcher(detections, split, thresholds=1).matches("all")


def coco_rankings(detections: Detections, split: Split, thresholds: int = 10) -> list[Ranking]:
    """COCO's matches at the first `thresholds` of IoU 0.5, 0.55 and so on."""
    matcher = _Matcher(detections, split, thresholds)
    return matcher.rankings(matcher.matches("all"))


class _Matcher:
    """The surest detection of a class takes the free object that it fits best, and so on."""

    def __init__(self, detections: Detections, split: Split, thresholds: int = len(_IOUS)) -> None:
        self._detections, self._split = detections, split
        self._least_ious = _IOUS[:thresholds, None]
        self._areas = xywh(detections["xyxy"])[:, 2:].prod(1)
        # VOC's difficult objects neither count nor hurt, which is how COCO treats a crowd.
        self._crowds = split.boxes["crowd"] | split.boxes["difficult"]

        surest_first = np.lexsort((detections["image"], -detections["score"]))
        self._ranks = np.empty(len(detections), np.int64)  # in its image and class
        self._ranks[surest_first] = places_among_equals(group_keys(detections)[surest_first])
        self._judged = surest_first[self._ranks[surest_first] < split.detection_cap]
        self._turns = self._in_turns(overlaps(detections, split.boxes, self._crowds))

    def matches(self, size: str) -> Matches:
        """Only objects of this size count, and only false alarms of this size hurt."""
        wanted = ~self._crowds & _has_size(self._split.boxes["area"], size)
        objects = np.full((len(self._least_ious), len(self._detections)), -1, np.int32)
        free = np.ones((len(self._least_ious), len(wanted)), bool)
        for pairs in self._turns:
            count = len(pairs.ious)
            possible = free[:, pairs.objects] & (pairs.ious >= self._least_ious)
            # An object that counts goes before any that does not, and then the later pair.
            merits = np.where(possible, np.arange(count) + count * wanted[pairs.objects], -1)
            starts = np.unique(pairs.detections, return_index=True)[1]
            best = np.maximum.reduceat(merits, starts, axis=1)
            levels = np.nonzero(best >= 0)[0]
            chosen = best[best >= 0] % count
            taken = pairs.objects[chosen]
            objects[levels, pairs.detections[chosen]] = taken
            free[levels, taken] = self._crowds[taken]

        ignored = (objects < 0) & ~_has_size(self._areas, size)
        ignored[objects >= 0] = ~wanted[objects[objects >= 0]]
        return Matches(objects, ignored, wanted)

    def rankings(self, matches: Matches) -> list[Ranking]:
        """One for each class."""
        hits = (matches.objects >= 0) & ~matches.ignored
        return class_rankings(
            self._detections, self._judged, hits, matches.ignored, matches.wanted, self._split
        )

    def recalls(self, matches: Matches, most: int) -> NDArray[np.float64]:
        """By class, with `most` of its detections an image. NaN for a class without objects."""
        labels, classes = self._split.boxes["label"], len(self._split.category_ids)
        found = matches.objects[(matches.objects >= 0) & ~matches.ignored & (self._ranks < most)]
        hits = np.bincount(labels[found], minlength=classes) / len(self._least_ious)
        objects = np.bincount(labels[matches.wanted], minlength=classes)
        return np.where(objects > 0, hits / objects.clip(1), np.nan)

    def _in_turns(self, pairs: Overlaps) -> list[Overlaps]:
        """A turn has the detections of one rank, which never compete for an object.

        Within it, each detection's pairs stand together, and the best fit is the last.
        """
        ranks = self._ranks[pairs.detections]
        order = np.lexsort((pairs.objects, pairs.ious, pairs.detections, ranks))
        order = order[ranks[order] < self._split.detection_cap]
        starts = np.unique(ranks[order], return_index=True)[1]
        turns = np.split(order, starts)[1:]
        return [Overlaps(pairs.detections[t], pairs.objects[t], pairs.ious[t]) for t in turns]


def _has_size(areas: NDArray[np.float64], size: str) -> NDArray[np.bool_]:
    least, most = _AREAS[size]
    return (least <= areas) & (areas <= most)


def _mean(values: NDArray[np.float64]) -> float | None:
    present = values[~np.isnan(values)]
    return float(present.mean()) if present.size else None
