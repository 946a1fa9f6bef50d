"""nasx replaces only what it wrote, and takes none of that for data."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from nasx import api
from nasx.data.loading import load_dataset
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


@pytest.mark.parametrize("name", ["index.html", "results.json", "front.md", "ap_flops.pdf"])
def test_a_report_is_not_written_over_the_users_files(stored_study, name):
    theirs = put(Path("reports/s") / name, "{}")
    with pytest.raises(api.NasxError, match=name):
        api.write_report(stored_study)
    assert theirs.read_text() == "{}" and os.listdir("reports/s") == [name]


def test_a_report_is_renewed_without_its_receipts_but_not_once_edited(stored_study):
    api.write_report(stored_study)
    shutil.rmtree("reports/s/.nasx")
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
