"""The times of whole frames, which `nasx verify` adds to a study."""

from collections.abc import Sequence

from nasx.devices.records import Record, Setup
from nasx.study.trial import Trial

_SAME_MACS = 0.002  # Exporters differ by a small convolution that decodes boxes.


class FrameTime(Record):
    """One line of frames.jsonl."""

    graph: str
    device: Setup
    frame_ms: float  # resizing, the network with its copies, and NMS
    latency_ms: float  # of the network alone


def graph_of_file(trials: Sequence[Trial], input_size: str, macs: float) -> str | None:
    """That of the trial whose network a file has. An export changes the graph's own key."""
    alike = [trial for trial in trials if trial.input_size == input_size and trial.macs]
    gaps = {trial.graph: abs(macs / (trial.macs or 1) - 1) for trial in alike}
    nearest = min(gaps, key=gaps.__getitem__, default=None)
    return nearest if nearest and gaps[nearest] <= _SAME_MACS else None
