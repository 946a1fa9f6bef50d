import importlib.util
import os
import select
import shutil
import subprocess
import sys
import tempfile
import time

from tests.support.needs import need
from tests.support.waiting import STUCK_S

# Its own network, and its own processes, which all end with it.
UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
# Ray's own limits take a slow process for a dead one. A killed node still refuses checks at once.
PATIENT_RAY = {
    "RAY_agent_register_timeout_ms": 1000 * STUCK_S,
    "RAY_gcs_rpc_server_connect_timeout_s": STUCK_S,
    "RAY_gcs_rpc_server_reconnect_timeout_s": STUCK_S,
    "RAY_gcs_server_port_wait_time_s": STUCK_S,
    "RAY_gcs_server_request_timeout_seconds": STUCK_S,
    "RAY_health_check_timeout_ms": 1000 * STUCK_S,
    "RAY_py_gcs_connect_timeout_s": STUCK_S,
    "RAY_worker_register_timeout_seconds": STUCK_S,
    "RAY_memory_monitor_refresh_ms": 0,  # Other programs' memory must not end a task.
}


def test_ray_keeps_the_contract_and_outlives_a_node(shapes, tiny_space, trained, pytestconfig):
    need(importlib.util.find_spec("ray"), "ray is not installed")
    unshare = UNSHARE + ["--map-root-user"] * bool(os.getuid())
    usable = shutil.which("unshare") and not subprocess.run([*unshare, "true"]).returncode
    need(usable, "no network namespace can be made here")
    with tempfile.TemporaryDirectory() as short:  # a socket's path has a limit
        env = {
            "PYTHONPATH": str(pytestconfig.rootpath),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_TMPDIR": short,
            "CUDA_VISIBLE_DEVICES": "",
        } | {name: str(value) for name, value in PATIENT_RAY.items()}
        inputs = shapes, tiny_space, trained.folder
        command = [*unshare, sys.executable, "-m", "tests.support.cluster", *inputs]
        output = output_while_it_progresses(command, os.environ | env)
    assert b"the cluster passed" in output, output.decode()[-4000:]


def output_while_it_progresses(command, env):
    """The program may take any time, but is killed once it has printed nothing new for long."""
    lines, progressed = [b""], time.monotonic()
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as program:
        while time.monotonic() - progressed < STUCK_S:
            if select.select([program.stdout], [], [], 1)[0]:
                chunk = program.stdout.read1()
                if not chunk:
                    break
                if chunk.splitlines()[-1:] != lines[-1].splitlines()[-1:]:
                    progressed = time.monotonic()
                lines.append(chunk)
        program.kill()
    return b"".join(lines)
