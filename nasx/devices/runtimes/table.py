"""Every runtime by its name, the preferred one first."""

from nasx.devices.runtimes.base import Runtime
from nasx.devices.runtimes.ort import OnnxRuntime
from nasx.devices.runtimes.tensorrt import TensorRT

RUNTIMES: dict[str, type[Runtime]] = {each.name: each for each in (TensorRT, OnnxRuntime)}
PACKAGES = [each.package for each in RUNTIMES.values() if each.package]
