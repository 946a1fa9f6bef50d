"""A whole search on a fake clock, against a simulated Orin Nano."""

from contextlib import nullcontext
from dataclasses import dataclass
from unittest import mock

from nasx.devices.device import Device
from nasx.devices.records import Setup
from nasx.search.costs.operations import Operations
from tests.support.jetson_latency import simulated_ms
from tests.support.simulation import Simulation, World
from tests.support.studies import BOARD


@dataclass
class JetsonWorld(World):
    """The trainings run on a GPU, while the board builds one engine at a time."""

    timing_s: float = 120.0
    is_remote: bool = True
    speed: float = 10.0
    layer_cost: float = 1.0
    model: str = "NVIDIA Jetson Orin Nano Developer Kit"  # the name that the board gives

    def latency_ms(self, params, candidate):
        return simulated_ms(Operations.of(candidate, 2).inference, self.seed, self.layer_cost)


class JetsonSimulation(Simulation):
    """It also stands in for the connection, so that the search takes the board for a Jetson."""

    def run(self, options, progress=None):
        setup = Setup(
            board=BOARD.model_copy(update={"model": self.world.model}),
            runtime="tensorrt",
            version="10.3.0",
            precision="fp16",
            cuda_graph=self.world.layer_cost < 1,
            remote="simulated",
        )
        device = mock.Mock(Device, setup=setup, is_here=False, transport=None)
        with mock.patch("nasx.search.connections.open_device", lambda _: nullcontext(device)):
            return super().run(options, progress)


def builds(results):
    """The latency of each engine that the search built, in their order."""
    return list({t.graph: t.latency_ms for t in results.trials if t.latency_ms}.values())
