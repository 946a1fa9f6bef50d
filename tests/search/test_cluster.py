import importlib.util
import os
import select
import shutil
import subprocess
import sys
import tempfile
import time

from tests.support.contract import SILENCE_S
from tests.support.needs import need

# Its own network, and its own processes, which all end with it.
UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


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
        }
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
        while time.monotonic() - progressed < SILENCE_S:
            if select.select([program.stdout], [], [], 1)[0]:
                chunk = program.stdout.read1()
                if not chunk:
                    break
                if chunk.splitlines()[-1:] != lines[-1].splitlines()[-1:]:
                    progressed = time.monotonic()
                lines.append(chunk)
        program.kill()
    return b"".join(lines)
