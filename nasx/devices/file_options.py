"""The device options that an exported file implies."""

from collections.abc import Sequence
from pathlib import Path

import onnx

from nasx.common.errors import NasxError
from nasx.deploy.onnx.file import batch_of, read_onnx
from nasx.deploy.onnx.quantised import is_quantised
from nasx.devices.records import DeviceOptions


def options_for(files: Sequence[Path | None], given: DeviceOptions) -> DeviceOptions:
    """A batch or INT8 that all the files share is the default. None is a model without a file."""
    models = [model for file in files if file and (model := _read(file))]
    if not models or len(models) < len(files):
        return given
    implied: dict[str, object] = {}
    batches = {batch_of(model) for model in models}
    if len(batches) == 1 and given.batch is None:
        implied["batch"] = batches.pop() or None
    if given.precision is None and all(map(is_quantised, models)):
        implied["precision"] = "int8"
    return given.changed(implied)


def _read(file: Path) -> onnx.ModelProto | None:
    """A file that cannot be read is reported later, as that model's own failure."""
    try:
        return read_onnx(file)
    except NasxError:
        return None
