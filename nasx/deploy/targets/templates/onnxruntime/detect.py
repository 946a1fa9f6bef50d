"""Print the objects in some images, as lines of JSON: python detect.py IMAGE..."""

import json
import sys
from pathlib import Path
from typing import Any, Iterator, Tuple

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

FOLDER = Path(__file__).parent
SETTINGS = json.loads((FOLDER / "settings.json").read_text())


def read_image(path: str, range_16_bit: Any) -> Any:
    """The upright image in RGB."""
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):  # It has 16 bits a pixel, as from a thermal camera.
        counts = np.asarray(image, float)
        black, white = range_16_bit or (counts.min(), counts.max())
        levels = (counts - black) * 256 / (white - black + 1)
        image = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
    return image.convert("RGB")


def letterbox(image: Any) -> Tuple[Any, Any, Any]:
    """The network's input, and the corner and the size of the image in it."""
    size = SETTINGS["width"], SETTINGS["height"]
    scale = min(size[0] / image.width, size[1] / image.height)
    fitted = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    corner = (size[0] - fitted[0]) // 2, (size[1] - fitted[1]) // 2
    canvas = Image.new("RGB", size, (SETTINGS["pad"],) * 3)
    # Unlike `resize`, this does not antialias, which is how OpenCV resizes and how the model was
    # scored. In every version of Pillow, 1 maps a rectangle and 2 is bilinear.
    canvas.paste(image.transform(fitted, 1, (0, 0, *image.size), 2), corner)
    return np.asarray(canvas, np.float32).transpose(2, 0, 1) / 255, corner, fitted


def objects(output: Any) -> Iterator[Tuple[int, float, Any]]:
    """The label, the score and the two corners of each box that NMS keeps."""
    labels, boxes = np.nonzero(output[4:] > SETTINGS["confidence"])
    scores, centres, sizes = output[4 + labels, boxes], output[:2, boxes].T, output[2:4, boxes].T
    low, high, areas = centres - sizes / 2, centres + sizes / 2, sizes.prod(1)
    order = np.argsort(-scores)
    while len(order):
        best, order = order[0], order[1:]
        yield labels[best], float(scores[best]), np.array([low[best], high[best]], float)
        overlap = np.minimum(high[best], high[order]) - np.maximum(low[best], low[order])
        shared = overlap.clip(0).prod(1)
        iou = shared / (areas[best] + areas[order] - shared)
        order = order[(iou <= SETTINGS["nms_iou"]) | (labels[order] != labels[best])]


def main() -> None:
    session = onnxruntime.InferenceSession(
        str(FOLDER / "model.onnx"), None, ["CPUExecutionProvider"]
    )
    preprocessing = json.loads(session.get_modelmeta().custom_metadata_map["preprocessing"])
    for first in range(1, len(sys.argv), SETTINGS["batch"]):
        paths = sys.argv[first : first + SETTINGS["batch"]]
        images = [read_image(path, preprocessing["range_16_bit"]) for path in paths]
        placed = [letterbox(image) for image in images]
        # A last batch that is too short is filled up with repeats.
        batch = np.resize([each[0] for each in placed], session.get_inputs()[0].shape)
        outputs = session.run(None, {"images": batch})[0]
        for place, (_, corner, fitted) in enumerate(placed):
            size = images[place].size
            for label, score, corners in objects(outputs[place]):
                box = ((corners - corner) / fitted * size).clip(0, size).round(2).ravel().tolist()
                name = SETTINGS["labels"][label]
                print(
                    json.dumps(
                        {"image": paths[place], "label": name, "score": score, "box_xyxy": box}
                    )
                )


if __name__ == "__main__":
    main()
