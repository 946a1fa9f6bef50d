import gc
import math
import os

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from nasx import api
from nasx.devices.runtimes import ort
from nasx.devices.transports import ssh
from nasx.search.measuring.graphs import TrialGraphs
from nasx.study.settings import StudySettings
from tests.support import scenes
from tests.support.in_process import InProcessExecutor
from tests.support.needs import need
from tests.support.sshd import Sshd
from tests.support.waiting import STUCK_S

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# With torch's modules in memory, the usual frequent collections take a tenth of the tests' time.
gc.set_threshold(100_000, 20, 100)


@pytest.fixture(scope="session", autouse=True)
def _own_caches(tmp_path_factory):
    os.environ["NASX_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))  # kept
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("xdg"))
    # With this set, no test can reach for the real download.
    os.environ["NASX_WEIGHTS"] = str(tmp_path_factory.mktemp("no-weights"))


@pytest.fixture(scope="session", autouse=True)
def _each_graph_exported_once():
    """Many searches time the same few networks, and an export takes over a second."""
    exported, export = {}, TrialGraphs._export

    def remembered(graphs, candidate):
        key = repr((candidate.network(), graphs._classes))
        if key not in exported:
            exported[key] = export(graphs, candidate)
        return exported[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TrialGraphs, "_export", remembered)
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _quick_searches(request, monkeypatch):
    """Brief timings. Worker processes and unasked long trainings are only for marked tests."""
    if not request.node.get_closest_marker("usual_finalists"):
        asked = StudySettings.finalists_wanted.fget
        monkeypatch.setattr(StudySettings, "finalists_wanted", property(lambda s: asked(s) or 0))
    monkeypatch.setattr(ort, "SCHEDULE", {"warmup_s": 0.01, "seconds": 0.05, "rounds": 10})
    if not request.node.get_closest_marker("usual_drift"):
        # Tests run side by side, so many timings would be repeated, and few would be cached.
        monkeypatch.setattr("nasx.devices.disturbance._MOST_DRIFT", math.inf)
        monkeypatch.setattr("nasx.devices.disturbance._MOST_WAITING", math.inf)
    if not request.node.get_closest_marker("real_workers"):
        monkeypatch.setattr("nasx.search.executors.choice.LocalExecutor", InProcessExecutor)


@pytest.fixture(autouse=True)
def _history_drawn_once(monkeypatch):
    """The plot takes as long as a tiny training. `trained` is made earlier, with its own."""
    monkeypatch.setattr("nasx.report.plots.plot_history", lambda *_: None)


@pytest.fixture(scope="session")
def shared(pytestconfig):
    folder = pytestconfig.invocation_params.dir / os.environ.get("NASX_TEST_DATA", "-")
    need((folder / "data").is_dir(), "NASX_TEST_DATA does not name the folder of test data")
    return folder.resolve()


@pytest.fixture
def parents(shared, monkeypatch):
    """The folder of the two COCO-trained detectors, which is also NASX_WEIGHTS."""
    monkeypatch.setenv("NASX_WEIGHTS", str(shared / "parents"))
    return shared / "parents"


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A small YOLO set of red and green rectangles."""
    return scenes.write_yolo(tmp_path_factory.mktemp("shapes"), scenes.splits(train=32, val=12))


@pytest.fixture(scope="session")
def tiny_spec(tmp_path_factory):
    file = tmp_path_factory.mktemp("spec") / "tiny.yaml"
    file.write_text("base: yolov5-n\nwidth: 0.125\nimage_size: 96\n")
    return file


@pytest.fixture(scope="session")
def tiny_space(tmp_path_factory):
    file = tmp_path_factory.mktemp("space") / "tiny.yaml"
    file.write_text("base: yolov5-n\nvary:\n  width: [0.0625, 0.125]\n  image_size: [64, 96]\n")
    return str(file)


@pytest.fixture(scope="session")
def trained(shapes, tiny_spec, tmp_path_factory):
    """Trained once for all of xdist's workers: for the others, resuming finds it finished."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "trained"
    with FileLock(folder.with_suffix(".lock")):
        return api.train(tiny_spec, shapes, epochs=50, out=folder, resume=folder.exists())


@pytest.fixture
def sshd(tmp_path, monkeypatch):
    need(os.path.exists(Sshd.PROGRAM), "openssh-server is not installed")
    monkeypatch.setenv("NASX_CACHE", str(tmp_path / "cache"))
    # ssh takes the first value that it is given for an option.
    patient = (f"ConnectTimeout={STUCK_S}", f"ServerAliveInterval={STUCK_S}")
    monkeypatch.setattr(ssh, "_OPTIONS", (*patient, *ssh._OPTIONS))
    with Sshd(tmp_path / "sshd") as server:
        yield server
