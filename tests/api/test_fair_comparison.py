"""A model from another trainer and its descendants are not scored on its training images."""

import json
import shutil
from pathlib import Path

import onnx
import pytest

from nasx import api
from nasx.cli.console import Terminal
from nasx.report.tables import results_json
from nasx.spec.coco import COCO_CLASSES
from tests.support import scenes
from tests.support.constant_onnx import constant_detector
from tests.support.listener import Listener
from tests.support.scenes import CLASSES, FIXED_BOXES, put

NO_SPLIT = r"no validation split.*train and val.*--unseen"


def from_another_trainer(path, names):
    """A YOLOv5n with random weights, in a file that bears no mark of nasx's."""
    graph = onnx.load(api.export("yolov5-n", path, classes=len(names), image_size=64).path)
    onnx.helper.set_model_props(graph, {"names": repr(dict(enumerate(names)))})
    onnx.save(graph, path)
    return path


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    return from_another_trainer(tmp_path_factory.mktemp("theirs") / "best.onnx", CLASSES)


@pytest.fixture(scope="module")
def unsplit(tmp_path_factory):
    return scenes.write_yolo(tmp_path_factory.mktemp("unsplit"), scenes.splits(train=20))


@pytest.fixture(scope="module")
def with_copies(tmp_path_factory):
    """Two of the six validation images, and one of the four test images, are also in train."""
    splits = scenes.splits(train=12, val=6, test=4)
    copied = [*splits["val"][:2], splits["test"][0]]
    splits["train"] += [scenes.mirrored(one, f"copy{i}") for i, one in enumerate(copied)]
    return scenes.write_yolo(tmp_path_factory.mktemp("copies"), splits)


@pytest.fixture
def search(tiny_space):
    def run(data, **options):
        usual = {"space": tiny_space, "data": str(data), "epochs": 1, "trials": 1, "study": "s"}
        return api.search(api.SearchOptions(**usual | options))

    return run


def test_it_is_refused_wherever_nasx_draws_the_split(theirs, trained, unsplit, search):
    for use in (
        lambda: api.evaluate(theirs, unsplit),
        lambda: api.evaluate(theirs, unsplit, split="all"),
        lambda: api.compare([trained.folder, theirs], unsplit),
        lambda: api.export(theirs, Path("m.onnx"), data=unsplit),
        lambda: api.train(theirs, unsplit, epochs=1),
        lambda: api.train("yolov5-n", unsplit, epochs=1, init=theirs),
        lambda: search(unsplit, baseline=[str(theirs)]),
        lambda: search(unsplit, parents=[str(theirs)]),
    ):
        with pytest.raises(api.NasxError, match=NO_SPLIT):
            use()
    assert not list(Path().iterdir())


def test_the_user_can_vouch_for_the_images_and_the_model_remembers_which(theirs, unsplit, tmp_path):
    assert api.evaluate(theirs, unsplit, unseen=True).images == 4
    assert api.export(theirs, Path("m.onnx"), data=unsplit, unseen=True).accuracy
    child = api.train(theirs, unsplit, epochs=1, unseen=True).folder
    other = scenes.write_yolo(tmp_path / "other", {"train": scenes.splits(a=0, b=20)["b"]})
    for model in (child, api.export(child).path):
        assert api.evaluate(model, unsplit).images == 4
        with pytest.raises(api.NasxError, match=NO_SPLIT):
            api.evaluate(model, other)
    assert api.train(child, epochs=1).epochs == 1


def test_so_do_the_trials_of_a_study(theirs, unsplit, search):
    search(unsplit, parents=[str(theirs)], only_descendants=True, unseen=True)
    child = f"s:{api.search(api.SearchOptions(study='s', trials=1)).trials[-1].trial}"
    assert api.export(child, target="tensorrt").accuracy
    assert api.compare(["s:0", child]).images == 4


@pytest.mark.parametrize("data", ["unsplit", "with_copies"])
def test_a_study_of_format_3_that_flattered_it_is_not_continued(theirs, search, data, request):
    data = request.getfixturevalue(data)
    # With --unseen it scores on all the images, as format 3 did.
    search(data, baseline=[str(theirs)], unseen=True)
    settings = Path("studies/s/settings.yaml")
    put(settings, settings.read_text().replace("format: 4", "format: 3"))
    with pytest.raises(api.NasxError, match=r"--unseen\. Otherwise start a new study"):
        search(data)


def test_plain_coco_weights_need_no_split(unsplit):
    coco = from_another_trainer(Path("coco.onnx"), COCO_CLASSES)
    assert api.train(coco, unsplit, epochs=1).epochs == 1
    graph = onnx.load(coco)
    graph.metadata_props.add(key="description", value="A model trained on /home/me/yard.yaml")
    onnx.save(graph, coco)
    with pytest.raises(api.NasxError, match=NO_SPLIT):
        api.train(coco, unsplit, epochs=1)


def test_a_descendant_of_format_3_is_known_by_its_provenance(pytestconfig, unsplit):
    folder = shutil.copytree(
        pytestconfig.rootpath / "tests/study/stored/format3/trials/1", Path("m")
    )
    assert api.train(folder, unsplit, epochs=1, init=folder).epochs == 1
    record = json.loads((folder / "model.json").read_text())
    record["weights_from"] = [{"name": "best.pt", "licence": "AGPL-3.0"}]
    put(folder / "model.json", json.dumps(record))
    with pytest.raises(api.NasxError, match=NO_SPLIT):
        api.train(folder, unsplit, epochs=1, init=folder)
    listener = Listener()
    api.export(folder, progress=listener)
    assert "To choose it anew, give --data" in listener.text


