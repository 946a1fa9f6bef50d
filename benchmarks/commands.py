"""Every command, through the command line and the API, in alternation with Ultralytics.

Both sides run one YOLOv5nu at 320x320, which the peer first trains on aquarium's val and test
images. The inputs are 20 and 200 of its training photos, videos of as many frames that pan over
them, and studies of as many trials. A lower precision is exported with 6 and 60 photos, which nasx
scores several times. FOLDER keeps the model and the inputs, so only the first run makes them.

A command line's time is that of its whole process, with empty dataset caches. The API's is that of
one call, in a process that has made the call on other images before.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
import torch
from finetune_vs_peer import tensors_of
from peer import timed
from PIL import Image
from shared import NASX, data_folder, dataset

from nasx.artifacts.importing.pickles import load_checkpoint
from nasx.data.loading import load_dataset
from nasx.data.video import video_writer
from nasx.spec.space import load_space
from tests.support.studies import trial, write_study

SIZES, EXPORT_SIZES, WARM_UP_SIZE = (20, 200), (6, 60), 3  # images, frames or trials
NO_INPUT = (None,)
CALIBRATION_IMAGES = 30
VIDEO_WH, FRAMES_A_PHOTO = (768, 432), 10
# The peer's own defaults would pad less than nasx, and keep other boxes.
PEER_PREDICT = {"imgsz": 320, "rect": False, "conf": 0.25, "iou": 0.45, "save": True}
PEER_VAL = {"imgsz": 320, "rect": False, "iou": 0.65, "plots": False}
PEER_EXPORT = {"imgsz": 320, "format": "onnx", "opset": 13}

PEER_TRAINING = """
import torch
from ultralytics import YOLO

model = YOLO("yolov5n.yaml")
model.model.load_state_dict(torch.load("trunk.pt"), strict=False)
torch.save({"model": model.model, "train_args": {}}, "start.pt")
YOLO("start.pt").train(
    data="data.yaml", project=FOLDER, name="run", exist_ok=True, imgsz=320, epochs=6, freeze=24,
    batch=8, nbs=8, mosaic=0, optimizer="AdamW", lr0=0.004, warmup_epochs=0, cos_lr=True,
    cache="ram", device="cpu", val=False, plots=False,
)
"""
NASX_IMPORTS = """
from pathlib import Path
from nasx import api
"""
PEER_IMPORTS = """
import os, torch
from ultralytics import YOLO

def load(file):
    model = YOLO(file)
    # It leaves a core idle unless told otherwise from a callback.
    for event in ("on_predict_start", "on_val_start", "on_export_start"):
        model.add_callback(event, lambda _: torch.set_num_threads(len(os.sched_getaffinity(0))))
    return model
"""
TIMED_CALLS = """
import json, time

times = []
for call in CALLS:
    wall, cpu = time.perf_counter(), time.process_time()
    eval(call)
    times.append((time.perf_counter() - wall, time.process_time() - cpu))
with open("times.json", "w") as file:
    json.dump(times, file)
"""


@dataclass(frozen=True)
class Side:
    """How one tool is given one command. INPUT stands for an input's name."""

    arguments: str
    call: str | None = None


@dataclass(frozen=True)
class Command:
    nasx: Side
    peer: Side | None = None
    sizes: tuple[int | None, ...] = SIZES


def peer_side(mode, settings):
    settings = settings | {"device": "cpu", "project": "OUT"}
    arguments = " ".join(f"{key}={value}" for key, value in settings.items())
    return Side(f"{mode} model=model.pt {arguments}", f"load('model.pt').{mode}(**{settings})")


def predict_in(source):
    return Command(
        Side(f"predict model.pt {source}", f"api.predict('model.pt', ['{source}'])"),
        peer_side("predict", PEER_PREDICT | {"source": source}),
    )


def export_in(precision, bits):
    data = "INPUT/data.yaml"
    return Command(
        Side(
            f"export model.pt -o own.onnx --precision {precision} --data {data} --unseen "
            "--tolerance 1",
            f"api.export('model.pt', Path('own.onnx'), precision='{precision}', data='{data}', "
            "unseen=True, tolerance=1)",
        ),
        peer_side("export", PEER_EXPORT | {"quantize": bits, "data": data}),
        EXPORT_SIZES,
    )


