"""What the answer says of a speed-up beyond the device that it was timed on."""

from nasx import api
from nasx.report.tables import results_json
from nasx.study.frames import FrameTime
from tests.support.studies import SETUP, given, trial, write_study

# On an Orin Nano these are 2.01 + 0.858 ms, and 2.01 + 1.716 ms.
SMALL, LARGE = ({"layers": 100, "pixels": pixels} for pixels in (100_000, 200_000))


def answer(name="s"):
    return results_json(api.pareto(name))["answer"]


def write_pair(name="s", work=SMALL, **settings):
    trials = [given(0, 0.4, 12, work=LARGE), trial(1, 0.4, 4, work=work)]
    return write_study(name, trials, max_latency_ms=5, **settings)


def test_a_speed_up_on_this_cpu_comes_with_a_jetsons():
    write_pair()
    assert "3.00 times the speed" in answer() and "That speed-up is this CPU's" in answer()
    assert "Orin Nano it would probably be 1.30 times (predicted" in answer()
    write_pair("old", work={})
    assert "this CPU's" in answer("old") and "Orin" not in answer("old")
    write_pair("board", device=SETUP.model_copy(update={"remote": "pi"}))
    assert "CPU" not in answer("board")


def test_a_verified_frame_gives_its_own_speed_up():
    study = write_pair()
    assert "frame" not in answer()
    study.add_frame(FrameTime(graph="1", device=SETUP, frame_ms=10, latency_ms=4))
    assert "10.00 ms on A board. That is 1.80 times the speed, if" in answer()
    study.add_frame(FrameTime(graph="0", device=SETUP, frame_ms=21, latency_ms=12))
    assert "10.00 ms on A board, against 21.00: 2.10 times the speed" in answer()
    assert [frame["trial"] for frame in results_json(api.pareto("s"))["frames"]] == [1, 0]
