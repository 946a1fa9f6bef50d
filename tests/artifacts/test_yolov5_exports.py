"""ONNX files in YOLOv5's own layout, with refitted anchors."""

import numpy as np
import onnx
import pytest
import torch

from nasx.artifacts.lookup import resolve
from nasx.models.detector import Deployed, untrained
from nasx.spec.candidate import Candidate

ANCHORS = np.arange(5, 23).reshape(3, 3, 2) * 4.25


class Yolov5Export(torch.nn.Module):
    """Gives rows of centre, size, objectness and classes, by YOLOv5's published decoding."""

    def __init__(self, detector):
        super().__init__()
        self.detector = Deployed(detector).detector

    def forward(self, images):
        scales = []
        for logits, stride, anchors in zip(
            self.detector(images), (8, 16, 32), ANCHORS, strict=True
        ):
            rows, columns = map(int, logits.shape[2:])
            values = logits.view(1, 3, -1, rows, columns).permute(0, 1, 3, 4, 2).sigmoid()
            cells = torch.tensor(np.indices((rows, columns))[::-1].copy()).permute(1, 2, 0)
            xy = (values[..., :2] * 2 - 0.5 + cells) * stride
            wh = (values[..., 2:4] * 2) ** 2 * torch.tensor(anchors).float().view(1, 3, 1, 1, 2)
            scales.append(torch.cat([xy, wh, values[..., 4:]], 4).flatten(1, 3))
        return torch.cat(scales, 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("names", [["cat"], None])
def test_its_anchors_and_the_factor_of_a_lone_class_are_kept(names):
    detector = untrained(Candidate.preset("yolov5-n"), len(names or "ab"))
    for conv in detector.head.convs:
        conv.bias.data.zero_()
    network, image = Yolov5Export(detector), torch.rand(1, 3, 64, 96)
    torch.onnx.export(network, (image,), "v5.onnx", opset_version=17, dynamo=False)
    if names:
        graph = onnx.load("v5.onnx")
        onnx.helper.set_model_props(graph, {"stride": "32", "names": repr(names)})
        onnx.save(graph, "v5.onnx")

    as_it_is = resolve("v5.onnx")
    imported = as_it_is.as_network("test")
    np.testing.assert_allclose(imported.candidate.head.anchors, ANCHORS, atol=0.002)
    with torch.no_grad():
        rows = network(image)
        wanted = torch.cat([rows[..., :4], rows[..., 4:5] * rows[..., 5:]], 2).mT
        for model in (as_it_is, imported):
            found = model.predictor().network(image)
            torch.testing.assert_close(found, wanted, atol=1e-3, rtol=1e-3)
