"""A study's measurements: a file that is only appended to, since a model may be timed again."""

import os
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from nasx.common.files import naming
from nasx.devices.disturbance import judged_by_reference, usual_reference_ms
from nasx.devices.records import Measurement, Record, Setup

_Line = TypeVar("_Line", bound=Record)


class Timed(Record):
    """One line of measurements.jsonl."""

    graph: str
    device: Setup
    measurement: Measurement


def append_line(file: Path, record: Record) -> None:
    """Add a record, and wait until it is on the disk."""
    with naming(file), file.open("ab") as stream:
        # The line break comes first, so that a line cut short by a crash spoils no other.
        stream.write(f"\n{record.model_dump_json()}".encode())
        stream.flush()
        os.fsync(stream.fileno())


def read_lines(file: Path, kind: type[_Line]) -> list[_Line]:
    """Every record, oldest first. Lines that are empty or cut short are passed over."""
    found = []
    for line in file.read_bytes().splitlines() if file.exists() else []:
        try:
            found.append(kind.model_validate_json(line))
        except ValidationError:
            continue
    return found


def current_by_graph(lines: list[Timed], device: Setup) -> dict[str, Measurement]:
    """The measurement that counts for each graph on `device`.

    It is the latest, unless that was disturbed and an earlier one was not. A disturbance can show
    only in hindsight, when later timings of the reference graph are faster.
    """
    conditions = device.conditions
    own = [line for line in lines if line.device.conditions == conditions]
    usual_ms = usual_reference_ms(line.measurement for line in own)
    current: dict[str, Measurement] = {}
    for line in own:
        measurement = judged_by_reference(line.measurement, usual_ms)
        earlier = current.get(line.graph)
        if earlier is None or earlier.disturbed or not measurement.disturbed:
            current[line.graph] = measurement
    return current
