"""Stand-ins for a Jetson's tools, which replay recorded output.

With `plan(simulated={...})`, trtexec's latencies are those of `simulated_ms` with these arguments.
"""

import json
import os
import sys
from pathlib import Path

from tests.support.waiting import wait_until

LOGS = {
    "8001": "trtexec_nano_8.0.1_ok.log",
    "8201": "trtexec_nano_8.2.1_ok.log",
    "100300": "trtexec_orin_nano_10.3.0_ok.log",
}

_TRTEXEC = """
import hashlib, json, os, re, shutil, sys, time
here = os.path.dirname(os.path.abspath(__file__))
plan = json.load(open(here + "/plan.json"))
version = int(plan["version"])
flags = dict((word + "=").split("=")[:2] for word in sys.argv[1:])
banner = "TensorRT.trtexec [TensorRT v%d] # trtexec" % version
sys.path.insert(0, plan["root"])
if "--help" in flags:
    sys.exit(print("&&&& RUNNING", banner))
known = set('''--onnx --saveEngine --loadEngine --timingCacheFile --warmUp --duration --iterations
    --exportTimes --exportProfile --useCudaGraph --loadInputs --exportOutput'''.split())
known |= {"--workspace"} if version < 100000 else set()
known |= {"--memPoolSize"} if version >= 8400 else set()
if 8400 <= version < 110000:
    known |= {"--precisionConstraints", "--layerPrecisions", "--layerOutputTypes"}
if version < 110000:
    known |= {"--fp16", "--int8", "--separateProfileRun"}
else:
    known |= {"--noCudaGraph", "--noSpinWait", "--includeDataTransfers"}
if set(flags) - known or flags.get("--memPoolSize", "0")[-1] not in "0123456789":
    print("[E] Unknown option:", *(set(flags) - known))
    print("&&&& FAILED", banner)
    sys.exit(1)

def note(event):
    with open(here + "/calls", "a") as file:
        print(json.dumps([event, sys.argv[1:]]), file=file)

def await_readings(number):
    open(here + "/readings", "w").close()
    while os.path.getsize(here + "/readings") < number:
        time.sleep(0.02)

stage = "build" if "--onnx" in flags else "time"
if "--loadInputs" in flags:
    import numpy, onnxruntime
    session = onnxruntime.InferenceSession(here + "/built.onnx")
    entry, (name, file) = session.get_inputs()[0], flags["--loadInputs"].split(":")
    images = numpy.random.RandomState(0).random_sample(entry.shape).astype("f")
    if name == entry.name and not plan.get("ignores_inputs"):
        images = numpy.fromfile(file, "<f4").reshape(entry.shape)
    output = session.run(None, {entry.name: images})[0]
    output[:, :2] += plan.get("shift", 0)
    values = ", ".join("%g" % value for value in output.ravel())
    text = '[\\n  { "name" : "output0"\\n  , "dimensions" : "%s"\\n  , "values" : [ %s ]\\n  }\\n]'
    open(flags["--exportOutput"], "w").write(text % ("x".join(map(str, output.shape)), values))
    sys.exit(print("&&&& PASSED", banner))
note(stage)
assert os.path.getsize(flags.get("--onnx") or flags["--loadEngine"])
if stage == "build":
    shutil.copy(flags["--onnx"], here + "/built.onnx")
    # Importing onnx takes longer than all the rest, so each file is judged only once.
    digest = hashlib.sha256(open(flags["--onnx"], "rb").read()).hexdigest()
    accepted = "%s/%s-%d" % (plan["accepted"], digest, version)
    if not os.path.exists(accepted):
        import onnx
        from nasx.deploy.onnx.tensorrt_rules import tensorrt_problems
        major = version // (10000 if version >= 100000 else 1000)
        minor = version // 100 % (100 if version >= 100000 else 10)
        for problem in tensorrt_problems(onnx.load(flags["--onnx"]), (major, minor)):
            print("[E] [TRT]", problem)
            print("&&&& FAILED", banner)
            sys.exit(1)
        open(accepted, "w").close()
while stage == "build" and os.path.exists(here + "/hold"):
    time.sleep(0.05)
if plan.get("kill") == stage:
    os.kill(os.getpid(), 9)
log = open(plan.get(stage + "_log") or plan["log"], errors="replace").read()
engine = "engine"
if "simulated" in plan and stage == "build":
    import onnx
    from nasx.devices.graph_work import work_of
    from tests.support.jetson_latency import simulated_ms
    engine = str(simulated_ms(work_of(onnx.load(flags["--onnx"])), **plan["simulated"]))
elif "simulated" in plan:
    recorded_ms = float(re.search(r"GPU Compute Time: min.*?median = ([\\d.]+)", log)[1])
    factor = float(open(flags["--loadEngine"]).read()) / recorded_ms
    log = re.sub(r"= ([\\d.]+) ms", lambda found: "= %g ms" % (float(found[1]) * factor), log)
# The power rises and falls some readings away from the timed runs, however slowly those come.
draws_power = stage == "time" and plan.get("run_s")
for line in log.splitlines():
    if "Starting inference" in line and draws_power:
        await_readings(2)
        open(here + "/timing", "w").close()
        await_readings(5)
    print(line, flush=True)
    if "Starting inference" in line and draws_power:
        time.sleep(plan["run_s"])
        await_readings(5)
    if "Warmup completed" in line and draws_power:
        await_readings(5)
        os.remove(here + "/timing")
        await_readings(2)
if stage == "build":
    open(flags["--saveEngine"], "w").write(engine)
    open(flags["--timingCacheFile"], "w").write("cache")
for flag in "--exportTimes", "--exportProfile":
    if flag in flags:
        open(flags[flag], "w").write(open(plan[flag]).read())
note("end")
sys.exit("&&&& PASSED" not in log)
"""

