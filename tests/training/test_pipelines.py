"""Scores are of images as pipelines prepare them, and a training sees each way."""

import runpy
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from nasx import api
from nasx.artifacts.lookup import resolve
from nasx.cli.export import _show_accuracy
from nasx.common.progress import SILENT
from nasx.data.loading import load_dataset
from nasx.inference.pipeline import Pipeline
from nasx.metrics.coco import score
from nasx.spec.candidate import Candidate
from nasx.training.job import TrainingJob
from nasx.training.start import FromScratch
from tests.support import scenes

SIDE = 1000  # larger than the images that a training stores


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """Noise, of which antialiasing leaves a flat grey. The images are half as high as wide."""

    def one(seed):
        pixels = np.random.default_rng(seed).integers(140, 256, (SIDE // 2, SIDE, 3), np.uint8)
        return scenes.Scene(
            f"n{seed}", Image.fromarray(pixels), [(seed % 2, 9, 9, 99 + 30 * seed, 300)]
        )

    splits = {"train": list(map(one, range(16))), "val": [one(20), one(21)]}
    return load_dataset(scenes.write_yolo(tmp_path_factory.mktemp("noisy"), splits))


def trainer_on(dataset, **changes):
    small = {"width": 0.125, "image_size": "96x96", "recipe.epochs": 1}
    candidate = Candidate.preset("yolov5-n").changed(small | changes)
    return TrainingJob(candidate, FromScratch(), dataset, 0).trainer()


def test_validation_evaluation_and_prediction_resize_as_opencv_does(noisy, trained):
    val = noisy.split("val")
    pixels = np.asarray(Image.open(val.paths[0]))
    wanted = cv2.resize(pixels, (96, 48))
    predictor = resolve(trained.folder, "96x96").predictor()
    (in_training,) = trainer_on(noisy).val.images([np.array([0])])
    (in_evaluation,) = predictor.frames(val).images([np.array([0])])
    in_prediction = predictor._input(pixels)[1].cpu().permute(0, 2, 3, 1) * 255
    for images in (in_training, in_evaluation, in_prediction):
        np.testing.assert_allclose(images[0, 24:72].float(), wanted, atol=1.5)


def test_so_does_the_exported_script(noisy, trained):
    api.export(trained.folder, Path("out"), target="onnxruntime", image_size="96x96")
    script = runpy.run_path("out/detect.py")
    image = Image.open(noisy.split("val").paths[0])
    found = script["letterbox"](image)[0].transpose(1, 2, 0) * 255
    np.testing.assert_allclose(found[24:72], cv2.resize(np.asarray(image), (96, 48)), atol=1.5)


@pytest.mark.parametrize(
    ("recipe", "pads", "kernels"),
    [("short", {0, 114}, 2), ("finetune", {0, 114}, 2), ("yoga-n", {114}, 1)],
)
def test_a_training_sees_both_paddings_and_both_kernels(noisy, recipe, pads, kernels):
    still = {"scale": 1, "shrink": None, "shift": 0, "colour": 0, "mosaic": 0}
    trainer, seen = trainer_on(noisy, **{"recipe": recipe, "recipe.augment": still}), []
    trainer.model.register_forward_pre_hook(lambda _, taken: seen.extend(taken[0] * 255))
    trainer.run_epoch()
    assert {round(float(image[0, 5, 48])) for image in seen} == pads
    assert len({bool(image[0, 30:66].std() > 8) for image in seen}) == kernels


def test_export_says_what_antialiasing_would_gain(trained, capsys):
    done = api.export(trained.folder, target="tensorrt")
    smooth = replace(resolve(done.path).predictor(), pipeline=Pipeline(antialias=True))
    data = load_dataset(resolve(trained.folder).data)
    detections = smooth.detect_split(data, data.split("val"), SILENT)
    assert done.accuracy.antialiased_ap == pytest.approx(score(detections, data.split("val")).ap)
    for gain, is_said in ((0.009, False), (0.011, True)):
        _show_accuracy(done, replace(done.accuracy, antialiased_ap=done.accuracy.ap + gain))
        assert ("antialiasing" in capsys.readouterr().out) == is_said
