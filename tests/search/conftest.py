import pytest

from nasx.devices import ort


@pytest.fixture(autouse=True)
def _brief_timings(monkeypatch):
    monkeypatch.setattr(ort, "SCHEDULE", {"warmup_s": 0.02, "seconds": 0.1, "rounds": 10})
