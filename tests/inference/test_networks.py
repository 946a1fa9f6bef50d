"""Every way of running a network gives the same detections."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from nasx import api
from nasx.artifacts.lookup import resolve
from nasx.data.loading import load_dataset
from nasx.deploy.onnx import to_onnx
from nasx.inference import networks, predictor
from nasx.inference.networks import OnnxNetwork, TorchNetwork
from nasx.models.detector import Deployed


@pytest.fixture
def images():
    return torch.rand(5, 3, 96, 96, generator=torch.Generator().manual_seed(0))


def test_a_batch_in_parts_gives_the_shipped_networks_output(trained, images, monkeypatch):
    monkeypatch.setattr(networks, "_CPU_PIXELS", 2 * 96 * 96)
    detector, _ = resolve(trained.folder).detector(None)
    with torch.no_grad():
        found = TorchNetwork(detector, torch.device("cpu"))(images)
        torch.testing.assert_close(found, Deployed(detector)(images), atol=1e-3, rtol=1e-4)


def test_only_a_long_job_is_exported_and_its_images_keep_their_order(trained, images, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    in_torch = resolve(trained.folder).predictor()
    assert in_torch.for_images(10) is in_torch
    exported = in_torch.for_images(10_000).network
    assert isinstance(exported, OnnxNetwork) and exported.workers == 3
    with torch.no_grad():
        torch.testing.assert_close(exported(images), in_torch.network(images), atol=1e-3, rtol=1e-4)


def test_a_network_that_does_not_export_stays_in_torch(trained, monkeypatch):
    monkeypatch.setattr(to_onnx, "to_onnx", mock.Mock(side_effect=RuntimeError))
    in_torch = resolve(trained.folder).predictor()
    assert in_torch.for_images(10_000) is in_torch


def test_a_long_job_gives_the_figures_of_a_short_one(trained, shapes, monkeypatch):
    photos = load_dataset(shapes).split("val").paths[:4]

    def figures():
        predictions = api.predict(trained.folder, photos, out=Path("out"))
        boxes = [[box.score, *box.box_xyxy] for each in predictions for box in each.detections]
        return api.evaluate(trained.folder, shapes).scores.ap, boxes

    short_ap, short_boxes = figures()
    monkeypatch.setattr(predictor, "EXPORT_PIXELS", 0)
    with mock.patch.object(TorchNetwork, "forward", side_effect=AssertionError):
        long_ap, long_boxes = figures()
    assert short_boxes and long_ap == pytest.approx(short_ap, abs=1e-3)
    np.testing.assert_allclose(long_boxes, short_boxes, atol=0.02)


def test_an_imported_network_is_kept_only_for_the_same_weights(parents):
    first, again, other = (
        resolve(parents / name, 64).predictor().network
        for name in ("yolov5n.pt", "yolov5n.pt", "crops_yolov5n.pt")
    )
    assert first is again and other is not first
