"""What the benchmarks have in common."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
NASX = [sys.executable, "-m", "nasx"]
# The benchmarks borrow the tests' dataset writers and their sshd.
sys.path.insert(0, str(ROOT))


def dataset(name):
    return data_folder(f"data/{name}")


def data_folder(name):
    folder = Path(os.environ.get("NASX_TEST_DATA", ROOT.parent / "shared")) / name
    if not folder.exists():
        sys.exit(f"{folder} is missing. Set NASX_TEST_DATA; see docs/benchmarks.md.")
    return folder.resolve()


def timed_together(models, classes=None):
    """Each model's latency in ms on this machine, from one alternation."""
    from nasx.artifacts.lookup import resolve
    from nasx.devices.device import connect
    from nasx.devices.graph import Graph
    from nasx.devices.records import DeviceOptions

    graphs = [Graph.of(resolve(model).as_onnx(classes)) for model in models]
    with connect(DeviceOptions()) as device:
        return dict(zip(models, (m.latency_ms for m in device.compare(graphs)), strict=True))
