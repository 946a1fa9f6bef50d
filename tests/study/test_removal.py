"""Removing a study deletes all that a search wrote, and nothing else."""

import json
import shutil
from pathlib import Path

import pytest

from nasx import api
from nasx.cli.studies import studies
from tests.support.listener import interrupt_at
from tests.support.scenes import put
from tests.support.studies import trial, write_study

ROOT = Path("studies/s")


def files_under(folder):
    return {path for path in Path(folder).rglob("*") if not path.is_dir()}


@pytest.mark.parametrize("stored", sorted(Path(__file__).with_name("stored").iterdir()))
def test_the_users_files_stay_in_a_study_of_every_format(stored):
    shutil.copytree(stored, ROOT)
    names = ["notes.md", "samples/mine.jpg", "trials/1/model.onnx", "trials/1/best.engine"]
    names += ["trials/best/last.safetensors", "plots/spec.yaml"]
    theirs = {put(ROOT / name, "mine") for name in names}
    beside_the_report = put(Path("reports/s/notes.md"), "mine")
    kept = api.remove_study("s")
    assert files_under(ROOT) == theirs and beside_the_report.exists()
    assert set(kept) == {ROOT / name for name in [*names[:4], "trials/best", "plots"]}
    assert not (ROOT / "trials/0").exists() and not api.list_studies()


def test_nothing_is_left_of_a_search_with_every_kind_of_file(shapes, tiny_space, trained):
    options = api.SearchOptions(
        space=tiny_space, data=str(shapes), study="s", trials=1, epochs=3, checkpoint_every=0
    )
    options = options.changed({"parents": [str(trained.folder)], "only_descendants": True})
    with pytest.raises(KeyboardInterrupt):
        api.search(options, interrupt_at("epoch 3"))
    put(ROOT / "trials/1" / f".{'0' * 32}.json", "half written")
    names = {path.name for path in files_under(ROOT)}
    assert {"model.onnx", "checkpoint.safetensors", "seen_by_baselines.npy", "3.jpg"} <= names
    assert (ROOT / "parents").is_dir()
    assert api.remove_study("s") == [] and not ROOT.exists()


def test_links_are_neither_followed_nor_deleted():
    write_study("s", [trial(0, 0.3, 2)])
    (ROOT / "trials").rename("elsewhere")
    (ROOT / "trials").symlink_to(Path("elsewhere").resolve())
    before = files_under("elsewhere")
    assert api.remove_study("s") == [ROOT / "trials"]
    assert files_under("elsewhere") == before


def test_another_programs_settings_make_no_study():
    theirs = {put(ROOT / "settings.yaml", "epochs: 3"), put(ROOT / "results.csv", "1,2")}
    with pytest.raises(api.NasxError, match="nothing was deleted"):
        api.remove_study("s")
    assert files_under(ROOT) == theirs


def test_a_damaged_study_can_be_removed():
    write_study("s", [trial(0, 0.3, 2)])
    put(ROOT / "settings.yaml", "{")
    assert api.remove_study("s") == [] and not ROOT.exists()


@pytest.mark.parametrize("as_json", [False, True])
def test_the_command_says_what_it_kept(capsys, as_json):
    write_study("s", [trial(0, 0.3, 2)])
    put(ROOT / "notes.md", "mine")
    studies(remove="s", yes=True, json=as_json)
    out = capsys.readouterr().out
    if as_json:
        assert json.loads(out) == {"studies": [], "kept": ["studies/s/notes.md"]}
    else:
        assert "are kept:\n  studies/s/notes.md" in out
