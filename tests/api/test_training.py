import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from nasx import api
from tests.support import scenes
from tests.support.listener import interrupt_at


def weights(folder):
    return (Path(folder) / "last.safetensors").read_bytes()


def test_a_model_really_learns(trained):
    assert trained.ap > 0.5 and trained.ap50 > 0.9
    kept = {file.name for file in trained.folder.glob("[!.]*")}
    assert kept == {
        *("best.safetensors", "last.safetensors", "history.json", "history.png"),
        *("model.json", "spec.yaml", "trained_on.npy", "trunk.safetensors"),
    }


def test_the_seed_decides_and_a_resumed_training_ends_the_same(shapes, tiny_spec):
    tiny_spec = scenes.put(Path("wide.yaml"), tiny_spec.read_text().replace("0.125", "0.25"))
    whole = api.train(tiny_spec, shapes, epochs=3, seed=1)
    with pytest.raises(KeyboardInterrupt):
        api.train(tiny_spec, shapes, epochs=3, seed=1, progress=interrupt_at("Epoch 3 of 3"))
    with pytest.raises(api.NasxError, match="began with other epochs"):
        api.train(tiny_spec, epochs=4, resume=True)
    resumed = api.train(tiny_spec, shapes, epochs=3, seed=1, resume=True)
    assert (whole.folder.name, resumed.folder.name) == ("wide", "wide-2")
    assert (resumed.ap, weights(resumed.folder)) == (whole.ap, weights(whole.folder))
    assert api.train(resumed.folder, resume=True).ap == whole.ap
    assert weights(api.train(tiny_spec, shapes, epochs=3, seed=2).folder) != weights(whole.folder)


def test_a_trained_model_is_never_overwritten(trained, shapes):
    before = weights(trained.folder)
    with pytest.raises(api.NasxError, match="not empty"):
        api.train("yoga-n", shapes, out=trained.folder)
    assert weights(trained.folder) == before


def test_init_carries_classes_over_by_name(trained, tiny_spec, tmp_path):
    members = {
        name: [one._replace(boxes=[(2 - box[0], *box[1:]) for box in one.boxes]) for one in split]
        for name, split in scenes.splits(train=32, val=12).items()
    }
    root = scenes.write_yolo(tmp_path / "other", members, config=False)
    scenes.put(root / "classes.txt", "blue\nred\ngreen\n")
    slow = scenes.put(Path("slow.yaml"), tiny_spec.read_text() + "recipe.learning_rate: 0.001")
    assert api.train(slow, root, epochs=1, init=trained.folder).ap50 > 0.9
    with pytest.raises(api.NasxError, match="different network"):
        api.train("yoga-n", root, epochs=1, image_size=64, init=trained.folder)


def test_a_nan_loss_gives_a_message_and_no_score(shapes, tiny_spec):
    wild = scenes.put(Path("wild.yaml"), tiny_spec.read_text() + "recipe.learning_rate: 1e30")
    with pytest.raises(api.NasxError, match="NaN in epoch 1"):
        api.train(wild, shapes, epochs=2)
    assert not list(Path("models").rglob("*.safetensors"))


def test_two_gloo_ranks_train_one_model(shapes, tiny_spec, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    train = ["train", tiny_spec, "--data", shapes, "--epochs", "30", "--batch-size", "4", "--json"]
    done = subprocess.run(
        [sys.executable, *launch.split(), "-m", "nasx", *train], capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout)["ap50"] > 0.8
    assert json.loads(Path("models/tiny/model.json").read_text())["processes"] == 2
    assert [folder.name for folder in Path("models").iterdir()] == ["tiny"]


def test_resuming_a_retraining_does_not_report_its_source(shapes, tiny_spec):
    source = api.train(tiny_spec, shapes, epochs=1).folder
    with pytest.raises(KeyboardInterrupt):
        api.train(source, epochs=2, progress=interrupt_at("Epoch 2 of 2"))
    with pytest.raises(api.NasxError, match="another network"):
        api.train("yoga-n", out=Path("models/tiny-2"), resume=True)
    resumed = api.train(source, resume=True)
    assert (resumed.folder.name, resumed.epochs) == ("tiny-2", 2)


def test_blocks_that_init_lacks_come_from_imagenet(shapes, monkeypatch):
    loads = []
    monkeypatch.setattr(
        "nasx.models.backbones.imagenet.TimmBackbone.load_imagenet", lambda _: loads.append(1)
    )
    text = "base: yolo-ret-m1.4\nimage_size: 32\nbackbone: {name: mobilenetv2_050, truncate: 2}"
    spec = scenes.put(Path("a.yaml"), text)
    source = api.train(spec, shapes, epochs=1, recipe="short").folder
    assert api.train(spec, recipe="short", resume=True).folder == source
    api.train(spec, shapes, epochs=1, init=source)
    assert len(loads) == 1
    api.train(scenes.put(spec, text.replace(": 2}", ": 1}")), shapes, epochs=1, init=source)
    assert len(loads) == 2
