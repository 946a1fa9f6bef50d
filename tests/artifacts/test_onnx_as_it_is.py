"""Other people's ONNX files are read rightly, or refused for the right reason."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper
from onnx.helper import make_node
from onnxruntime.quantization import QuantType, quantize_dynamic
from PIL import Image

from nasx import api
from nasx.artifacts.lookup import resolve
from nasx.models.detector import Deployed, untrained
from nasx.spec.candidate import Candidate
from tests.support import scenes
from tests.support.constant_onnx import constant_detector, constant_output
from tests.support.listener import Listener
from tests.support.scenes import CLASSES, FIXED_BOXES

ROWS = [[*box, 0.9, label] for label, *box in FIXED_BOXES] + [[0] * 6] * 19
# The output times 1 on the bright image, and times 0 on any other.
ONLY_IF_BRIGHT = [
    make_node("ReduceMin", ["images"], ["darkest"], keepdims=0),
    make_node("Floor", ["darkest"], ["is_bright"]),
    make_node("Mul", ["constant", "is_bright"], ["output0"]),
]


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    return scenes.write_yolo(tmp_path_factory.mktemp("fixed"), scenes.fixed_splits(train=2, val=3))


@pytest.fixture
def bright():
    Image.new("RGB", (128, 128), "white").save("bright.png")
    return "bright.png"


def found_in(file, image):
    (found,) = api.predict(file, [image])
    return sorted((box.label, box.score, *box.box_xyxy) for box in found.detections)


def columns():
    file = constant_detector("plain.onnx", FIXED_BOXES, CLASSES)
    return numpy_helper.to_array(onnx.load(file).graph.initializer[1]).copy()


@pytest.mark.parametrize("names", [None, CLASSES])
@pytest.mark.parametrize("corners", [True, False])
def test_deepstream_yolos_rows(fixed, bright, names, corners):
    rows = np.float32([ROWS])
    if not corners:
        rows[0, :, :4] = columns()[0, :4, :21].T
    # YOLOv5's graph has a Pow.
    power = [make_node("Pow", ["constant", "one"], ["output0"])]
    file = constant_output("m.onnx", rows, names, then=power, one=np.float32(1))
    labels = names or ["0", "1"]
    assert found_in(file, bright) == [(labels[label], 0.9, *box) for label, *box in FIXED_BOXES]
    assert api.evaluate(file, fixed).scores.ap == pytest.approx(1)


class ForDeepStream(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, images):
        rows = self.network(images).transpose(1, 2)
        centre, size = rows[..., :2], rows[..., 2:4]
        score, label = rows[..., 4:].max(2, keepdim=True)
        return torch.cat([centre - size / 2, centre + size / 2, score, label.float()], 2)


@pytest.mark.filterwarnings("ignore")
def test_such_a_file_shows_its_classes_and_can_be_resized():
    network = Deployed(untrained(Candidate.preset("yolov5-n").changed({"image_size": 64}), 7))
    image = torch.rand(1, 3, 64, 64)
    torch.onnx.export(ForDeepStream(network).eval(), (image,), "m.onnx", dynamo=False)
    assert len(resolve("m.onnx").predictor().classes) == 7
    assert api.inspect("m.onnx", image_size=96).classes == 7


def test_a_lone_class_whose_score_is_one_is_no_class_number(bright):
    rows = [[[30, 30, 40, 40, 0.9, 1]] + [[0, 0, 0, 0, 0.01, 1]] * 20]
    file = constant_output("m.onnx", rows, ["cat"])
    assert found_in(file, bright) == [("cat", 0.9, 10, 10, 50, 50)]


def test_yolov5s_rows_may_be_in_fractions(bright):
    rows = [[[0.25, 0.25, 0.25, 0.25, 1, 0, 0.5]] + [[0] * 7] * 20]
    file = constant_output("m.onnx", rows, CLASSES)
    assert found_in(file, bright) == [("red", 0.5, 16, 16, 48, 48)]


@pytest.mark.parametrize(
    ("change", "names", "message"),
    [
        (lambda x: x * 3, CLASSES, "not between 0 and 1, but from 0 to 2.7"),
        (lambda x: x / 128, CLASSES, "fractions of the input"),
        (lambda x: [ROWS], ["cat"], "end in a class's number"),
        (lambda x: [[[1, 1, 9, 9, 0.9, 2]] * 21], CLASSES, "from 0 to 1, but one ends in 2"),
    ],
)
def test_what_only_a_real_image_shows_is_refused(bright, change, names, message):
    file = constant_output("m.onnx", change(columns()), names, then=ONLY_IF_BRIGHT)
    with pytest.raises(api.NasxError, match=message):
        api.predict(file, [bright])


def quantised_output(output, step):
    pair = [
        make_node("QuantizeLinear", ["constant", "step"], ["whole"]),
        make_node("DequantizeLinear", ["whole", "step"], ["output0"]),
    ]
    return constant_output("m.onnx", output, CLASSES, then=pair, step=np.float32(step))


@pytest.mark.parametrize("step", [2, 1.25, 0.5])
def test_a_coarsely_quantised_output_is_refused(fixed, bright, step):
    file = quantised_output(columns(), step)
    for use in (lambda: api.evaluate(file, fixed), lambda: api.predict(file, [bright])):
        with pytest.raises(api.NasxError, match=f"INT8.*steps of {step}.*destroys its scores"):
            use()


def test_a_finely_quantised_one_is_int8_and_never_scores_above_one(fixed, bright):
    output = columns()
    output[:, :4] /= 128
    output[:, 4:] /= 0.9
    file = quantised_output(output, 0.006)
    found = api.evaluate(file, fixed)
    assert (found.precision, found.scores.ap50) == ("int8", pytest.approx(1))
    assert [score for _, score, *_ in found_in(file, bright)] == [1, 1]


def test_integer_convolutions_are_int8(fixed):
    file = constant_detector("float.onnx", FIXED_BOXES, CLASSES)
    quantize_dynamic(file, "m.onnx", weight_type=QuantType.QUInt8)
    found = api.evaluate("m.onnx", fixed)
    assert (found.precision, found.scores.ap) == ("int8", pytest.approx(1))
    with pytest.raises(api.NasxError, match="quantised to INT8"):
        api.inspect("m.onnx")


def test_half_weights_behind_a_float_input_are_fp16(peer_files):
    assert resolve(peer_files / "yolov8n-half.onnx").predictor().precision == "fp16"


def test_a_quantised_yolox_is_still_yolox(parents):
    quantize_dynamic(parents / "yolox_nano.onnx", "m.onnx", weight_type=QuantType.QUInt8)
    predictor = resolve("m.onnx").predictor()
    assert (predictor.precision, predictor.classes[0]) == ("int8", "person")


def test_yolox_for_normalised_pixels_gets_them(parents, shared):
    model = onnx.load(parents / "yolox_nano.onnx")
    stem = next(node for node in model.graph.node if node.op_type == "Conv")
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    weight, bias = (numpy_helper.to_array(stored[name]) for name in stem.input[1:])
    for_rgb = weight.reshape(-1, 4, 3, 3, 3)[:, :, ::-1] * 255
    mean, std = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    legacy = (for_rgb * std).reshape(weight.shape), bias + (for_rgb * mean).sum((1, 2, 3, 4))
    for name, values in zip(stem.input[1:], legacy, strict=True):
        stored[name].CopyFrom(numpy_helper.from_array(values, name))
    onnx.save(model, "legacy.onnx")
    assert api.evaluate("legacy.onnx", shared / "data/tiny_coco").scores.ap > 0.34
    with pytest.raises(api.NasxError, match="'legacy' weights"):
        api.inspect("legacy.onnx")


def test_an_nms_may_leave_each_image_another_number_of_boxes(fixed, bright):
    chosen = [
        make_node("ReduceMean", ["images"], ["brightness"], keepdims=0),
        make_node("Sub", ["scores", "brightness"], ["lowered"]),
        make_node("NonMaxSuppression", ["corners", "lowered", "most", "iou", "least"], ["kept"]),
        make_node("Gather", ["kept", "last"], ["places"], axis=1),
        make_node("Gather", ["constant", "places"], ["output0"], axis=1),
    ]
    rows = np.float32([ROWS[:2]])
    settings = {"most": np.int64(9), "iou": np.float32(0.5), "least": np.float32(0)}
    settings |= {"corners": rows[..., :4], "scores": np.float32([[[0.9, 0.1]]])}
    file = constant_output("m.onnx", rows, CLASSES, then=chosen, last=np.int64(2), **settings)
    images = torch.tensor([0, 0.5, 1]).view(3, 1, 1, 1).expand(3, 3, 128, 128)
    output = resolve(file).predictor().network(images)
    assert (output[:, 4:] > 0).sum((1, 2)).tolist() == [2, 1, 0]
    assert found_in(file, bright) == []
    api.evaluate(file, fixed, progress=(listener := Listener()))
    assert "understates its AP" in listener.text


def test_every_box_above_the_threshold_is_given(bright):
    cells = [[x, y, 2, 2, 0.9] for x in range(2, 128, 3) for y in range(2, 128, 3)]
    file = constant_output("m.onnx", np.transpose(cells)[None], ["seed"])
    assert len(found_in(file, bright)) == len(cells) == 1764


@pytest.mark.parametrize("states_length", [True, False])
def test_external_weights_that_are_cut_short(fixed, states_length):
    model = onnx.load(constant_detector("m.onnx", FIXED_BOXES, CLASSES))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data")
    if not states_length:
        del model.graph.initializer[1].external_data[2]
        Path("m.onnx").write_bytes(model.SerializeToString())
    assert api.evaluate("m.onnx", fixed).scores.ap == pytest.approx(1)
    Path("m.data").write_bytes(Path("m.data").read_bytes()[:100])
    with pytest.raises(api.NasxError, match="another file, which is missing or cut short"):
        api.evaluate("m.onnx", fixed)


def test_an_input_that_is_too_large_to_run(bright):
    model = onnx.load(constant_detector("m.onnx", FIXED_BOXES, CLASSES))
    for dim in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        dim.dim_value = 64000
    onnx.save(model, "m.onnx")
    for use in (api.inspect, lambda file: api.predict(file, [bright])):
        with pytest.raises(api.NasxError, match="1x3x64000x64000, which is too large"):
            use("m.onnx")
