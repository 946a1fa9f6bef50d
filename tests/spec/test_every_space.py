import random

import numpy as np
import pytest
import torch

from nasx import api
from nasx.data.loading import load_dataset
from nasx.data.store import DecodedFile, ImageStore
from nasx.deploy.onnx.file import open_session
from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.models.backbones.imagenet import anatomy, check_backbone
from nasx.models.detector import untrained
from nasx.report.published import published
from nasx.search.settings import choose_method, choose_space
from nasx.spec.space import builtin_spaces, load_space
from nasx.training.trainer import Trainer
from tests.support.onnx_ops import assert_tensorrt_8_reads

DRAWS = {"edge_detector": 12, "yolo_ret": 4}


@pytest.mark.parametrize(
    ("name", "seed"),
    [(name, seed) for name in builtin_spaces() for seed in range(DRAWS.get(name, 2))],
)
def test_a_drawn_candidate_trains_exports_and_matches_torch(name, seed, shapes):
    space = load_space(name).capped({"width": 0.3, "depth": 0.5})
    small = {"image_size": "96x64", "recipe.epochs": 1, "recipe.batch_size": 2}
    candidate = space.candidate(space.draw(random.Random(seed)) | small)
    store, batch = ImageStore(DecodedFile.up_to(load_dataset(shapes).split("val"))), np.arange(2)
    trainer = Trainer(candidate, store, store, seed)
    before = [weight.clone() for weight in trainer.model.head.parameters()]
    (pixels,) = trainer.train.images([batch])
    assert trainer.step(batch, pixels, 0, np.random.default_rng(seed)).isfinite().all()
    assert not all(map(torch.equal, before, trainer.model.head.parameters()))

    detector = trainer.model.eval() if seed % 2 else untrained(candidate, 1 + seed % 3)
    names = list("abc")[: detector.classes]
    model = to_onnx(detector, names)
    assert_tensorrt_8_reads(model)
    image = torch.rand(1, 3, 64, 96, generator=torch.Generator().manual_seed(seed + 1))
    expected = detector.head.decode(detector(image)).detach().numpy()
    found = open_session(model).run(None, {"images": image.numpy()})[0]
    assert found.shape[1] == 4 + len(names)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-2)
    np.testing.assert_allclose(found[:, 4:], expected[:, 4:], rtol=2e-3)


@pytest.mark.parametrize("name", builtin_spaces())
def test_every_point_and_every_neighbour_is_valid(name):
    space, rng = load_space(name), random.Random(0)
    for _ in range(300):
        candidate = space.candidate(space.neighbour(space.draw(rng), rng))
        assert not candidate.backbone.from_timm or check_backbone(candidate)


@pytest.mark.parametrize("name", ["yolo_ret", "edge_detector"])
def test_truncation_runs_up_to_where_stride_32_would_be_lost(name):
    axes = load_space(name).vary
    for backbone in set(axes["backbone.name"].choices) - {"csp", "darknet_tiny"}:
        high = axes["backbone.truncate"].given({"backbone.name": backbone}).high
        assert high == anatomy(backbone).spare_blocks


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("yoga_scaling_curve", "YOGA, Table 3"),
        ("yoga_ablation", "YOGA, Table 6"),
        ("yolo_ret_truncation", "YOLO-ReT, Table 2"),
        ("yolo_ret_rfcr_by_neck", "YOLO-ReT, Table 3"),
        ("yolo_ret_ablation", "YOLO-ReT, Table 4"),
        ("yolo_ret_transfer", None),
    ],
)
def test_the_papers_study_files(name, table, pytestconfig):
    options = api.SearchOptions.read(pytestconfig.rootpath / "studies" / f"{name}.yaml")
    space = choose_space(options, None, "data")
    candidates = [space.candidate(point) for point in space.grid()]
    assert options.study == name and not choose_method(options, None, space).stopping
    assert len({c.key for c in candidates}) == len(options.models)
    assert all(c.recipe.epochs >= 250 and not c.recipe.fit_anchors for c in candidates)
    rows = [row.candidate().network() for row in published() if row.source == table and row.spec]
    assert not table or [c.network() for c in candidates] == rows


def test_a_listed_model_overrides_what_all_share():
    shared = {"recipe": "yolo-ret", "neck.outputs": 64}
    models = {"a": "yolo-ret-m1.4", "b": {"base": "yolo-ret-eb3", "recipe": {"base": "yoga-n"}}}
    space = choose_space(api.SearchOptions(set=shared, models=models, image_size=64), None, "data")
    found = [space.candidate(point) for point in space.grid()]
    assert [(c.recipe.optimizer, c.neck.outputs) for c in found] == [("adam", 64), ("sgd", 64)]
