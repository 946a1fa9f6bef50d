"""As much of a model in INT8 as its AP allows."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import onnx

from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.deploy.onnx.counts import convolution_macs
from nasx.deploy.onnx.metadata import set_entries
from nasx.deploy.quantisation.calibration import Calibration
from nasx.deploy.quantisation.int8_layout import Form, Int8Layout
from nasx.deploy.quantisation.qdq import finished, with_qdq
from nasx.deploy.quantisation.scoring import Scorer
from nasx.deploy.quantisation.tuning import tuned
from nasx.inference.frames import Frames, as_input
from nasx.models.torch_device import inference_device

CALIBRATION_IMAGES = 32
_TRAINING_IMAGES = 1000  # at most, that a fine-tuning draws from
_SHARES = (1.0, 0.95, 0.9, 0.8, 0.65, 0.5, 0.35, 0.2)  # of the MACs, that are tried in INT8
# Below these shares INT8 buys little, so a fine-tuning is tried first.
_WORTHWHILE, _WORTHWHILE_IF_SEPARABLE = 0.8, 0.5
_SEPARABLE = 0.03  # of the MACs in depthwise convolutions


@dataclass(frozen=True)
class Quantised:
    """A graph in INT8."""

    model: onnx.ModelProto
    ap: float  # on the validation split
    share: float  # of the MACs, that run in INT8
    fine_tuned: bool = False


class Quantiser:
    """A float graph, calibrated on its training images."""

    def __init__(
        self, model: onnx.ModelProto, form: Form, scorer: Scorer, progress: Progress = SILENT
    ) -> None:
        self._model, self._scorer, self._progress = model, scorer, progress
        self._layout, self._macs = Int8Layout(model, form), convolution_macs(model)
        self._device = inference_device()
        progress.status("Calibrating on training images")
        frames = self._frames(CALIBRATION_IMAGES)
        images = [as_input(each.to(self._device)) for each in frames.images(frames.in_order(1))]
        self._calibration = Calibration.of(model, self._layout, images)

    def whole(self) -> onnx.ModelProto:
        """With every layer in INT8 that can be, which is the graph that a search times."""
        return self._finished(self._with_qdq(self._layout.convolutions))

    def within(self, float_ap: float, tolerance: float) -> Quantised:
        """Leave more and more of the sensitive layers in float, until the loss is tolerable."""
        worthwhile = _WORTHWHILE_IF_SEPARABLE if self._is_separable() else _WORTHWHILE
        tried: dict[tuple[int, ...], Quantised] = {}
        for share in _SHARES:
            chosen = self._sturdiest(share)
            if chosen not in tried:
                self._progress.status(f"Scoring with {self._share_of(chosen):.0%} in INT8")
                tried[chosen] = self._scored(self._with_qdq(chosen), chosen)
            found = tried[chosen]
            if share == worthwhile:
                found = max(tried.values(), key=lambda each: each.ap)
                if float_ap - found.ap > tolerance:
                    found = self._fine_tuned(chosen)
            # One of several tries may pass by luck, so the early ones must pass with a margin.
            if float_ap - found.ap <= (tolerance / 2 if share > worthwhile else tolerance):
                return found
        raise NasxError(
            f"Even with only {found.share:.0%} of the model in INT8, AP falls from {float_ap:.3f} "
            f"to {found.ap:.3f}. Use --precision fp16, or allow more with --tolerance."
        )

    def _sturdiest(self, share: float) -> tuple[int, ...]:
        """At least this share of the MACs if they allow it, without the most harmful for theirs."""
        chosen, harms = set(self._layout.convolutions), self._calibration.harms
        for place in sorted(chosen, key=lambda each: -harms[each] / max(self._macs[each], 1)):
            if self._share_of(chosen - {place}) >= share:
                chosen.remove(place)
        return tuple(sorted(chosen))

    def _share_of(self, convolutions: Collection[int]) -> float:
        return sum(self._macs[place] for place in convolutions) / sum(self._macs.values())

    def _is_separable(self) -> bool:
        nodes = self._model.graph.node
        inputs = {tensor.name: tensor.dims[1:2] for tensor in self._model.graph.initializer}
        depthwise = [place for place in self._macs if inputs[nodes[place].input[1]] == [1]]
        return self._share_of(depthwise) >= _SEPARABLE

    def _fine_tuned(self, chosen: tuple[int, ...]) -> Quantised:
        frames = self._frames(_TRAINING_IMAGES)
        model = tuned(self._with_qdq(chosen), self._model, frames, self._device, self._progress)
        return replace(self._scored(model, chosen), fine_tuned=True)

    def _frames(self, most: int) -> Frames:
        """Of training images from all over the split."""
        train = self._scorer.dataset.split("train")
        places = np.linspace(0, len(train) - 1, most).round()
        few = train.subset(np.isin(np.arange(len(train)), places))
        return self._scorer.predictor(self._model).frames(few, self._progress)

    def _with_qdq(self, chosen: Collection[int]) -> onnx.ModelProto:
        return with_qdq(self._model, self._layout, chosen, self._calibration.ranges)

    def _finished(self, model: onnx.ModelProto) -> onnx.ModelProto:
        model = finished(model, self._layout.form)
        set_entries(model, precision="int8")
        return model

    def _scored(self, model: onnx.ModelProto, chosen: tuple[int, ...]) -> Quantised:
        model = self._finished(model)
        return Quantised(model, self._scorer.scores(model).ap, self._share_of(chosen))
