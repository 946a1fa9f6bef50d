"""Where a speed-up holds: on this CPU, on a Jetson, and for a whole frame."""

from nasx.devices.jetsons import JETSONS
from nasx.study.frames import FrameTime
from nasx.study.results import Results
from nasx.study.trial import Trial
from nasx.surrogate.work import by_kind

_USUAL_BOARD = JETSONS["orin-nano"]


def on_a_jetson(trial: Trial, other: Trial | None, results: Results) -> str | None:
    """For timings on this machine's CPU. `other` is the model that it was just compared with."""
    if results.device.remote or results.device.traits.builds_engine:
        return None
    own_ms, other_ms = _predicted_ms(trial), other and _predicted_ms(other)
    if not other:
        figure = f"That latency is this CPU's. On an Orin Nano it would be about {own_ms:.1f} ms"
        return f"{figure} (predicted)." if own_ms else None
    if not (own_ms and other_ms):
        return "That speed-up is this CPU's, and may be far smaller on a Jetson."
    return (
        f"That speed-up is this CPU's. On an Orin Nano it would probably be "
        f"{other_ms / own_ms:.2f} times (predicted: {own_ms:.1f} ms against {other_ms:.1f})."
    )


def whole_frame(trial: Trial, other: Trial | None, results: Results) -> str | None:
    """What `nasx verify` has measured of the trial's frame, against the other's."""
    own = _latest_frame(trial, results)
    if not own:
        return None
    start = (
        f"With resizing and NMS, a frame takes {own.frame_ms:.2f} ms on {own.device.board.model}"
    )
    theirs = other and _latest_frame(other, results, own.device.board.id)
    if theirs:
        speed = theirs.frame_ms / own.frame_ms
        return f"{start}, against {theirs.frame_ms:.2f}: {speed:.2f} times the speed."
    if other and other.latency_ms and own.device.key == results.device.key:
        other_ms = own.frame_ms + (other.latency_ms - own.latency_ms) / own.device.batch
        return (
            f"{start}. That is {other_ms / own.frame_ms:.2f} times the speed, if the other model "
            "spends as long outside its network."
        )
    return f"{start}."


def _predicted_ms(trial: Trial) -> float:
    """0 if its work was not counted, as in a study of a format before 4."""
    return float(by_kind(trial.work) @ _USUAL_BOARD.rates)


def _latest_frame(trial: Trial, results: Results, board: str | None = None) -> FrameTime | None:
    frames = [frame for frame in reversed(results.frames) if frame.graph == trial.graph]
    return next((frame for frame in frames if board in (None, frame.device.board.id)), None)
