"""A detector as an ONNX file that every JetPack since 4.6 reads."""

import io
import warnings
from dataclasses import replace

import numpy as np
import onnx
import torch

from nasx.common.errors import NasxError
from nasx.deploy.onnx.decoding import name_decoding
from nasx.deploy.onnx.file import open_session
from nasx.deploy.onnx.graph_edits import make_initializers
from nasx.deploy.onnx.metadata import Metadata, Network
from nasx.models.detector import Deployed, Detector
from nasx.models.necks.light import SumNode
from nasx.models.necks.rfcr import RFCR

OPSET, IR_VERSION = 13, 7
BOX_TOLERANCE, SCORE_TOLERANCE = 1e-3, 1e-3  # boxes as a share of the input, or of their size


def to_onnx(
    detector: Detector, classes: list[str], metadata: Metadata | None = None
) -> onnx.ModelProto:
    """The graph, once ONNX Runtime has given torch's output with it.

    `metadata` holds what is known of a trained model beyond its classes and input size.
    """
    width, height = detector.spec.input_wh
    image = torch.rand(1, 3, height, width, generator=torch.Generator().manual_seed(0))
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # torch calls this exporter legacy, but the new one cannot write below opset 18.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Deployed(detector),
            (image,),
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["output0"],
            opset_version=OPSET,
            dynamo=False,
        )
        expected = detector.head.decode(detector.eval()(image)).numpy()
    model = onnx.load_from_string(file.getvalue())
    for dim, size in zip(
        model.graph.output[0].type.tensor_type.shape.dim, expected.shape, strict=True
    ):
        dim.dim_value = size
    make_initializers(model.graph)
    name_decoding(model.graph)
    fusions = {
        f"{name}.weights": module.weights.tolist()
        for name, module in detector.named_modules()
        if isinstance(module, RFCR | SumNode)
    }
    network = Network(
        settings=detector.spec.layer_settings(), classes=len(classes), fusion_weights=fusions
    )
    metadata = replace(
        metadata or Metadata(), names=classes, input_wh=(width, height), network=network
    )
    onnx.helper.set_model_props(model, metadata.entries())
    onnx.checker.check_model(model)
    if (model.opset_import[0].version, model.ir_version) != (OPSET, IR_VERSION):
        raise NasxError(f"torch {torch.__version__} did not write opset {OPSET}. Use 2.9 to 2.14.")
    found = open_session(model).run(None, {"images": image.numpy()})[0]
    error = np.abs(found - expected)
    box_error = (error[:, :4] / np.abs(expected[:, :4]).clip(max(width, height))).max()
    score_error = error[:, 4:].max()
    if not (box_error <= BOX_TOLERANCE and score_error <= SCORE_TOLERANCE):
        raise NasxError(
            f"The exported graph differs from torch (boxes by {box_error:.1e} of the input, scores "
            f"by {score_error:.1e}), so it was not written. The weights may have diverged."
        )
    return model