_TEGRASTATS = """
import os, time
here = os.path.dirname(os.path.abspath(__file__))
agent = os.getppid()
while os.getppid() == agent:
    power = 7000 if os.path.exists(here + "/timing") else 2000
    print("RAM 1742/7620MB SWAP 0/3810MB gpu@42.5C VDD_IN %dmW/1mW VDD_SOC 1402mW/1mW" % power)
    with open(here + "/readings", "a") as readings:
        readings.write(".")
    time.sleep(0.1)
"""


class Jetson:
    def __init__(self, sshd, captures):
        self._bin, self._captures = sshd.bin, captures
        self.hold = sshd.bin / "hold"  # a build does not end while this file exists
        self.built = sshd.bin / "built.onnx"  # the last file that it was given
        self.install("trtexec", _TRTEXEC)
        self.install("tegrastats", _TEGRASTATS)
        self.set_power_mode("nvpmodel_nano.txt")
        self.plan()

    def install(self, name, source):
        (self._bin / name).write_text(f"#!{sys.executable}\n{source}")
        (self._bin / name).chmod(0o755)

    def set_power_mode(self, capture):
        self.install("nvpmodel", f"print(open({str(self._captures / capture)!r}).read())")

    def plan(self, version="8201", **others):
        files = {
            "log": LOGS.get(version, LOGS["8201"]),
            "--exportTimes": "exporttimes_rtx3090_with_warmup.json",
            "--exportProfile": "exportprofile_rtx3090.json",
        } | {key: name for key, name in others.items() if key.endswith("log")}
        paths = {key: str(self._captures / Path(name)) for key, name in files.items()}
        fixed = {"version": version, "accepted": os.environ["XDG_CACHE_HOME"]}
        fixed["root"] = str(Path(__file__).parents[2])
        (self._bin / "plan.json").write_text(json.dumps(others | paths | fixed))

    def calls(self, *events):
        file = self._bin / "calls"
        rows = map(json.loads, file.read_text().splitlines() if file.exists() else [])
        return [row for row in rows if row[0] in events]

    def forget_calls(self):
        (self._bin / "calls").unlink()

    def wait_for_build(self):
        wait_until(lambda: self.calls("build"), "no build started")