COMMANDS = {
    "help": Command(Side("--help"), Side("help"), sizes=NO_INPUT),
    "data": Command(Side("data INPUT/data.yaml", "api.check_data('INPUT/data.yaml')")),
    "inspect": Command(
        Side("inspect model.pt", "api.inspect('model.pt')"),
        Side("", "load('model.pt').info(imgsz=320)"),
        sizes=NO_INPUT,
    ),
    "evaluate": Command(
        Side(
            "evaluate model.pt --data INPUT/data.yaml --unseen",
            "api.evaluate('model.pt', 'INPUT/data.yaml', unseen=True)",
        ),
        peer_side("val", PEER_VAL | {"data": "INPUT/data.yaml"}),
    ),
    "predict": predict_in("INPUT/val/images"),
    "predict-video": predict_in("INPUT.mp4"),
    "export-fp32": Command(
        Side("export model.pt -o own.onnx", "api.export('model.pt', Path('own.onnx'))"),
        peer_side("export", PEER_EXPORT),
        sizes=NO_INPUT,
    ),
    "export-fp16": export_in("fp16", 16),
    "export-int8": export_in("int8", 8),
    "pareto": Command(Side("pareto --study INPUT", "api.write_report(api.pareto('INPUT'))")),
}


def write_dataset(root, splits, classes):
    """`splits` has each split's image files, which are in YOLO's layout."""
    for name, photos in splits.items():
        for kind in ("images", "labels"):
            (root / name / kind).mkdir(parents=True)
        for photo in map(Path, photos):
            shutil.copy(photo, root / name / "images")
            shutil.copy(photo.parents[1] / "labels" / f"{photo.stem}.txt", root / name / "labels")
    config = {"names": classes, "train": "train/images", "val": "val/images"}
    (root / "data.yaml").write_text(json.dumps(config))


def write_video(path, photos, frames):
    width, height = VIDEO_WH
    with video_writer(path) as add:
        for frame in range(frames):
            place, step = divmod(frame, FRAMES_A_PHOTO)
            photo = Image.open(photos[place])
            left = step * (photo.width - width) // FRAMES_A_PHOTO
            top = (photo.height - height) // 2 + 2 * step
            add(frame / 25, photo.crop((left, top, left + width, top + height)))


def write_made_up_study(name, trials):
    space, rng = load_space("yoga_scaling"), random.Random(0)

    def made_up(number):
        params = space.draw(rng)
        size = params["width"] * params["image_size"] * rng.uniform(0.8, 1.2)
        ap = 0.6 * size / (size + 30) + rng.uniform(0, 0.05)
        counts = {"parameters": int(2e7 * params["width"] ** 2), "macs": int(4e4 * size**2)}
        return trial(number, ap, size / 5, params=params, **counts)

    study = write_study(name, list(map(made_up, range(trials))))
    for file in study.folder.glob("trials/*/spec.yaml"):
        file.write_bytes(space.candidate({}).as_file())


class Bench:
    """The folder that holds the model and the inputs, and both tools' surroundings."""

    def __init__(self, peer_python, folder):
        self.peer_python, self.folder = os.path.abspath(peer_python), folder
        config = Path(os.environ.get("YOLO_CONFIG_DIR", folder))
        # It would try to download a font that it lacks.
        (config / "Ultralytics").mkdir(parents=True, exist_ok=True)
        font = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf"
        shutil.copy(font, config / "Ultralytics" / "Arial.ttf")
        self.env = {
            "YOLO_OFFLINE": "true",
            "YOLO_AUTOINSTALL": "false",
            "YOLO_CONFIG_DIR": str(config),
            # An environment that was installed without bytecode would lose seconds at each start.
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
            "NASX_CACHE": str(folder / "run" / "cache"),
        }

    def train_model(self):
        """The peer reads no trained weights that are at hand, so it trains a head on YOLOv5n's."""
        aquarium, training = load_dataset(dataset("aquarium")), self.folder / "training"
        shutil.rmtree(training, ignore_errors=True)
        photos = aquarium.split("val").paths + aquarium.split("test").paths
        write_dataset(training, {"train": photos, "val": photos[:WARM_UP_SIZE]}, aquarium.classes)
        tensors = tensors_of(load_checkpoint(data_folder("parents") / "yolov5n.pt")["model"])
        trunk = {name: value for name, value in tensors.items() if not name.startswith("model.24.")}
        torch.save(trunk, training / "trunk.pt")
        script = f"FOLDER = {str(training)!r}{PEER_TRAINING}"
        timed([self.peer_python, "-c", script], training, **self.env)
        shutil.copy(training / "run" / "weights" / "last.pt", self.folder / "model.pt")

    def write_inputs(self):
        aquarium, scratch = load_dataset(dataset("aquarium")), self.folder / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        os.chdir(scratch)
        photos = iter(np.random.default_rng(0).permutation(aquarium.split("train").paths).tolist())
        # nasx calibrates INT8 on the train split, and the peer on the validation split.
        calibration = aquarium.split("val").paths[:CALIBRATION_IMAGES]
        for items in (WARM_UP_SIZE, *SIZES, *EXPORT_SIZES):
            name = input_name(items)
            own = [next(photos) for _ in range(items)]
            write_dataset(scratch / name, {"train": calibration, "val": own}, aquarium.classes)
            write_video(scratch / f"{name}.mp4", own, items)
            write_made_up_study(name, items)
        os.chdir(self.folder)
        scratch.rename(self.folder / "inputs")

    def fresh_folder(self):
        """The model and the inputs, without anything that an earlier run has left."""
        run = self.folder / "run"
        shutil.rmtree(run, ignore_errors=True)
        shutil.copytree(self.folder / "inputs", run, copy_function=os.link)
        shutil.copy(self.folder / "model.pt", run)
        return run

    def command_line(self, tool, side, sizes):
        """Wall and CPU seconds for each input."""
        # The script's own first line is wrong once its environment has been moved.
        yolo = [self.peer_python, Path(self.peer_python).with_name("yolo")]
        program = NASX if tool == "nasx" else yolo
        times = []
        for size in sizes:
            run = self.fresh_folder()
            words = [filled(word, size, run) for word in side.arguments.split()]
            times.append(timed([*program, *words], run, **self.env))
        return times

    def api(self, tool, side, sizes):
        """Likewise."""
        python = sys.executable if tool == "nasx" else self.peer_python
        imports = NASX_IMPORTS if tool == "nasx" else PEER_IMPORTS
        run = self.fresh_folder()
        calls = [filled(side.call, size, run) for size in (WARM_UP_SIZE, *sizes)]
        timed([python, "-c", f"CALLS = {calls}{imports}{TIMED_CALLS}"], run, **self.env)
        return json.loads((run / "times.json").read_text())[1:]


