import json
import logging
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nasx import __version__
from nasx.cli.main import main
from nasx.devices.jetsons import JETSONS
from nasx.devices.records import DeviceOptions
from nasx.devices.runtimes.table import RUNTIMES
from nasx.study.settings import Budget
from tests.support import scenes
from tests.support.steady import steady_latencies
from tests.support.studies import trial, write_study


@pytest.fixture
def nasx(capfd, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["nasx", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capfd.readouterr()

    return run


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("search --space yoga_scalng", "Did you mean 'yoga_scaling'?"),
        ("search --data nowhere", "no folder or file 'nowhere'"),
        ("search --time 20", "with a unit"),
        ("search --board orin", "--board: there are no timings of a board 'orin'"),
        ("search --board agx-orin --remote nowhere.invalid", "either --board"),
        ("search --board agx-orin --objective energy", "predicts no energy"),
        ("profile --board orin-nano --precision int8", "Leave out --precision"),
        ("profile --board orin-nano --layers", "no --layers"),
        ("search --trials 0", "--trials: "),
        ("search --max-latency 0", "--max-latency: "),
        ("data . --format xml", "no --format xml"),
        ("export yoga-n --for deepstrem", "Did you mean 'deepstream'?"),
        ("export yoga-n --batch 99", "--batch: "),
        ("verify yoga-n --data .", "not an ONNX file"),
        ("studies --remove run1", "Add --yes"),
        ("search --study ../x", "cannot be a study's name"),
        ("pareto --study run2", "Did you mean 'run1'?"),
        ("pareto --x latncy", "Did you mean 'latency'?"),
        ("pareto --overhead-ms 5", "--max-latency or --min-fps"),
        ("pareto --min-fps 100 --overhead-ms 10", "leaves nothing"),
        ("profile --runtime tensorr", "--runtime: there is no runtime 'tensorr'. Did you mean"),
        ("search --sampler tpee", "Did you mean 'tpe'?"),
        ("search --ray ray://head:10001", "HOST:PORT"),
        ("replay gone.csv", "Cannot read"),
        ("reproduce --study run1", "lists models"),
        ("train yoga-n --data . --recipe yoga", "unknown recipe"),
        ("inspect yoga_n", "Did you mean 'yoga-n'?"),
        ("inspect yoga-n --image-size 5000", "sides from 32 to 4096"),
        ("inspect yoga-n --classes 0", "--classes"),
        ("export run1:7", "no trial 7"),
        ("train yoga-n", "--data"),
        ("train yoga-n --data . --epochs 0", "--epochs: "),
        ("evaluate yoga-n --data .", "no trained weights"),
        ("predict yoga-n gone.jpg", "no image, video or folder"),
        ("profile --precision fp8", "precision"),
        ("profile --remote=", "not a board's address"),
        ("data studies/run1/trials", "no images"),
    ],
)
def test_a_mistake_gets_one_message(nasx, command, message):
    write_study("run1", [trial(0, 0.1, 1)])
    code, out, err = nasx(*command.split())
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_every_command_keeps_the_json_contract(nasx, shapes, tiny_space, tiny_spec):
    def document(*arguments):
        code, out, err = nasx(*arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    search = ["search", "--space", tiny_space, "--data", shapes, "--trials", 1, "--epochs", 1]
    assert document(*search, "--dry-run")["plan"]["expected_trials"] == 1
    (point,) = document(*search)["front"]
    assert point.keys() >= {
        "trial",
        "state",
        "params",
        "ap",
        "ap50",
        "latency_ms",
        "parameters",
        "macs",
    }
    assert document("pareto", "--study", "run1")["trials"] == [point]
    inspected = document("inspect", "run1:0")
    assert (inspected["parameters"], inspected["macs"]) == (point["parameters"], point["macs"])
    assert document("export", "run1:0", "-o", "m.onnx")["opset"] == 13
    profiled = document("profile", "m.onnx")
    assert profiled["device"] and profiled["results"][0].keys() >= {
        "model",
        "latency_ms",
        "p99_ms",
        "samples",
    }
    assert document("train", tiny_spec, "--data", shapes, "--epochs", 1).keys() >= {
        "ap",
        "ap50",
        "seconds",
    }
    assert document("evaluate", "m.onnx", "--data", shapes).keys() >= {
        "ap",
        "ap75",
        "ap_small",
        "ap_large",
        "best_f1",
    }
    assert len(document("predict", "run1:0", shapes / "images/val")["images"]) == 12
    data = document("data", shapes)
    assert (data["format"], data["classes"], data["problems"]) == ("yolo", scenes.CLASSES, [])
    assert data["splits"] == {
        "train": {"images": 32, "boxes": 64},
        "val": {"images": 12, "boxes": 24},
    }
    assert "yoga_scaling" in [space["name"] for space in document("spaces")["spaces"]]
    table = scenes.put(Path("t.csv"), "size,ap,latency_ms\n1,0.1,2\n2,0.3,4")
    assert sorted(document("replay", table, "--seeds", 1)["runs"][0]["rows"]) == [0, 1]


def test_every_command_prints_for_people(nasx, trained, shapes):
    for arguments, words in [
        (["spaces"], "ghost_ratio"),
        (["inspect", "yoga-n"], "1,972,806"),
        (["data", shapes], "No problems"),
        (["evaluate", trained.folder], f"{trained.ap:.3f}"),
        (["export", trained.folder, "-o", "m.onnx"], "[1, 3, 96, 96]"),
        (["predict", "m.onnx", shapes / "images/val/s100.png"], "green (1)"),
        (["profile", "m.onnx", "--layers", "--batch", 2], "fps a camera"),
        (["evaluate", trained.folder, "m.onnx"], "lead (95%)"),
        (["export", trained.folder, "--precision", "fp16", "--for", "onnxruntime"], "in FP32"),
        (["verify", "m.onnx", "--data", shapes, "--images", 2], "Passed"),
        (["--version"], f"nasx {__version__}"),
        (["--help"], "--install-completion"),
    ]:
        code, out, err = nasx(*arguments)
        assert code == 0 and words in out, err


def test_studies_are_listed_and_only_an_idle_one_is_removed(nasx):
    write_study("done", [trial(0, 0.3, 2)])
    cut = write_study("cut", [trial(0, 0.0, 2)])
    cut.save_budget(Budget(trials=5))
    assert "interrupted  1 of 5 trials" in nasx("studies")[1]
    with cut.locked():
        rows = {row["name"]: row for row in json.loads(nasx("studies", "--json")[1])["studies"]}
        assert nasx("studies", "--remove", "cut", "--yes")[0] == 1
    assert (rows["cut"]["state"], rows["done"]["state"]) == ("running", "finished")
    assert rows["done"]["score"] == 0.3 and rows["done"]["size_bytes"] > 1000
    assert nasx("studies", "--remove", "cut", "--yes")[0] == 0
    assert [folder.name for folder in Path("studies").iterdir()] == ["done"]


def test_a_running_search_shows_its_progress_its_goal_and_its_best(
    nasx, shapes, tiny_space, trained, monkeypatch
):
    steady_latencies(monkeypatch)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    flags = ["--data", shapes, "--trials", 1, "--epochs", 1, "--max-latency", 999]
    _, out, err = nasx("search", "--space", tiny_space, *flags, "--baseline", trained.folder)
    assert err.index(f"has AP {trained.ap:.3f}") < err.index("Study ")
    assert all(words in err for words in ("###] 100%", "Goal: at most 999 ms", "Best so far"))
    assert "yours: trained" in out and "=" not in out


def test_the_front_fits_80_columns_and_its_commands_are_quoted(nasx):
    write_study("a b", [trial(100, 0.3, 123.456, parameters=33_000_000, macs=35 * 10**9)])
    _, out, _ = nasx("pareto")
    assert max(map(len, out.splitlines())) <= 80
    assert "nasx export 'a b:100'" in out
    assert "fastest is trial 100" in " ".join(nasx("pareto", "--max-latency", 5)[1].split())


@pytest.mark.parametrize(("command", "barred"), [("--help", "numpy"), ("pareto", "torch")])
def test_quick_commands_leave_heavy_imports_alone(command, barred):
    write_study("run1", [trial(0, 0.3, 1)])
    code = f"import sys; sys.modules[{barred!r}] = None; from nasx.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", code, command], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_a_bug_leaves_its_traceback_in_a_file_and_verbose_shows_the_log(
    nasx, shapes, tiny_space, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("nasx"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("nasx"), "level", logging.NOTSET)
    monkeypatch.setattr("nasx.search.loop.SearchLoop._start_training", lambda *_: 1 / 0)
    monkeypatch.setattr("nasx.api.spaces", lambda: 1 / 0)
    search = ["search", "--space", tiny_space, "--data", shapes, "--epochs", 1]
    for command, place in (search, "run1/search.log"), (["spaces"], "last-error.log"):
        code, _, err = nasx(*command)
        file = Path(err.rpartition("Its traceback is in ")[2].strip().removesuffix("."))
        assert code == 1 and "Traceback" not in err and "is new" not in err
        assert str(file).endswith(place) and "ZeroDivisionError" in file.read_text()
    assert "Trial 0 is new" in nasx(*search, "--verbose")[2]


def test_the_terminals_table_does_not_wait_for_pandas():
    write_study("run1", [trial(0, 0.3, 1)])
    code = "import sys; sys.modules['pandas'] = None; from nasx.cli.main import main; main()"
    assert (
        b"Recommended"
        in subprocess.run([sys.executable, "-c", code, "pareto"], capture_output=True).stdout
    )


def test_help_groups_the_commands(nasx):
    code, out, _ = nasx("--help")
    everyday, research = out.split("Research:")
    assert code == 0 and "  search " in everyday and "  verify " in everyday
    assert re.findall(r"(?m)^  (\w+)", research) == ["replay", "reproduce"]


@pytest.mark.parametrize("command", ["search", "profile", "verify", "export"])
def test_each_command_that_times_has_every_device_flag_and_names_every_runtime(nasx, command):
    out = nasx(command, "--help")[1]
    names = DeviceOptions.model_fields.keys() - {"board"}
    assert all(f"--{name.replace('_', '-')} " in out for name in names)
    assert all(name in out for name in RUNTIMES)


def test_a_prediction_is_labelled_in_the_terminal_and_in_json(nasx, shapes, tiny_space, tiny_spec):
    assert all(name in nasx("profile", "--help")[1] for name in JETSONS)
    profile = ["profile", tiny_spec, "--board", "xavier-nx"]
    assert "predicted ms" in nasx(*profile)[1]
    found = json.loads(nasx(*profile, "--json")[1])
    assert found["predicted"] and found["results"][0]["predicted"]
    assert (
        found["device"]["prediction_error"] and "trtutils" in found["device"]["prediction_source"]
    )

    study = {"space": tiny_space, "data": str(shapes), "board": "orin-nano", "trials": 1}
    config = scenes.put(Path("study.yaml"), json.dumps(study | {"epochs": 1}))
    _, out, err = nasx("search", "--config", config)
    assert "ms (predicted), trained" in err and "predicted ms" in out and "timed on" not in out
    assert "nasx profile --study run1 --remote" in out
