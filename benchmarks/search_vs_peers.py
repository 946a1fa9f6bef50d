"""`edge_detector` against Ultralytics' YOLO11n and YOLO26n on aquarium, in the same time.

The peers train side by side, a core each, which suits them better than two cores in turn. The
search then gets their processor time, spread over the two cores. Each stage keeps its result in
the folder given, and is not run again.
"""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from peer import Peer, as_yolo
from shared import dataset

PEERS = ("yolo11n", "yolo26n")


def train_peer(python, name, data, work):
    record = work / f"{name}.json"
    if not record.exists():
        peer = Peer(python, name, data, work / name, 256)
        facts = {"cpu_s": peer.train(seed=0, threads=1)[1], "val": peer.ap("val")}
        record.write_text(json.dumps(facts | {"test": peer.ap("test"), "file": str(peer.export())}))
    return json.loads(record.read_text())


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
    print(peers)


if __name__ == "__main__":
    main()
