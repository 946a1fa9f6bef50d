"""What each axis does to a trained parent: aquarium at 256x320, as inherited and trained.

The argument is the parent, such as the checkpoint that finetune_vs_peer.py leaves.
"""

import sys
import tempfile
import time
from pathlib import Path

from shared import dataset, timed_together

from nasx.artifacts.lookup import resolve
from nasx.common.progress import SILENT
from nasx.data.loading import load_dataset
from nasx.search.options import SearchOptions
from nasx.search.parents import family_of
from nasx.search.user_models import UserModels
from nasx.spec.space import load_space
from nasx.training.job import TrainingJob
from nasx.training.start import FromModel

EPOCHS = 3
CHILDREN = {
    "as it is": {},
    "a smaller input": {"image_size": "224x288"},
    "narrower at strides 16 and 32": {"child.width_16": 0.75, "child.width_32": 0.5},
    "narrower at strides 4 and 8": {"child.width_4": 0.75, "child.width_8": 0.75},
    "one block a stage": {"child.blocks_8": 1, "child.blocks_16": 1},
    "Ghost": {"child.ghost_ratio": 2},
    "two scales": {"child.scales": 2},
    "RFCR": {"child.rfcr_inputs": 4},
}


def main():
    file, data = sys.argv[1], load_dataset(dataset("aquarium"))
    options = SearchOptions(parents=[file], only_descendants=True)
    models = UserModels(data, unseen=False, progress=SILENT)
    (parent,) = family_of(load_space("yoga_scaling"), options, None, models).space.parents.values()
    start = FromModel(resolve(file).trained)
    usual = {"image_size": "256x320", "recipe.epochs": EPOCHS}
    children = {name: parent.child(usual | changes, name) for name, changes in CHILDREN.items()}
    with tempfile.TemporaryDirectory() as work:
        specs = [Path(work) / f"{number}.yaml" for number in range(len(children))]
        for spec, child in zip(specs, children.values(), strict=True):
            spec.write_bytes(child.as_file())
        latencies = list(timed_together(specs, len(data.classes)).values())
    for (name, child), latency_ms in zip(children.items(), latencies, strict=True):
        started = time.monotonic()
        trainer = TrainingJob(child, start, data, 0).trainer()
        seconds, ap = time.monotonic() - started, trainer.validate()[0].ap
        share = latency_ms / latencies[0]
        print(f"{name}: {share:.2f} of the time, AP {ap:.3f}, ready in {seconds:.0f} s", end="")
        for _ in range(EPOCHS):
            trainer.run_epoch()
        print(f", AP {trainer.validate()[0].ap:.3f} after {EPOCHS} epochs", flush=True)


if __name__ == "__main__":
    main()
