"""nasx replaces only what it wrote, and takes none of that for data."""

import errno
import itertools
import json
import os
import shutil
from pathlib import Path

import onnx
import pytest

from nasx import api
from nasx.common.progress import SILENT
from nasx.data.loading import load_dataset
from nasx.deploy.targets.folder import write_folder
from nasx.training import folder as run
from tests.support import scenes
from tests.support.scenes import put

THEIR_RESULTS = json.dumps([{"image_id": 1, "category_id": 0, "bbox": [1, 2, 3, 4], "score": 0.5}])


@pytest.fixture
def stored_study(pytestconfig):
    shutil.copytree(pytestconfig.rootpath / "tests/study/stored/format2", "studies/s")
    return api.pareto("s")


@pytest.mark.parametrize("theirs", ['[{"id": 1, "annotations": []}]', THEIR_RESULTS, " \n notes"])
def test_saved_detections_replace_only_our_own(trained, theirs):
    file = put(Path("theirs.json"), theirs)
    with pytest.raises(api.NasxError, match="not a results file"):
        api.evaluate(trained.folder, save_detections=file)
    assert file.read_text() == theirs
    for split in ("train", "val"):
        api.evaluate(trained.folder, split=split, save_detections=Path("ours.json"))
    assert json.loads(Path("ours.json").read_text())[0]["image_id"] == "s100"


def test_predict_keeps_the_users_listing_and_pictures(trained, shapes):
    image = shapes / "images/val/s100.png"
    listing = put(Path("predictions/predictions.json"), THEIR_RESULTS)
    with pytest.raises(api.NasxError, match="did not write"):
        api.predict(trained.folder, [image])
    assert listing.read_text() == THEIR_RESULTS and os.listdir("predictions") == [listing.name]

    listing.unlink()
    theirs = put(Path("predictions/s100.boxes.jpg"), "mine")
    first, again = (api.predict(trained.folder, [image])[0] for _ in range(2))
    assert theirs.read_text() == "mine" and first.picture == again.picture != str(theirs)
    shutil.rmtree("predictions/.nasx")
    assert api.predict(trained.folder, [image])[0].picture == first.picture


def test_export_replaces_its_own_file_and_no_other(tiny_spec):
    theirs = put(Path("best.onnx"), "the only copy")
    with pytest.raises(api.NasxError, match="did not write"):
        api.export(tiny_spec, theirs)
    assert theirs.read_text() == "the only copy"
    api.export(tiny_spec, Path("ours.onnx"))
    assert api.export(tiny_spec, Path("ours.onnx"), image_size=32).input_wh == (32, 32)


def test_export_keeps_an_export_that_was_edited_and_its_own_input():
    file = api.export("yolov5-n", Path("m.onnx"), image_size=32, classes=2).path
    with pytest.raises(api.NasxError, match="is being exported"):
        api.export(file, Path("m.onnx").resolve(), image_size=64)
    graph = onnx.load(file)
    graph.doc_string = "tuned by hand"
    onnx.save(graph, file)
    with pytest.raises(api.NasxError, match="edited"):
        api.export("yolov5-n", file, image_size=32)
    assert onnx.load(file).doc_string == "tuned by hand"


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.is_file()}


def test_a_targets_folder_never_holds_a_model_with_anothers_files(tiny_spec, monkeypatch):
    api.export(tiny_spec, Path("old"), target="tensorrt", classes=2)
    api.export(tiny_spec, Path("new"), target="tensorrt", classes=3)
    old, new = contents("old"), contents("new")
    for method in ("write_bytes", "replace"):
        for last in range(len(new)):
            shutil.copytree("old", "out")
            calls, real = itertools.count(), getattr(Path, method)

            def interrupted(path, other, calls=calls, real=real, last=last):
                if next(calls) == last:
                    raise KeyboardInterrupt
                return real(path, other)

            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
                patch.setattr(Path, method, interrupted)
                write_folder(Path("out"), {"model.onnx": b""} | new, SILENT)
            left = contents("out")
            assert left == old if method == "write_bytes" else "model.onnx" not in left
            write_folder(Path("out"), new, SILENT)
            assert contents("out") == new
            shutil.rmtree("out")
    with pytest.raises(api.NasxError, match="whole folder"):
        api.export(tiny_spec, Path("old/model.onnx"))


def test_a_new_export_leaves_nothing_in_use_that_was_made_for_the_old(tiny_spec):
    api.export(tiny_spec, Path("out"), target="deepstream", classes=2)
    put(Path("out/model.engine"), "built on the board")
    api.export(tiny_spec, Path("out"), target="deepstream", classes=2)
    assert Path("out/model.engine").exists()
    api.export(tiny_spec, Path("out"), target="tensorrt", classes=3)
    left = contents("out")
    assert left["model.engine.old"] == b"built on the board"
    assert not left.keys() & {"model.engine", "config_infer.txt"}


@pytest.mark.parametrize("out", [None, Path("mine")])
def test_a_training_that_another_overtakes_leaves_its_model_alone(
    shapes, tiny_spec, monkeypatch, out
):
    prepare, finished = run._job_for, {}

    def overtaken(*arguments):
        monkeypatch.setattr(run, "_job_for", prepare)
        folder = api.train(tiny_spec, shapes, epochs=1, seed=1, out=out).folder
        finished[folder] = contents(folder)
        return prepare(*arguments)

    monkeypatch.setattr(run, "_job_for", overtaken)
    if out:
        with pytest.raises(api.NasxError, match="not empty"):
            api.train(tiny_spec, shapes, epochs=1, out=out)
    else:
        assert api.train(tiny_spec, shapes, epochs=1).folder == Path("models/tiny-2")
    ((folder, files),) = finished.items()
    assert contents(folder) == files


