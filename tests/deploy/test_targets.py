import configparser
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import yaml
from torchvision.ops import batched_nms

from nasx import api
from nasx.data.letterbox import Letterbox
from nasx.data.loading import load_dataset
from nasx.deploy.onnx.file import open_session
from nasx.deploy.onnx.metadata import set_entries
from nasx.deploy.quantisation.lowering import lowered_for_timing
from nasx.deploy.quantisation.scoring import Scorer
from nasx.deploy.targets.folder import folder_files
from nasx.deploy.targets.target import target_named
from nasx.metrics.detections import DETECTION
from tests.support import scenes
from tests.support.needs import need

DEEPSTREAM = Path(scenes.__file__).with_name("deepstream")


def output_for(file, picture):
    images = np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 255
    return open_session(onnx.load(file)).run(None, {"images": images})[0]


def test_the_deepstream_parser_gives_predicts_boxes(trained, shapes):
    need(shutil.which("g++") and shutil.which("make"), "there is no C++ compiler")
    done = api.export(trained.folder, Path("out"), target="deepstream")
    graph, own = onnx.load(done.path), Scorer(load_dataset(shapes), "model")
    theirs = replace(own, pipeline=target_named("deepstream").pipeline)
    assert done.accuracy.target_ap == theirs.scores(graph).ap
    assert len(theirs.detections(graph)) != len(own.detections(graph))
    config = configparser.ConfigParser()
    config.read("out/config_infer.txt")
    model, classes = config["property"], config["class-attrs-all"]
    assert (done.precision, model["network-mode"]) == ("fp32", "2")
    assert float(classes["pre-cluster-threshold"]) == done.confidence
    assert float(model["net-scale-factor"]) == 1 / 255
    subprocess.run(["make", "-C", "out", f"DEEPSTREAM={DEEPSTREAM}"], check=True)
    subprocess.run(["g++", DEEPSTREAM / "nvinfer.cpp", "-o", "nvinfer", "-ldl"], check=True)

    picture = scenes.scene(901, done.input_wh).image
    output = output_for(done.path, picture)

    def parsed(class_count):
        parser = f"out/{model['custom-lib-path']}", model["parse-bbox-func-name"]
        figures = class_count, output.shape[1], *done.input_wh, done.confidence
        command = ["./nvinfer", *parser, *map(str, figures)]
        return subprocess.run(command, input=output.tobytes(), capture_output=True)

    lines = parsed(model["num-detected-classes"]).stdout.decode().splitlines()
    rows = torch.tensor([list(map(float, line.split())) for line in lines])
    rows = rows[
        batched_nms(rows[:, 2:6], rows[:, 1], rows[:, 0], float(classes["nms-iou-threshold"]))
    ]
    wanted = api.predict(done.path, [scenes.put(Path("image.png"), picture)])[0].detections
    labels = Path("out/labels.txt").read_text().splitlines()
    assert wanted and [labels[int(row[0])] for row in rows] == [box.label for box in wanted]
    np.testing.assert_allclose(rows[:, 1:], [[b.score, *b.box_xyxy, 0] for b in wanted], atol=0.02)
    assert parsed(80).returncode == 1


def test_the_script_for_onnxruntime_gives_what_predict_does(trained):
    done = api.export(trained.folder, Path("out"), target="onnxruntime", batch=2)
    images = [
        scenes.put(Path(f"{i}.png"), scenes.scene(900 + i, (200, 120)).image) for i in range(3)
    ]
    printed = subprocess.check_output([sys.executable, "out/detect.py", *images])
    found = list(map(json.loads, printed.splitlines()))
    wanted = [
        (each.image, box) for each in api.predict(done.path, images) for box in each.detections
    ]
    assert wanted and [(row["image"], row["label"]) for row in found] == [
        (i, b.label) for i, b in wanted
    ]
    figures = [[row["score"], *row["box_xyxy"]] for row in found]
    np.testing.assert_allclose(figures, [[b.score, *b.box_xyxy] for _, b in wanted], atol=0.02)
    assert api.profile([done.path]).device.batch == 2

    Path("out/settings.json").write_text("{}")
    with pytest.raises(api.NasxError, match="has been edited"):
        api.export(trained.folder, Path("out"), target="onnxruntime")


