"""What a study keeps of a validation, so that a report needs neither the data nor torch."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from nasx.common.files import replacing
from nasx.data.dataset import Split
from nasx.data.images import decode
from nasx.metrics.coco import Scores, coco_rankings
from nasx.metrics.detections import Detections
from nasx.metrics.ranking import bootstrap
from nasx.metrics.voc import voc_rankings
from nasx.spec.space import Metric
from nasx.study.trial_folder import DETAILS, Details

_SAMPLES, _SAMPLE_SIDE = 4, 480


def _sample_images(split: Split) -> list[int]:
    labelled = np.unique(split.boxes["image"])
    places = np.linspace(0, len(labelled) - 1, min(_SAMPLES, len(labelled))).astype(int)
    return list(labelled[places].tolist())


def save_samples(folder: Path, split: Split) -> None:
    """Small copies of the validation images on which the report shows each trial's detections."""
    for number, image in enumerate(_sample_images(split)):
        file = folder / f"{number}.jpg"
        if not file.exists():
            picture = Image.fromarray(decode(split.paths[image], pixel_range=split.pixel_range))
            picture.thumbnail((_SAMPLE_SIDE, _SAMPLE_SIDE))
            with replacing(file) as scratch:
                picture.save(scratch, quality=85)


def validation_files(
    detections: Detections, scores: Scores, split: Split, metric: Metric
) -> dict[str, bytes]:
    """A trial's details.json and detections.npz."""
    if metric == "voc_ap50":
        rankings = voc_rankings(detections, split)
    else:
        rankings = coco_rankings(detections, split, 1 if metric == "ap50" else 10)
    samples = []
    for image in _sample_images(split):
        # A briefly trained model's scores are low, so no one threshold suits all.
        own = np.sort(detections[detections["image"] == image], order="score")[::-1]
        own = own[: len(split.boxes_of(image))]
        corners = (own["xyxy"] / np.tile(split.sizes_wh[image], 2)).round(3).T.tolist()
        columns = own["label"].tolist(), own["score"].round(2).tolist(), *corners
        samples.append(list(zip(*columns, strict=True)))
    resamples = bootstrap(rankings, len(split)).round(4).tolist()
    details = Details(ap_per_class=scores.ap_per_class, resamples=resamples, samples=samples)
    packed = io.BytesIO()
    np.savez_compressed(packed, detections=detections)
    return {"detections.npz": packed.getvalue(), DETAILS: details.model_dump_json().encode()}
