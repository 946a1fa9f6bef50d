"""Runs on the board for `nasx verify`. Python 3.6, with numpy."""

import json
import sys
import time
from typing import Any, Callable, Dict, List

import numpy

RUNS = 15


def infer(model: str, inputs: List[str]) -> None:
    """For each input file, write the first output in the form of trtexec's --exportOutput."""
    import onnxruntime

    session = onnxruntime.InferenceSession(model, None, ["CPUExecutionProvider"])
    entry = session.get_inputs()[0]
    for name in inputs:
        images = numpy.fromfile(name, "<f4").reshape(entry.shape)
        output = session.run(None, {entry.name: images})[0]
        found = {"name": session.get_outputs()[0].name, "values": output.ravel().tolist()}
        with open(name + ".json", "w") as file:
            json.dump([found], file)


def resizer(size: Any) -> Callable[[Any], Any]:
    """A pipeline would take OpenCV, which JetPack brings. Pillow is the second choice."""
    try:
        import cv2
    except ImportError:
        from PIL import Image

        return lambda frame: numpy.asarray(Image.fromarray(frame).resize(size, 2))
    return lambda frame: cv2.resize(frame, size)


def suppress(output: Any, confidence: float, iou: float) -> List[int]:
    """NMS by class, on [4 + classes, boxes]."""
    labels, boxes = numpy.nonzero(output[4:] > confidence)
    centres, sizes = output[:2, boxes].T, output[2:4, boxes].T
    low, high, areas = centres - sizes / 2, centres + sizes / 2, sizes.prod(1)
    order, kept = numpy.argsort(-output[4 + labels, boxes]), []
    while len(order):
        best, order = order[0], order[1:]
        kept.append(boxes[best])
        overlap = numpy.minimum(high[best], high[order]) - numpy.maximum(low[best], low[order])
        shared = overlap.clip(0).prod(1)
        is_apart = shared <= iou * (areas[best] + areas[order] - shared)
        order = order[is_apart | (labels[order] != labels[best])]
    return kept


def median_ms(work: Callable[[], Any]) -> float:
    """The time of one call."""
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - started))
    return float(numpy.median(times))


def time_frame(settings: Dict[str, Any]) -> None:
    """Time what a pipeline does before and after the network, for one frame."""
    frame = numpy.random.RandomState(0).randint(256, size=settings["frame"]).astype(numpy.uint8)
    resize, (width, height) = resizer(tuple(settings["fitted_wh"])), settings["fitted_wh"]
    output = numpy.fromfile("output.bin", "<f4").reshape(settings["output"])

    def prepare() -> Any:
        canvas = numpy.full(settings["input"], 114, numpy.uint8)
        canvas[:height, :width] = resize(frame)
        return numpy.ascontiguousarray(canvas.transpose(2, 0, 1), numpy.float32) / 255

    times = {
        "resize_ms": median_ms(prepare),
        "nms_ms": median_ms(lambda: suppress(output, settings["confidence"], settings["iou"])),
    }
    with open("frame.json", "w") as file:
        json.dump(times, file)


if __name__ == "__main__":
    if sys.argv[1] == "infer":
        infer(sys.argv[2], sys.argv[3:])
    else:
        time_frame(json.loads(sys.argv[2]))