def test_isaac_ros_gets_the_shape_that_it_assumes(trained, shipped, shapes):
    done = api.export(trained.folder, Path("out"), target="isaac_ros")
    picture = scenes.scene(901, done.input_wh).image
    own, padded = output_for(shipped, picture), output_for(done.path, picture)
    assert padded.shape == (1, 84, 8400) and np.count_nonzero(padded) == np.count_nonzero(own)
    np.testing.assert_array_equal(padded[:, :6, : own.shape[2]], own)
    assert api.evaluate(done.path, shapes).scores.ap == pytest.approx(done.accuracy.ap)
    assert f"confidence_threshold:={done.confidence}" in Path("out/launch.sh").read_text()
    with pytest.raises(api.NasxError, match=r"8,400 boxes.*smaller"):
        api.export(trained.folder, target="isaac_ros", image_size="416x416")
    with pytest.raises(api.NasxError, match="one image at a time"):
        api.export(trained.folder, target="isaac_ros", batch=2)


def test_frigate_gets_a_square_and_names_stay_text(trained):
    done = api.export(trained.folder, Path("out"), target="frigate")
    model = yaml.safe_load(Path("out/config.yml").read_text())["model"]
    assert (model["width"], model["height"]) == done.input_wh == (96, 96)
    graph, names = onnx.load(done.path), ["1: {a}\nb; 🦝", "no"]
    set_entries(graph, confidence=0.1)
    files = folder_files(target_named("frigate"), graph, names)
    objects = yaml.safe_load(files["config.yml"])["objects"]
    assert objects["track"] == list(objects["filters"]) == ["1: {a} b, 🦝", "no"]
    assert objects["filters"]["no"]["min_score"] == 0.4
    assert files["labels.txt"].decode().splitlines() == ["0 1: {a} b, 🦝", "1 no"]


def build_command(files):
    """The words of the README's trtexec command, as a shell reads them."""
    lines = files["README.md"].decode().replace("\\\n", "").splitlines()
    return next(line for line in lines if "bin/trtexec" in line).split()


@pytest.mark.parametrize(
    ("precision", "flags", "mode"),
    [("fp32", set(), "0"), ("fp16", {"--fp16"}, "2"), ("int8", {"--fp16", "--int8"}, "1")],
)
def test_the_engine_is_built_in_the_precision_that_is_shipped(shipped, precision, flags, mode):
    model = lowered_for_timing(onnx.load(shipped), precision, "symmetric")
    for name in ("tensorrt", "isaac_ros", "deepstream"):
        files = folder_files(target_named(name), model, ["a", "b"], precision)
        assert {"--fp16", "--int8"}.intersection(build_command(files)) == flags
    config = configparser.ConfigParser()
    config.read_string(files["config_infer.txt"].decode())
    assert config["property"]["network-mode"] == mode
    assert ("onnx-file" in config["property"]) == (precision == "fp32")


@pytest.mark.parametrize(("precision", "is_half"), [(None, True), ("fp32", False)])
def test_an_engine_is_in_fp16_unless_fp32_is_asked_for(trained, precision, is_half):
    api.export(trained.folder, Path("out"), target="tensorrt", precision=precision)
    assert ("--fp16" in build_command({"README.md": Path("out/README.md").read_bytes()})) == is_half


@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize("name", ["tensorrt", "isaac_ros"])
def test_the_build_keeps_every_step_after_the_logits_in_float32(shipped, name, precision):
    target = target_named(name)
    model = target.fitted(lowered_for_timing(onnx.load(shipped), precision, "symmetric"))
    command = build_command(folder_files(target, model, ["a", "b"], precision))
    flags = dict(word.split("=") for word in command if "=" in word)
    assert flags["--precisionConstraints"] == "obey"
    assert flags["--layerOutputTypes"] == flags["--layerPrecisions"]
    pinned = {entry.removesuffix(":fp32") for entry in flags["--layerPrecisions"].split(",")}
    nodes = model.graph.node
    inside = [node for node in nodes if node.name in pinned]
    assert len(inside) == len(pinned) and inside[-1].output == ["output0"]
    makers = {output: node for node in nodes for output in node.output}
    feeding = [makers[each] for node in inside for each in node.input if each in makers]
    outside = {node.op_type for node in feeding if node.name not in pinned}
    assert outside in ({"Cast"}, {"Conv"})


def test_a_targets_habits():
    stripes = np.tile(np.uint8([255, 0, 0])[None, :, None], (30, 20, 3))
    fitted = Letterbox.fit(np.array([[60, 30]]), (20, 20))
    theirs = Letterbox(**vars(fitted) | {"pad": 0})
    assert fitted.draw(0, stripes, antialias=True)[[0, 10], 10, 0].tolist() == [114, 85]
    assert not theirs.draw(0, stripes).any()
    box = (0, 0, 10, 10)
    rows = np.array([(0, 0, box, 0.9), (0, 1, box, 0.8), (1, 0, box, 0.3)], DETECTION)
    kept = [
        len(target_named(name).pipeline.kept(rows))
        for name in ("deepstream", "isaac_ros", "frigate")
    ]
    assert kept == [3, 2, 1]
