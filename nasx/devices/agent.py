"""The one file that runs on the board. Python 3.6, standard library only, no root.

It runs commands under a board-wide lock, watches the board meanwhile, and hands back raw text.
Reading that text is the host's job. A job runs in a session of its own, so it outlives the
connection that started it, and asking for it again picks it up.
"""

import errno
import fcntl
import glob
import json
import os
import platform
import pty
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from typing import IO, Any, Dict, List, Optional, Tuple

Json = Dict[str, Any]

MARK = "nasx-reply "  # login scripts may print to the same stream
BOARD_LOCK = "/tmp/nasx-board.lock"
HOME = os.path.join(
    os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "nasx-agent"
)
SPARE_BYTES = 100 * 1000 * 1000
STALE_SECONDS = 3 * 24 * 3600
SAMPLE_SECONDS = 0.1


def read(path: str) -> str:
    """A file's text, or nothing if it cannot be read."""
    try:
        with open(path, "rb") as file:
            # A sensor that answers "try again" makes read() return None.
            return (file.read() or b"").decode("utf-8", "replace")
    except OSError:  # absent on this board, or a sensor that is off
        return ""


def read_all(*patterns: str) -> Dict[str, str]:
    """The text of every file that matches one of the patterns, by path."""
    return {path: read(path).strip() for p in patterns for path in sorted(glob.glob(p))}


def write(path: str, data: bytes) -> None:
    """Write a file whole or not at all."""
    with open(path + ".part", "wb") as file:
        file.write(data)
    os.rename(path + ".part", path)


def which(name: str) -> Optional[str]:
    """A command run over ssh has a short PATH."""
    folders = [os.environ.get("PATH", ""), "/usr/sbin", "/usr/bin", "/usr/src/tensorrt/bin"]
    return shutil.which(os.path.expanduser(name), path=os.pathsep.join(folders))


