"""The input size and the dataset of a training, from the checkpoint or from the files near it."""

from pathlib import Path, PurePosixPath

import onnx
import pytest

from nasx.artifacts.imported import ImportedModel
from nasx.artifacts.lookup import resolve
from tests.support.other_checkpoints import changed_copy
from tests.support.scenes import put


@pytest.fixture
def about(monkeypatch):
    """What a file is found to say of itself."""
    said, of = [], ImportedModel.of

    def listening(file, candidate, class_count, content, about):
        said.append(about)
        return of(file, candidate, class_count, content, about)

    def read(file):
        model = resolve(file).as_network("test")
        assert said[-1].input_wh in (None, model.candidate.input_wh)
        return said[-1]

    monkeypatch.setattr(ImportedModel, "of", listening)
    return read


@pytest.fixture
def best(parents):
    """YOLOv5n, which stores no size."""
    return put(Path("exp/weights/best.pt"), (parents / "yolov5n.pt").read_bytes())


@pytest.mark.parametrize(
    ("place", "text", "size"),
    [
        ("exp", "weights: yolov5n.pt\ncfg: ''\nimgsz: 320\n", (320, 320)),
        ("exp/weights", "imgsz: 300\r\n", (320, 320)),
        ("exp", "img_size:\n- 512\n- 416\n", (416, 416)),
        ("exp", "weights: yolov5s.pt\ncfg: models\\yolov5n.yaml\nimgsz: 320\n", (320, 320)),
        ("exp", "weights: old/best.pt\nimgsz: 320\n", (320, 320)),
        ("exp", "project: !!python/object/apply:pathlib.PosixPath [a]\nimgsz: 320\n", (320, 320)),
        (".", "imgsz: 320\n", None),
        ("exp", "weights: yolov5s.pt\ncfg: ''\nimgsz: 320\n", None),
        ("exp", "single_cls: true\nimgsz: 320\n", None),
        ("exp", "imgsz: [320\n", None),
        ("exp", "imgsz: 64000\n", None),
        ("exp", "imgsz: {a: 320}\nweights: [a]\n", None),
        ("exp", b"\xff\x00\x80", None),
    ],
)
def test_yolov5s_size_is_in_its_opt_yaml(about, best, place, text, size):
    put(Path(place, "opt.yaml"), text)
    assert about(best).input_wh == size


def test_but_not_that_of_the_weights_that_the_training_started_from(about, best):
    put(Path("exp/opt.yaml"), "weights: coco.pt\nimgsz: 320\n")
    assert about(best.rename("exp/coco.pt")).input_wh is None


@pytest.mark.parametrize(
    ("settings", "size", "dataset"),
    [
        ({"imgsz": 256, "data": "C:\\sets\\coco.yaml"}, (256, 256), "coco"),
        ({"imgsz": "128,256", "data": PurePosixPath("/sets/data.yaml")}, (256, 128), "data"),
        ({"imgsz": 256}, (256, 256), None),
        ({"data": "coco.yaml"}, None, "coco"),
        ({}, (320, 320), "cats"),
    ],
)
def test_the_checkpoints_own_settings_come_first(about, best, settings, size, dataset):
    put(Path("exp/opt.yaml"), "imgsz: 320\ndata: ../cats.yaml\n")
    found = about(changed_copy(best, best, opt=settings))
    assert (found.input_wh, found.trained_on_name) == (size, dataset)


@pytest.mark.parametrize(("mode", "size"), [("train", (320, 320)), ("val", None)])
def test_ultralytics_size_is_in_its_args_yaml(about, peer_files, mode, size):
    file = changed_copy(peer_files / "yolov8n.pt", "run/weights/best.pt", train_args={})
    put(Path("run/args.yaml"), f"task: detect\nmode: {mode}\nmodel: yolov8n.pt\nimgsz: 320\n")
    put(Path("run/opt.yaml"), "imgsz: 256\n")
    assert about(file).input_wh == size


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_yoloxs_is_that_of_the_last_run_with_its_classes(about, peer_files, encoding):
    file = put(Path("run/best_ckpt.pth"), (peer_files / "yolox_nano.pth").read_bytes())
    assert about(file).input_wh is None
    runs = [(3, (640, 640)), (3, (256, 320)), (80, (512, 512))]
    log = "".join(
        f"│ num_classes │ {classes} │\n│ input_size │ (96, 96) │\n│ test_size │ {size} │\n"
        for classes, size in runs
    )
    put(Path("run/train_log.txt"), log.encode(encoding))
    assert about(file).input_wh == (320, 256)


def test_an_onnx_file_with_an_open_size_states_none(about, peer_files):
    model = onnx.load(peer_files / "yolov8n-dynamic.onnx")
    assert about(peer_files / "yolov8n-dynamic.onnx").input_wh == (128, 128)
    del model.metadata_props[:]
    file = put(Path("run/weights/best.onnx"), model.SerializeToString())
    assert about(file).input_wh is None
    put(Path("run/args.yaml"), "imgsz: 320\n")
    assert about(file).input_wh == (320, 320)
