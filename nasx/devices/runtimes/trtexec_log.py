"""Reading what trtexec prints and writes."""

import json
import re
from dataclasses import dataclass

from nasx.devices.records import Layer

# JetPack 4 spells it "insuficient", and has a second wording.
_SKIPPED_TACTIC = re.compile(r"\[W\].*Skipping tactic.*(?:insuf+icient memory|oom error)")


@dataclass(frozen=True)
class TrtexecLog:
    """The facts in one run's output. Each is None where it was not printed."""

    status: str | None
    build_s: float | None
    queries: int | None
    throughput_qps: float | None
    # Each maps min, max, mean, median, p99 and the like to milliseconds.
    gpu_compute_ms: dict[str, float] | None
    latency_ms: dict[str, float] | None  # with the copies to and from the GPU
    unstable_cv_percent: float | None
    tactics_skipped: int
    enqueue_bound: bool  # Launching the kernels took nearly as long as running them.
    capture_failed: bool  # A CUDA graph was asked for, and the run went without.
    cause: str | None  # "out of memory" or "unsupported operator"
    operator: str | None
    errors: list[str]
    complaint: str | None  # the line that says best what went wrong


def tensorrt_version(text: str) -> str | None:
    """The banner has v8201 for 8.2.1, and from 10 on two digits a part: v100300."""
    match = re.search(r"\[TensorRT v(?:(\d\d)(\d\d)(\d\d)|(\d)(\d)(\d\d))\]", text)
    return ".".join(str(int(part)) for part in match.groups() if part) if match else None


def read_log(text: str) -> TrtexecLog:
    """Read the output of one run, which may have failed or been cut short."""

    def first(pattern: str) -> str | None:
        match = re.search(pattern, text, re.MULTILINE)
        return match[1] if match else None

    def figure(pattern: str) -> float | None:
        found = first(pattern)
        return float(found) if found else None

    errors = re.findall(r"\[E\] (?:\[TRT\] )?(.*)", text)
    operator = _missing_operator(text)
    cause = None
    # Running out of memory also ends in "Could not find any implementation", so it comes first.
    if re.search(r"(?i)out ?of ?memory", "\n".join(errors)) or "std::bad_alloc" in text:
        cause = "out of memory"
    elif errors and (operator or "Plugin not found" in text):
        cause = "unsupported operator"
    queries = first(r"Timing trace has (\d+) queries")
    return TrtexecLog(
        status=first(r"^&&&& (PASSED|FAILED)"),
        build_s=figure(r"Engine built in ([\d.]+) sec"),
        queries=int(queries) if queries else None,
        throughput_qps=figure(r"Throughput: ([\d.]+) qps"),
        gpu_compute_ms=_summary(first(r"\[I\] GPU Compute Time: (min = .*)")),
        latency_ms=_summary(first(r"\[I\] Latency: (min = .*)")),
        unstable_cv_percent=figure(r"coefficient of variance = ([\d.]+)%"),
        tactics_skipped=len(_SKIPPED_TACTIC.findall(text)),
        enqueue_bound="may be bound by Enqueue Time" in text,
        capture_failed="not permitted under CUDA graph capture mode" in text,
        cause=cause,
        operator=operator,
        errors=errors,
        complaint=_complaint(text, errors),
    )


def _missing_operator(text: str) -> str | None:
    """The parser looks for a plugin for each operator that it lacks, and may well find one."""
    found = re.findall(r"Successfully created plugin: (\w+)", text)
    wanted = re.findall(r"could not find plugin: (\w+)", text)
    wanted += re.findall(r"No importer registered for op: (\w+)", text)
    return next((name for name in wanted if name not in found), None)


def _complaint(text: str, errors: list[str]) -> str | None:
    """The parser names its node first, and gives the cause several lines later, often unmarked."""
    node = re.search(r"While parsing node number \d+ \[(\w+)", text)
    cause = re.search(r"(?m)^(?:.*\[TRT\] )?\[\d+\] (.+)", text[node.end() :]) if node else None
    if not (node and cause):
        return errors[0] if errors else None
    message = re.search(r'&& "(.+)"', cause[1])
    return f"at a {node[1]} node, {message[1] if message else cause[1]}"


def _summary(line: str | None) -> dict[str, float] | None:
    if line is None:
        return None
    # A figure counts only with its unit, so that a line cut short gives no wrong number.
    pairs = re.findall(r"(?:percentile\((\d+)%\)|(\w+)) = ([\d.]+(?:e[-+]?\d+)?) ms", line)
    return {name or f"p{percent}": float(value) for percent, name, value in pairs}


def compute_times_ms(exported: str, warmup_ms: float) -> list[float]:
    """From --exportTimes, which up to TensorRT 8.4 includes the warm-up runs."""
    runs = json.loads(exported or "[]")
    return [run["computeMs"] for run in runs if run["startComputeMs"] >= warmup_ms]


def layers(exported: str) -> tuple[Layer, ...]:
    """From --exportProfile, whose first entry is a count."""
    entries = json.loads(exported or "[]")
    return tuple(Layer(name=e["name"], ms=e["averageMs"]) for e in entries if "name" in e)
