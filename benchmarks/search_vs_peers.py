"""`edge_detector` against Ultralytics' YOLO11n and YOLO26n on aquarium, in the same time.

The peers train side by side, a thread each. The search then gets the sum of their processor times,
on one thread too. Each stage keeps its result in the folder given, and is not run again.
"""

import argparse
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from peer import Peer, as_yolo
from shared import NASX, dataset, timed_together

from nasx import api
from nasx.lookup.model import resolve
from nasx.metrics.pareto import front
from nasx.study.folder import Study

PEERS = ("yolo11n", "yolo26n")


def train_peer(python, name, data, work):
    record = work / f"{name}.json"
    if not record.exists():
        peer = Peer(python, name, data, work / name, 256)
        facts = {"cpu_s": peer.train(seed=0, threads=1)[1], "val": peer.ap("val")}
        record.write_text(json.dumps(facts | {"test": peer.ap("test"), "file": str(peer.export())}))
    return json.loads(record.read_text())


def compare(peers, results):
    done = {f"edge:{t.trial}": t for t in results.trials if t.state == "complete"}
    ms = timed_together([*(peer["file"] for peer in peers), *done])
    for name, peer in zip(PEERS, peers, strict=True):
        print(
            f"{name}: {peer['cpu_s']:.0f} s, val {peer['val']:.3f}, test {peer['test']:.3f}, "
            f"{ms[peer['file']]:.1f} ms"
        )

    def show(what, model):
        test = api.evaluate(model, split="test").scores.ap
        print(f"{what}: {model}, val {done[model].ap:.3f}, test {test:.3f}, {ms[model]:.1f} ms")
        print(f"  {done[model].params}")

    better = max(peers, key=lambda peer: peer["test"])
    for share in (1, 0.5):
        if within := [model for model in done if ms[model] <= share * ms[better["file"]]]:
            show(f"within {share} of its latency", max(within, key=lambda model: done[model].ap))
    scratch = [model for model in done if not resolve(model).candidate.backbone.pretrained]
    for i in front([(ms[model], done[model].ap) for model in scratch]):
        show("from scratch", scratch[i])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_python", help="the Python of an environment that has ultralytics")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    python, work = os.path.abspath(args.peer_python), args.folder.resolve()
    data = work / "aquarium" / "data.yaml"
    if not data.exists():
        as_yolo(dataset("aquarium"), data.parent)
    with ThreadPoolExecutor() as pool:
        peers = list(pool.map(lambda name: train_peer(python, name, data, work), PEERS))
    os.chdir(work)
    if not Study("edge").exists:
        seconds = round(sum(peer["cpu_s"] for peer in peers))
        flags = ["--space", "edge_detector", "--data", data, "--time", f"{seconds}s"]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        subprocess.run([*NASX, "search", "--study", "edge", *flags], env=one_thread, check=True)
    compare(peers, api.pareto("edge"))


if __name__ == "__main__":
    main()
