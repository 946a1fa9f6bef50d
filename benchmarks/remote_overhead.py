"""The same measurement locally and over SSH to an sshd on 127.0.0.1, in alternation, uncached."""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

import shared  # noqa: F401

from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.devices.device import connect
from nasx.devices.graph import Graph
from nasx.devices.records import DeviceOptions
from nasx.models.detector import untrained
from nasx.spec.candidate import Candidate
from tests.support.sshd import Sshd

ROUNDS = 9


def measure(device, graph):
    started = time.perf_counter()
    return device.measure(graph, fresh=True).latency_ms, time.perf_counter() - started


def main():
    spec = Candidate.preset("yoga-n").changed({"image_size": 320})
    graph = Graph.of(to_onnx(untrained(spec, 80), list(map(str, range(80)))))
    with tempfile.TemporaryDirectory() as folder, Sshd(Path(folder)) as sshd:
        os.environ["NASX_CACHE"] = f"{folder}/nasx"
        with connect(DeviceOptions()) as local, connect(sshd.options()) as remote:
            rounds = [(*measure(local, graph), *measure(remote, graph)) for _ in range(ROUNDS)]
    here_ms, here_s, there_ms, there_s = map(median, zip(*rounds, strict=True))
    print(f"local {here_ms:.2f} ms, over SSH {there_ms:.2f} ms: {there_ms / here_ms - 1:+.1%}")
    print(f"the transport adds {there_s - here_s:.2f} s a model ({len(graph.data) / 1e6:.0f} MB)")


if __name__ == "__main__":
    main()
