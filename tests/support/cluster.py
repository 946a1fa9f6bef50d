"""A Ray cluster of two nodes. test_cluster.py runs this in a network namespace of its own."""

import fcntl
import shutil
import socket
import struct
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest

from nasx import api
from nasx.artifacts.imported import ImportedModel
from nasx.artifacts.trained import TrainedModel
from nasx.data.loading import load_dataset
from nasx.data.seen import SeenImages
from nasx.search.executors.cluster import RayExecutor
from nasx.search.executors.timing_lock import TimingLock
from nasx.search.tasks.study_data import CheckData, StudyData
from nasx.search.tasks.training import Train
from tests.support.contract import HANG_AFTER_S, check_contract
from tests.support.held import Held
from tests.support.listener import Listener
from tests.support.waiting import STUCK_S


def loopback_only():
    """Ray listens on every interface and looks for cloud metadata, so it must find no other."""
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    with socket.socket() as probe:
        for _, name in socket.if_nameindex():
            flags = fcntl.ioctl(probe, 0x8913, struct.pack("16sH22x", name.encode(), 0))
            assert not routes and not struct.unpack("16sH22x", flags)[1] & 1, f"{name} is up"
        fcntl.ioctl(probe, 0x8914, struct.pack("16sH22x", b"lo", 0x49))


def check_that_a_parent_travels(executor, data, folder):
    """A node scores a parent whose files are gone, so its weights came with the task."""
    expected_ap = api.evaluate(folder).scores.ap
    copy = shutil.copytree(folder, Path("parent"))
    parent = ImportedModel.holding(TrainedModel.read(copy), SeenImages.none())
    shutil.rmtree(copy)
    dataset = load_dataset(data)
    study_data = StudyData(data, dataset.fingerprint, dataset.contents)
    task = Train(parent.candidate, study_data, 0, "ap", 30, parent=parent, untrained=True)
    assert expected_ap > 0.1
    assert executor.call(task).ap == pytest.approx(expected_ap, abs=0.002)


def main(data, space, parent_folder):
    loopback_only()
    with pytest.raises(api.NasxError, match="No Ray cluster answers"):
        RayExecutor("127.0.0.1:9", None, None, 60)

    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100_000_000}
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
    head = node | {"include_dashboard": False, "_system_config": quick}
    cluster = Cluster()
    cluster.add_node(wait=False, **head)
    second = cluster.add_node(wait=False, **node)
    cluster.wait_for_nodes(STUCK_S)
    timing_lock = TimingLock(Path.cwd())
    with closing(RayExecutor(cluster.address, None, timing_lock, HANG_AFTER_S)) as executor:
        print("the cluster is up", flush=True)
        check_contract(executor, timing_lock)
        print("the contract holds", flush=True)
        check_that_a_parent_travels(executor, data, parent_folder)
        with pytest.raises(api.NasxError, match="cannot see the data"):
            executor.start(CheckData(StudyData("/nowhere", "", "")))

    node_is_gone = Path("node is gone").resolve()

    def submit_held(executor, key, task, submit=RayExecutor.submit, **options):
        """Neither training can end before the other has begun."""
        submit(executor, key, Held(task, 2, node_is_gone), **options)

    def kill_a_node_once_both_train(status):
        print(status, flush=True)
        if second in cluster.worker_nodes and len(list(Path().rglob("checkpoint.*"))) == 2:
            cluster.remove_node(second, allow_graceful=False)
            node_is_gone.touch()

    listener = Listener(on_status=kill_a_node_once_both_train)
    options = api.SearchOptions(
        space=space, data=data, trials=2, epochs=20, ray=cluster.address, checkpoint_every=0
    )
    with patch.object(RayExecutor, "submit", submit_held):
        results = api.search(options.changed({"finalists": 0}), listener)
    assert "It carries on in another" in listener.text, listener.text
    assert [trial.state for trial in results.trials] == ["complete"] * 2
    assert all(Path(f"studies/run1/trials/{n}/last.safetensors").exists() for n in range(2))
    print("the cluster passed")


if __name__ == "__main__":
    main(*sys.argv[1:])