def input_name(size):
    return f"input{size}"


def filled(text, size, run):
    return text.replace("OUT", str(run / "out")).replace("INPUT", input_name(size))


def measure(bench, command, repeats):
    """Wall and CPU seconds of each repeat, by interface, size and tool."""
    sides = {"nasx": command.nasx, "peer": command.peer}
    times = {}
    for repeat in range(repeats):
        tools = [tool for tool in sides if sides[tool]][:: -1 if repeat % 2 else 1]
        # The API goes first, since its warm-up also compiles the bytecode.
        runs = [("API", bench.api, tool) for tool in tools if sides[tool].call]
        runs += [("CLI", bench.command_line, tool) for tool in tools if sides[tool].arguments]
        for interface, run, tool in runs:
            each = run(tool, sides[tool], command.sizes)
            for size, seconds in zip(command.sizes, each, strict=True):
                times.setdefault((interface, size), {}).setdefault(tool, []).append(seconds)
    return times


def show(name, times):
    for (interface, size), by_tool in times.items():
        medians = {
            tool: [statistics.median(column) for column in zip(*runs, strict=True)]
            for tool, runs in by_tool.items()
        }
        cells = [name, interface, str(size or "")]
        for tool in ("nasx", "peer"):
            cells.append("{:.2f} ({:.2f})".format(*medians[tool]) if tool in medians else "")
        speeds = np.divide(medians.get("peer", np.nan), medians["nasx"])
        cells.append("{:.2f} ({:.2f})".format(*speeds) if "peer" in medians else "")
        print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_python", help="the Python of an environment that has ultralytics")
    parser.add_argument("folder", type=Path)
    parser.add_argument("commands", nargs="*", help=f"some of {', '.join(COMMANDS)}")
    parser.add_argument("--repeats", type=int, default=1, help="whose median is shown")
    parser.add_argument("--core", type=int, help="pin both sides to this core, with one thread")
    args = parser.parse_intermixed_args()
    if unknown := set(args.commands) - set(COMMANDS):
        parser.error(f"there is no command {', '.join(sorted(unknown))}")
    if args.core is not None:
        os.sched_setaffinity(0, [args.core])
    os.environ["OMP_NUM_THREADS"] = str(len(os.sched_getaffinity(0)))

    bench = Bench(args.peer_python, args.folder.resolve())
    bench.folder.mkdir(parents=True, exist_ok=True)
    if not (bench.folder / "model.pt").exists():
        bench.train_model()
    if not (bench.folder / "inputs").exists():
        bench.write_inputs()
    print("| Command | Through | Input | nasx, s (CPU s) | Peer, s (CPU s) | Speed against it |")
    print("|---|---|---|---|---|---|")
    for name in args.commands or COMMANDS:
        show(name, measure(bench, COMMANDS[name], args.repeats))


if __name__ == "__main__":
    main()
