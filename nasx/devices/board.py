"""Reading what the agent found out about a board."""

import re
from collections import defaultdict
from typing import Any

from nasx.common.files import digest
from nasx.devices.records import Board
from nasx.devices.runtimes.trtexec_log import tensorrt_version

# By L4T release; the longest match counts.
_JETPACK = {
    "32.6": "4.6",
    "32.7": "4.6.x",
    "32": "4",
    "35.1": "5.0",
    "35": "5.1.x",
    "36.2": "6.0",
    "36.3": "6.0",
    "36": "6.1-6.2",
    "38": "7.0-7.1",
    "39.2": "7.2",
}
_GPU = re.compile(r"gpu|\.g[a-z]1\d[a-z]$")  # 57000000.gpu, 17000000.gv11b, gpu-gpc-0


def read_board(facts: dict[str, Any]) -> Board:
    """A board, from the facts that the agent's `identify` gave."""
    l4t = l4t_version(facts["l4t"])
    major, minor, *_ = (l4t or ".").split(".")
    cpu = re.search(r"(?m)^model name\s*: (.+)", facts["cpuinfo"])
    onnxruntime = re.search(r"(?m)^version (\S+)", facts["onnxruntime"])
    return Board(
        # Boards flashed from one image share a machine id, but rarely a name and a serial too.
        id=digest(facts["machine_id"], facts["hostname"]),
        hostname=facts["hostname"],
        model=facts["model"].strip("\0 \n") or (cpu[1].strip() if cpu else facts["machine"]),
        l4t=l4t,
        jetpack=_JETPACK.get(f"{major}.{minor}") or _JETPACK.get(major),
        tensorrt=tensorrt_version(facts["trtexec_help"]),
        onnxruntime=onnxruntime[1] if onnxruntime else None,
        python=facts["python"],
        cores=facts["cores"],
        memory_mb=facts["memory_bytes"] // 2**20,
        free_disk_mb=facts["free_bytes"] // 2**20,
        **read_state(facts["state"]),
    )


def read_state(state: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Board` that can change between two measurements."""
    mode = re.search(r"NV Power Mode: *(\S+)", state["nvpmodel"])
    gpu = {path: hz for path, hz in state["gpu_clocks"].items() if _GPU.search(path.split("/")[-2])}
    limits = defaultdict(set)
    for path, value in (gpu | state["cpu_clocks"]).items():
        if value:
            limits[path.rpartition("/")[0]].add(value)
    # Locked means that each clock's lowest and highest allowed speeds are the same.
    locked = all(len(values) == 1 for values in limits.values()) if limits else None
    return {"power_mode": mode[1] if mode else None, "clocks_locked": locked}


def l4t_version(text: str) -> str | None:
    """The release of Jetson Linux, from its release file or its package's version."""
    if release := re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", text):
        return f"{release[1]}.{release[2]}"
    package = re.match(r"nvidia-l4t-core\s+(\d+\.\d+\.\d+)", text)
    return package[1] if package else None


def has_int8(facts: dict[str, Any]) -> bool:
    """The Nano and TX1 (tegra210) and the TX2 (tegra186) have no INT8 units."""
    about = facts["compatible"] + facts["model"] + facts["l4t"]
    return not re.search(r"tegra(210|186)|Jetson (Nano|TX)|t210ref", about)
