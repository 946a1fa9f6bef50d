"""Power, temperature and memory during the timed runs."""

import re
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from nasx.devices.records import Measurement
from nasx.devices.runtimes.base import Outcome, Timing

_INPUT_RAILS = ("POM_5V_IN", "VDD_IN", "VIN")
_INNER_RAIL = "VDDQ_VDD2_1V8AO"  # On an AGX Orin, it is a part of VIN_SYS_5V0.
_SWAPPED_PAGES = 256  # an idle system moves a few as well
_THROTTLES = re.compile(r"cpufreq|devfreq|balanced|throttle", re.IGNORECASE)  # not fans


@dataclass(frozen=True)
class Reading:
    """The board's sensors at one moment."""

    ram_mb: int | None
    swap_mb: int | None
    temperatures_c: dict[str, float]
    rails_mw: dict[str, int]

    @property
    def power_mw(self) -> int | None:
        """The input rail, which includes the others; their sum on boards without one."""
        whole = [self.rails_mw[rail] for rail in _INPUT_RAILS if rail in self.rails_mw]
        parts = [power for rail, power in self.rails_mw.items() if rail != _INNER_RAIL]
        return whole[0] if whole else sum(parts) or None


def read_tegrastats(line: str) -> Reading | None:
    """One line of tegrastats' output. None if it is no reading."""
    ram, swap = (re.search(rf"\b{name} (\d+)/\d+MB", line) for name in ("RAM", "SWAP"))
    if not ram:
        return None
    sensors = {name: float(value) for name, value in re.findall(r"(\w+)@(-?[\d.]+)C", line)}
    rails = re.findall(r"(\w+) (\d+)(?:mW)?(?:/\d+(?:mW)?){1,2}(?= |$)", line.strip())
    rails_mw = {name: int(now) for name, now in rails}
    return Reading(int(ram[1]), int(swap[1]) if swap else None, _real(sensors), rails_mw)


def _real(sensors: dict[str, float]) -> dict[str, float]:
    """The PMIC reports a constant, and a sensor that is off reports -256."""
    return {name: c for name, c in sensors.items() if not name.startswith("PMIC") and c > -100}


def _typed(files: dict[str, str], ending: str) -> list[tuple[str, int]]:
    """The numbers in files of this name, each with the `type` of its folder."""
    return [
        (files.get(path.removesuffix(ending) + "type", ""), int(value))
        for path, value in files.items()
        if path.endswith(ending) and value.lstrip("-").isdigit()
    ]


def _read_sample(sample: dict[str, Any]) -> Reading:
    kb = sample["memory"]
    ram = (kb["MemTotal"] - kb["MemAvailable"]) // 1024 if "MemAvailable" in kb else None
    swap = (kb["SwapTotal"] - kb["SwapFree"]) // 1024 if "SwapFree" in kb else None
    sensors = {name: value / 1000 for name, value in _typed(sample["files"], "temp")}
    return Reading(ram, swap, _real(sensors), {})


def _flags(samples: list[dict[str, Any]]) -> tuple[str, ...]:
    if not samples:
        return ()
    ends = samples[0], samples[-1]
    before, after = (s["memory"].get("pswpin", 0) + s["memory"].get("pswpout", 0) for s in ends)
    overcurrents = [[v for p, v in s["files"].items() if p.endswith("event_cnt")] for s in ends]
    throttled: bool = overcurrents[0] != overcurrents[1]
    for files in (sample["files"] for sample in samples):
        throttled |= any(
            on > 0 and _THROTTLES.search(kind) for kind, on in _typed(files, "cur_state")
        )
        # A Raspberry Pi's low four bits are about now; the others are about the past.
        throttled |= any(int(v or "0", 16) & 0xF for p, v in files.items() if "get_throttled" in p)
    flags = {"throttled": throttled, "swapping": after - before > _SWAPPED_PAGES}
    return tuple(flag for flag, applies in flags.items() if applies)


def with_telemetry(timing: Timing, outcome: Outcome) -> Measurement:
    """The timing's measurement, with what the sensors showed during its timed runs."""
    start, end = timing.window
    samples = [sample for sample in outcome["samples"] if start <= sample["time"] <= end]
    lines = [line for at, line in outcome["tegrastats"] if start <= at <= end]
    readings = list(filter(None, map(read_tegrastats, lines))) or list(map(_read_sample, samples))
    powers_mw = [reading.power_mw for reading in readings if reading.power_mw]
    power_w = fmean(powers_mw) / 1000 if powers_mw else None
    figures = {
        "power_w": power_w,
        "energy_mj": power_w and power_w * timing.period_ms,
        "temperature_c": max(
            (c for r in readings for c in r.temperatures_c.values()), default=None
        ),
        "peak_ram_mb": max((r.ram_mb for r in readings if r.ram_mb is not None), default=None),
        "peak_swap_mb": max((r.swap_mb for r in readings if r.swap_mb is not None), default=None),
        "flags": timing.measurement.flags + _flags(samples),
    }
    return timing.measurement.model_copy(update=figures)
