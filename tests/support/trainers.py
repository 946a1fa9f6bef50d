from pathlib import Path

from nasx import api
from nasx.artifacts.lookup import resolve
from nasx.data.loading import load_dataset
from nasx.data.store import DecodedFile, ImageStore
from nasx.spec.candidate import Candidate
from nasx.training.trainer import Trainer


def trainer_for(data, preset="yolov5-n", **changes):
    dataset = load_dataset(data)
    base = {"width": 0.125, "depth": 0.2, "image_size": "96x64", "recipe.epochs": 1}
    stores = (ImageStore(DecodedFile.up_to(dataset.split(name))) for name in ("train", "val"))
    return Trainer(Candidate.preset(preset).changed(base | changes), *stores, 0)


def trained_alone(study, number):
    """A trial's training again, by `nasx train`."""
    trial, spec = resolve(f"{study}:{number}"), Path(f"alone-{number}.yaml")
    spec.write_bytes(trial.candidate.as_file())
    return api.train(spec, trial.data)