def output(name: str, *arguments: str) -> str:
    """What a program prints, or nothing if it cannot be run."""
    program = which(name)
    try:
        done = subprocess.run(
            [program or name, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd="/",
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode("utf-8", "replace")


def state() -> Json:
    """What can change between two measurements."""
    return {
        "nvpmodel": output("nvpmodel", "-q"),
        "gpu_clocks": read_all("/sys/class/devfreq/*/m[ia][nx]_freq"),
        "cpu_clocks": read_all("/sys/devices/system/cpu/cpufreq/policy*/scaling_m[ia][nx]_freq"),
    }


def identify(request: Json) -> Json:
    """Raw facts about this board and its software."""
    trtexec = which(request["trtexec"] or "trtexec")
    folder = HOME
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    release = read("/etc/nv_tegra_release")
    probe = "import {0}; print('version', {0}.__version__)"
    return {
        "hostname": platform.node(),
        "machine": platform.machine(),
        "machine_id": read("/etc/machine-id") + read("/proc/device-tree/serial-number"),
        "boot_id": read("/proc/sys/kernel/random/boot_id"),
        "model": read("/proc/device-tree/model"),
        "compatible": read("/proc/device-tree/compatible"),
        "cpuinfo": read("/proc/cpuinfo")[:2000],
        "l4t": release or output("dpkg-query", "-W", "nvidia-l4t-core"),
        "python": platform.python_version(),
        "cores": os.cpu_count() or 1,
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "free_bytes": shutil.disk_usage(folder).free,
        "trtexec": trtexec and os.path.abspath(trtexec),
        "trtexec_help": output(trtexec, "--help")[:2000] if trtexec else "",
        **{name: output(sys.executable, "-c", probe.format(name)) for name in request["packages"]},
        "state": state(),
    }


def sample() -> Json:
    """One reading of memory, temperatures and throttling."""
    counters = read("/proc/meminfo") + read("/proc/vmstat")
    wanted = r"(?m)^(MemTotal|MemAvailable|SwapTotal|SwapFree|pswpin|pswpout):?\s+(\d+)"
    return {
        "time": time.monotonic(),
        "memory": {name: int(value) for name, value in re.findall(wanted, counters)},
        "files": read_all(
            "/sys/class/thermal/thermal_zone*/t[ye][pm][ep]",
            "/sys/class/thermal/cooling_device*/type",
            "/sys/class/thermal/cooling_device*/cur_state",
            "/sys/class/hwmon/hwmon*/oc*_event_cnt",
            "/sys/devices/platform/soc/soc:firmware/get_throttled",
        ),
    }


def collect_lines(stream: IO[bytes], lines: List[Tuple[float, str]]) -> None:
    """Append each line of the stream to `lines`, with its time."""
    try:
        for line in stream:
            lines.append((time.monotonic(), line.decode("utf-8", "replace").rstrip()))
    except OSError:  # how a terminal ends
        pass


def start_reader(stream: IO[bytes], lines: List[Tuple[float, str]]) -> threading.Thread:
    """Run `collect_lines` on a thread."""
    reader = threading.Thread(target=collect_lines, args=(stream, lines), daemon=True)
    reader.start()
    return reader


def run_step(step: Json) -> Json:
    """Run one command. Output and samples are dated, so the host can cut out the timed part."""
    argv = [sys.executable if word == "{python}" else word for word in step["argv"]]
    result: Json = {"lines": [], "tegrastats": [], "samples": []}
    monitor, tegrastats = None, which("tegrastats") if step["watch"] else None
    if tegrastats:
        # On a pipe it would hold its lines back in a buffer.
        ours, theirs = pty.openpty()
        monitor = subprocess.Popen([tegrastats, "--interval", "100"], stdout=theirs, stderr=theirs)
        os.close(theirs)
        start_reader(os.fdopen(ours, "rb"), result["tegrastats"])
    try:
        process = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert process.stdout
        reader = start_reader(process.stdout, result["lines"])
        deadline = time.monotonic() + step["timeout_s"]
        while reader.is_alive() and time.monotonic() < deadline:
            if step["watch"]:
                result["samples"].append(sample())
            reader.join(SAMPLE_SECONDS)
        result["timed_out"] = reader.is_alive()
        if result["timed_out"]:
            process.kill()
        result["code"] = process.wait()
    finally:
        if monitor:
            monitor.kill()
            monitor.wait()
    result["files"] = {name: read(name) for name in step["collect"]}
    return result


def lock_board() -> None:
    """Held until this process ends. Any user can lock the file, whoever made it."""
    try:
        lock = os.open(BOARD_LOCK, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        os.fchmod(lock, 0o444)
    except FileExistsError:
        lock = os.open(BOARD_LOCK, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    fcntl.flock(lock, fcntl.LOCK_EX)


def work(task: str) -> None:
    """The detached process, in the job's folder."""
    write("phase", b"waiting for another job on the board")
    lock_board()
    results = {}
    for step in json.loads(read(task + ".steps")):
        write("phase", step["phase"].encode())
        kept = step["name"] + ".kept"
        result = json.loads(read(kept)) if os.path.exists(kept) else run_step(step)
        results[step["name"]] = result
        if result["code"]:
            break
        if step["once"]:
            write(kept, json.dumps(result).encode())
    write(task + ".result", json.dumps({"steps": results, "state": state()}).encode())


def claim(folder: str) -> Optional[int]:
    """The job's lock, unless a worker holds it. A worker inherits it and takes it along."""
    lock = os.open(os.path.join(folder, "lock"), os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return lock
    except BlockingIOError:
        os.close(lock)
        return None


def start(request: Json, folder: str, lock: int) -> Optional[Json]:
    """Start the task's worker, or say why not."""
    path = os.path.join(folder, request["task"])
    # One restart covers a reboot. A second death would only repeat.
    if len(read(path + ".starts")) >= 2:
        return {"status": "died", "log": read(path + ".log")}
    sizes = request["sizes"]
    if not all(os.path.exists(os.path.join(folder, name)) for name, _ in sizes):
        free, needed = shutil.disk_usage(folder).free, 4 * sum(s for _, s in sizes) + SPARE_BYTES
        if free < needed:
            return {"status": "disk", "folder": HOME, "free": free, "needed": needed}
        if not request["sending"]:
            return {"status": "send"}
        for name, size in sizes:
            data = sys.stdin.buffer.read(size)
            if len(data) < size:
                return {"status": "send"}
            write(os.path.join(folder, name), data)
    write(os.path.join(folder, "agent.py"), request["agent"].encode())
    write(path + ".steps", json.dumps(request["steps"]).encode())
    write(path + ".starts", read(path + ".starts").encode() + b"x")
    with open(path + ".log", "wb") as log:
        worker = subprocess.Popen(
            [sys.executable, "agent.py", "work", request["task"]],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,
        )
    write(os.path.join(folder, "pid"), str(worker.pid).encode())
    return None


def run(request: Json) -> Json:
    """The task's result, or its status after a short wait. Asking twice starts it once."""
    folder = os.path.join(HOME, "jobs", request["job"])
    os.makedirs(HOME, mode=0o700, exist_ok=True)
    os.makedirs(folder, exist_ok=True)
    result = os.path.join(folder, request["task"] + ".result")
    deadline = time.monotonic() + request["wait_s"]
    while time.monotonic() < deadline:
        lock = claim(folder)
        if lock is not None:
            try:
                if os.path.exists(result):
                    return dict(json.loads(read(result)), status="done")
                refusal = start(request, folder, lock)
            finally:
                os.close(lock)
            if refusal:
                return refusal
        time.sleep(0.03)
    return {"status": "running", "phase": read(os.path.join(folder, "phase"))}


def remove(request: Json) -> Json:
    """Delete a job, and any that nobody came back for."""
    for folder in glob.glob(os.path.join(glob.escape(HOME), "jobs", "*")):
        named = os.path.basename(folder) == request["job"]
        try:
            if named or time.time() - os.path.getmtime(folder) > STALE_SECONDS:
                idle = claim(folder) is not None
                if not idle and named and request["cancel"]:
                    os.killpg(int(read(os.path.join(folder, "pid"))), signal.SIGKILL)
                if idle or (named and request["cancel"]):
                    shutil.rmtree(folder, ignore_errors=True)
        except (FileNotFoundError, ProcessLookupError, ValueError):  # another client was first
            pass
    return {}


def serve(request: Json) -> None:
    """Answer one request from the host, on standard output."""
    if platform.machine() == "aarch64" and sys.version_info < (3, 7):
        # Without this, numpy 1.19.5 crashes on JetPack 4.
        os.environ.setdefault("OPENBLAS_CORETYPE", "ARMV8")
    try:
        reply = {"identify": identify, "run": run, "remove": remove}[request["call"]](request)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        reply = {"status": "disk" if full else "died", "folder": HOME, "log": str(error)}
    print("\n" + MARK + json.dumps(reply))


def time_onnxruntime(settings: Json) -> None:
    """Time the models in alternation, so that drift in the machine meets them all alike."""
    import numpy
    import onnxruntime

    def load(path: str, profile: bool = False) -> Tuple[Any, Json]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = settings["threads"]
        options.log_severity_level = 3
        options.enable_profiling = profile
        # Each model has threads of its own, which must not spin on while another is timed.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        feed = {}
        for entry in session.get_inputs():
            kind = {"float": "float32"}.get(entry.type[7:-1], entry.type[7:-1])
            feed[entry.name] = numpy.random.RandomState(0).random_sample(entry.shape).astype(kind)
        return session, feed

    def block(session: Any, feed: Json, seconds: float) -> List[Tuple[float, float]]:
        """Each run's milliseconds: on the wall clock, and of this thread's processor time."""
        runs: List[Tuple[float, float]] = []
        end = time.perf_counter() + seconds
        while len(runs) < 3 or time.perf_counter() < end:
            worked = time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID)
            started = time.perf_counter()
            session.run(None, feed)
            took = time.perf_counter() - started
            worked = time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID) - worked
            runs.append((took * 1000, worked * 1000))
        return runs

    models = [load(path) for path in settings["models"]]
    reference = load(settings["reference"])
    for session, feed in models:
        block(session, feed, settings["warmup_s"])
    runs: List[List[Tuple[float, float]]] = [[] for _ in models]
    reference_runs = []
    print("Starting inference", flush=True)
    for _ in range(settings["rounds"]):
        # The first run of each block only refills the CPU's caches, which the others have emptied.
        reference_runs += block(*reference, 0)[1:]
        for (session, feed), own in zip(models, runs):  # noqa: B905
            session.run(None, feed)
            own += block(session, feed, settings["seconds"] / settings["rounds"])
    print("Finished inference", flush=True)
    events = []
    if settings["layers"]:
        session, feed = load(settings["models"][0], profile=True)
        for _ in range(15):
            session.run(None, feed)
        trace = json.loads(read(session.end_profiling()))
        events = [[e["name"], e["dur"]] for e in trace if e["name"].endswith("_kernel_time")]
    found = {"runs": runs, "reference_runs": reference_runs, "events": events}
    write("times.json", json.dumps(found).encode())


if __name__ == "__main__":
    if sys.argv[1] == "work":
        work(sys.argv[2])
    else:
        time_onnxruntime(json.loads(sys.argv[2]))
