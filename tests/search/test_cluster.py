import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile

from tests.support.needs import need

# Its own network, and its own processes, which all end with it.
UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def test_ray_keeps_the_contract_and_outlives_a_node(shapes, tiny_space, pytestconfig):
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
        command = [*unshare, sys.executable, "-m", "tests.support.cluster", shapes, tiny_space]
        done = subprocess.run(command, env=os.environ | env, capture_output=True, timeout=400)
    assert b"the cluster passed" in done.stdout, done.stderr.decode()[-4000:]
