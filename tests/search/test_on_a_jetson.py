"""A whole search against the simulated Orin Nano."""

import pytest

from nasx import api
from tests.support import scenes
from tests.support.jetson_world import JetsonSimulation, JetsonWorld, builds

pytestmark = pytest.mark.usual_finalists


@pytest.mark.parametrize("layer_cost", [1, 1 / 3])
def test_few_builds_are_over_the_limit(tmp_path, monkeypatch, layer_cost):
    monkeypatch.setattr("nasx.search.sampling.pool.DRAWS", 300)
    data = scenes.write_yolo(tmp_path / "data", scenes.splits(train=400, val=40))
    options = api.SearchOptions(data=str(data), space="yoga_scaling", max_latency=4, time=1800)
    simulation = JetsonSimulation(JetsonWorld(layer_cost=layer_cost))
    results = simulation.run(options)
    latencies = builds(results)
    assert results.goal_met and 120 * len(latencies) <= simulation.now <= 1800
    assert sum(latency_ms > 4 for latency_ms in latencies) <= len(latencies) / 4