def test_weights_that_were_kept_of_a_training_are_not_taken_for_one_that_never_began(
    shapes, tiny_spec
):
    for name in (".lock", "best.safetensors", "spec.yaml"):
        put(Path("x", name), "kept")
    with pytest.raises(api.NasxError, match="not empty"):
        api.train(tiny_spec, shapes, epochs=1, out=Path("x"))
    assert set(contents("x").values()) == {b"kept"}


@pytest.mark.parametrize("killed", [False, True])
def test_a_training_that_never_began_can_be_run_again(shapes, tiny_spec, monkeypatch, killed):
    def full_at_the_spec(path, data):
        if path.name == "spec.yaml":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        path.write_bytes(data)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("nasx.training.folder.write_bytes", full_at_the_spec)
        if killed:
            patch.setattr("nasx.training.requests._remove_unbegun", lambda *_: None)
        api.train(tiny_spec, shapes, epochs=1, out=Path("x"))
    assert Path("x").exists() == killed
    assert api.train(tiny_spec, shapes, epochs=1, out=Path("x")).epochs == 1


@pytest.mark.parametrize("name", ["index.html", "results.json", "front.md", "ap_flops.pdf"])
def test_a_report_is_not_written_over_the_users_files(stored_study, name):
    theirs = put(Path("reports/s") / name, "{}")
    with pytest.raises(api.NasxError, match=name):
        api.write_report(stored_study)
    assert theirs.read_text() == "{}" and os.listdir("reports/s") == [name]


def date_alike(folder):
    """A report without receipts is known by its files' times, which a slow machine spreads."""
    for file in Path(folder).rglob("*"):
        os.utime(file, (0, 0))


def test_a_report_is_renewed_without_its_receipts_but_not_once_edited(stored_study):
    api.write_report(stored_study)
    shutil.rmtree("reports/s/.nasx")
    date_alike("reports/s")
    api.write_report(stored_study)
    notes = put(Path("reports/s/front.md"), "my notes")
    with pytest.raises(api.NasxError, match="edited"):
        api.write_report(stored_study)
    assert notes.read_text() == "my notes"


@pytest.mark.parametrize("receipts_lost", [False, True])
def test_a_figure_of_the_users_beside_a_report_stays_theirs(stored_study, receipts_lost):
    api.write_report(stored_study)
    theirs = put(Path("reports/s/ap_size.png"), "mine")
    if receipts_lost:
        shutil.rmtree("reports/s/.nasx")
        date_alike("reports/s")
        os.utime(theirs, (0, theirs.stat().st_mtime + 3600))
    with pytest.raises(api.NasxError, match="ap_size"):
        api.write_report(api.pareto("s", x="size"))
    assert theirs.read_text() == "mine"


def test_pictures_that_nasx_names_itself_give_way(shapes):
    table = put(Path("t.csv"), "size,ap,latency_ms\n1,0.1,2\n2,0.3,4")
    theirs = [
        put(Path(f"reports/datasets/{shapes.name}.jpg"), "mine"),
        put(Path("reports/replay/t-nasx.png"), "mine"),
    ]
    written = api.check_data(shapes).picture, api.replay(table, seeds=1).plot
    assert [file.read_text() for file in theirs] == ["mine"] * 2 and all(map(Path.exists, written))


def test_a_study_does_not_move_into_a_folder_of_the_users(shapes, tiny_space):
    theirs = put(Path("studies/mine/trials/0/notes.txt"), "mine")
    with pytest.raises(api.NasxError, match="not a study"):
        api.search(
            api.SearchOptions(study="mine", data=str(shapes), space=tiny_space, trials=1, epochs=1)
        )
    assert theirs.read_text() == "mine"


def test_a_new_trial_keeps_a_file_of_the_users_in_its_folder(shapes, tiny_space):
    options = api.SearchOptions(study="s", data=str(shapes), space=tiny_space, trials=1, epochs=1)
    api.search(options)
    theirs = put(Path("studies/s/trials/1/notes.txt"), "mine")
    assert len(api.search(options.changed({"trials": 2})).trials) == 2
    assert theirs.read_text() == "mine"


def test_nothing_that_nasx_wrote_in_a_flat_folder_is_data(trained, stored_study, monkeypatch):
    members = scenes.splits(train=20)
    scenes.write_yolo(Path.cwd(), members, "", config=False)
    put(Path("classes.txt"), "green\nred")
    monkeypatch.setenv("NASX_CACHE", str(Path("cache").resolve()))
    load_dataset("nasx:demo")
    api.write_report(stored_study, Path("for the team"))
    api.predict(trained.folder, ["s000.png"], out=Path(), heatmaps=True)
    api.check_data(".", picture=Path("overview.jpg"))
    dataset = load_dataset(".")
    assert sorted(dataset.split("all").image_ids) == [one.name for one in members["train"]]
    assert not dataset.problems


def test_a_full_disk_is_named_by_its_path(stored_study, shapes, tiny_spec, monkeypatch):
    load_dataset(shapes)
    api.train(tiny_spec, shapes, epochs=1)

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*reports/s/front\.csv"):
        api.write_report(stored_study)
    with pytest.raises(OSError, match=r"No space.*models/tiny-2/"):
        api.train(tiny_spec, shapes, epochs=1)