def test_copies_leave_the_scored_side_for_every_model(theirs, with_copies, tiny_spec):
    own = api.train(tiny_spec, with_copies, epochs=1).folder
    child = api.train(theirs, with_copies, epochs=1).folder
    assert api.evaluate(own).images == api.evaluate(theirs, with_copies, unseen=True).images == 6
    for model in (theirs, child, api.export(child).path):
        assert api.evaluate(model, with_copies).images == 4
        assert api.evaluate(model, with_copies, split="test").images == 3
    assert api.compare([own, theirs], with_copies).images == 4


def test_and_in_a_study_unless_it_has_begun_with_them(theirs, with_copies, search):
    results = search(with_copies, baseline=[str(theirs)])
    assert results.settings.images == {"train": 12, "val": 4, "test": 3}
    assert search(with_copies, trials=2).trials[-1].trained
    search(with_copies, study="later")
    with pytest.raises(api.NasxError, match=r"their copies.*new study"):
        search(with_copies, study="later", baseline=[str(theirs)])


@pytest.fixture
def near_copies(tmp_path):
    """The fixed boxes are right in four near copies, and wrong in the two other images."""
    splits = scenes.fixed_splits(train=8, val=2)
    splits["val"] = [
        one._replace(boxes=[(0, 60, 5, 90, 30), (1, 5, 80, 30, 120)]) for one in splits["val"]
    ]
    for one in splits["train"][:4]:
        brighter = one.image.point(lambda level: level + 40)
        splits["val"].append(scenes.Scene(f"near{one.name}", brighter, FIXED_BOXES))
    return scenes.write_yolo(tmp_path / "near", splits)


def test_many_near_copies_get_a_verdict_without_them(near_copies, search):
    file = constant_detector(Path("m.onnx"), FIXED_BOXES, CLASSES)
    found = api.evaluate(file, near_copies)
    assert (found.near_copies, found.ap_without_near_copies) == (4, 0) and found.scores.ap > 0.4
    table = api.compare([file, file], near_copies)
    assert [row.ap for row in table.without_near_copies] == [0, 0]
    results = search(near_copies, baseline=[str(file)])
    assert (
        "Without the near copies of training images it has 0.000" in results_json(results)["answer"]
    )


def test_so_do_near_copies_of_the_copies_that_it_trained_on(tmp_path):
    splits = scenes.fixed_splits(train=8, val=2)
    for one in splits["train"][:4]:
        brighter = one.image.point(lambda level: level + 40)
        splits["val"] += [one, scenes.Scene(f"near{one.name}", brighter, FIXED_BOXES)]
    root = scenes.write_yolo(tmp_path / "data", splits)
    found = api.evaluate(constant_detector(Path("m.onnx"), FIXED_BOXES, CLASSES), root)
    assert (found.images, found.near_copies) == (6, 4)


def test_notes_that_change_a_results_meaning_come_with_every_result(tmp_path, capsys):
    splits = scenes.splits(train=12, val=4)
    splits["val"] = [one._replace(boxes=[b for b in one.boxes if b[0]]) for one in splits["val"]]
    splits["train"].append(splits["val"][0]._replace(name="copy"))
    root = scenes.write_yolo(tmp_path / "data", splits)
    file = constant_detector(Path("m.onnx"), FIXED_BOXES, CLASSES)
    for _ in range(2):
        capsys.readouterr()
        with Terminal() as terminal:
            api.evaluate(file, root, progress=terminal)
    text = " ".join(capsys.readouterr().err.split())
    assert "never in val" in text and "as copies of val images" in text
    assert "as before" in text and "copy.png" not in text


@pytest.fixture
def sizeless(parents):
    """A real model that was trained at 320 px, in a checkpoint that no longer says so."""
    from nasx.artifacts.importing import from_checkpoint

    with pytest.MonkeyPatch.context() as patch:
        load = from_checkpoint.load_checkpoint
        patch.setattr(from_checkpoint, "load_checkpoint", lambda file: load(file) | {"opt": None})
        yield shutil.copy(parents / "crops_yolov5n.pt", "best.pt")


def test_a_size_that_the_file_lacks_is_found_by_trying_or_called_a_guess(sizeless, shared):
    assert api.inspect(sizeless).size_is_guess
    assert not api.inspect(sizeless, image_size=640).size_is_guess
    listener = Listener()
    assert api.export(sizeless, Path("a.onnx"), progress=listener).input_wh == (640, 640)
    assert "640x640 is a guess" in listener.text
    found = api.evaluate(sizeless, shared / "data/crops", progress=listener)
    assert "It runs at 320 px" in listener.text and found.scores.ap > 0.62


def test_a_preset_is_exported_with_the_weights_that_it_predicts_with(parents, shared):
    data = shared / "data/tiny_coco"
    done = api.export("yolox-nano", data=data)
    assert done.trained and done.classes == COCO_CLASSES and done.accuracy.ap > 0.3
    assert not api.export("yolox-nano", Path("timing.onnx"), classes=3, image_size=64).trained
    with pytest.raises(api.NasxError, match="random weights"):
        api.export("yolov5-n", data=data)
