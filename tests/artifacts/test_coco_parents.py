"""The two real detectors, trained on COCO."""

import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nasx import api
from nasx.artifacts.importing.coco_weights import coco_file
from nasx.artifacts.lookup import resolve
from nasx.common.errors import NoWeights
from nasx.data.loading import load_dataset
from nasx.inference.pipeline import Pipeline
from nasx.metrics.coco import score
from nasx.spec import coco
from tests.support.listener import Listener
from tests.support.scenes import put
from tests.support.waiting import STUCK_S


def antialiased_ap(model, data):
    """At 416 px, as the two reference figures were measured."""
    predictor = replace(resolve(model, 416).predictor(), pipeline=Pipeline(antialias=True))
    dataset = load_dataset(data)
    val = dataset.split("val")
    return score(predictor.detect_split(dataset, val, Listener()), val).ap


def test_yolov5n_finds_cocos_objects_and_its_export_keeps_its_licence(parents, shared):
    data = shared / "data/tiny_coco"
    assert antialiased_ap(parents / "yolov5n.pt", data) == pytest.approx(0.332, abs=0.002)
    exported = api.export(parents / "yolov5n.pt", image_size=320)
    assert exported.classes == coco.COCO_CLASSES and exported.input_wh == (320, 320)
    (source,) = api.inspect(exported.path).weights_from
    assert source.name == "yolov5n.pt" and "GPL" in source.licence


def test_yolox_scores_the_same_imported_and_as_it_is(parents, shared):
    data = shared / "data/tiny_coco"
    as_it_is = api.evaluate(parents / "yolox_nano.onnx", data).scores.ap
    assert antialiased_ap(parents / "yolox_nano.onnx", data) == pytest.approx(0.355, abs=0.002)
    assert api.evaluate("yolox-nano", data).scores.ap == pytest.approx(as_it_is, abs=0.002)


@pytest.fixture
def release(tmp_path, monkeypatch):
    """A server on this machine in the place of the makers', and the requests that it got."""
    content, requests = b"weights" * 50_000, []
    put(tmp_path / "release/yolox_nano.onnx", content)

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    handler = partial(Handler, directory=tmp_path / "release")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(coco, "RELEASE", f"http://127.0.0.1:{server.server_port}/")
        sums = {"size_bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        monkeypatch.setitem(
            coco.COCO_FILES, "yolox-nano", replace(coco.COCO_FILES["yolox-nano"], **sums)
        )
        monkeypatch.setenv("NASX_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("nasx.artifacts.importing.coco_weights._TIMEOUT_S", STUCK_S)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("NASX_WEIGHTS")
        yield requests
        server.shutdown()


def test_weights_are_downloaded_once_with_a_bar(release):
    statuses = []
    file = coco_file("yolox-nano", Listener(on_status=statuses.append))
    assert file.read_bytes().startswith(b"weights") and coco_file("yolox-nano") == file
    assert release == ["/yolox_nano.onnx"]
    assert "####..." in statuses[0] and "100%" in statuses[-1]


def test_a_wrong_or_missing_file_is_not_kept(release, tmp_path):
    put(tmp_path / "release/yolox_nano.onnx", "a login page")
    with pytest.raises(NoWeights, match=r"checksum is wrong.*yolox_nano.onnx.*cache/weights"):
        coco_file("yolox-nano")
    with pytest.raises(NoWeights, match=r"HTTPError.*yolox_s.onnx"):
        coco_file("yolox-s")
    assert not list((tmp_path / "cache/weights").iterdir())


def test_with_a_folder_of_weights_nothing_is_downloaded(release, shapes, tmp_path, monkeypatch):
    monkeypatch.setenv("NASX_WEIGHTS", str(tmp_path / "mine"))
    with pytest.raises(NoWeights, match=r"Fetch http.*/yolox_nano.onnx and put it in .*mine"):
        api.train("yolox-nano", shapes)
    assert not release and not (tmp_path / "models").exists()
