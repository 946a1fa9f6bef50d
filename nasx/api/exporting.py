"""Writing a model out, as a file or as a folder for the program that will run it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from nasx.artifacts.input_size import with_input_size
from nasx.artifacts.lookup import ImageSize, Model, resolve
from nasx.common.errors import NasxError, suggest
from nasx.common.outputs import check_writable, has_receipt, write_output
from nasx.common.progress import SILENT, Progress
from nasx.data.demo import DEMO
from nasx.data.loading import load_dataset
from nasx.data.seen import check_split_is_given, without_seen
from nasx.data.source import parts_of
from nasx.data.summary import announce
from nasx.devices.records import DeviceOptions, Precision
from nasx.spec.base import FLAGS
from nasx.spec.provenance import Provenance, has_foreign_file

if TYPE_CHECKING:
    from nasx.deploy.quantisation.lowering import Accuracy
    from nasx.deploy.quantisation.scoring import Scorer
    from nasx.deploy.targets.target import Target
    from nasx.deploy.verification.speed import Speed

USUAL_TOLERANCE = 0.01


@dataclass(frozen=True)
class Exported:
    """The ONNX file that `export` wrote."""

    path: Path
    opset: int
    input_wh: tuple[int, int]
    classes: list[str]
    trained: bool
    weights_from: Provenance = None
    precision: str = "fp32"
    batch: int = 1
    target: str | None = None  # If there is one, its other files are beside `path`.
    confidence: float | None = None  # the threshold that the file carries
    accuracy: "Accuracy | None" = None  # None if it was not scored
    speed: "Speed | None" = None  # None if it was not timed


def export(
    model: str | Path,
    path: Path | None = None,
    *,
    classes: int | None = None,
    image_size: ImageSize = None,
    precision: str | None = None,
    target: str | None = None,
    batch: int = 1,
    data: str | Path | None = None,
    unseen: bool = False,
    tolerance: float = USUAL_TOLERANCE,
    device: DeviceOptions | None = None,
    progress: Progress = SILENT,
) -> Exported:
    """Write ONNX, checked against torch. With a `target`, `path` is a folder.

    A lower precision is scored on `data` first, and then timed on `device`. Only what nasx wrote
    and nobody has changed is replaced, and only if it is named as `path`. A preset gets its COCO
    weights if it has any, unless `classes` is given. Without a `precision` the file is in FP32, and
    a folder's TensorRT engine is in FP16, as a search times it.
    """
    engine_precision, precision = precision or "fp16", precision or "fp32"
    if precision not in get_args(Precision):
        raise NasxError(
            f"There is no --precision {precision}. {suggest(precision, get_args(Precision))}"
        )
    if not 0 <= tolerance <= 1:
        raise NasxError(
            f"--tolerance is a loss of AP from 0 to 1, such as 0.01, not {tolerance:g}."
        )
    device = (device or DeviceOptions()).changed({"batch": batch}, FLAGS)
    found = resolve(model, image_size)
    found.check_finished()

    from nasx.deploy.onnx.batch import with_batch
    from nasx.deploy.onnx.metadata import Metadata
    from nasx.deploy.onnx.to_onnx import OPSET
    from nasx.deploy.quantisation.lowering import (
        lowered,
        lowered_for_timing,
        with_antialiased_ap,
        with_threshold,
    )
    from nasx.deploy.targets.folder import MODEL, folder_files, write_folder
    from nasx.deploy.targets.target import TARGETS, target_named
    from nasx.deploy.verification.speed import speed_of

    wanted = target_named(target or device.runtime or TARGETS[0].name)
    form = wanted.runtime.int8_form
    path = _folder_for(found, wanted, path, batch) if target else _file_for(found, path)
    _check_is_not_input(found, path / MODEL if target else path)
    found = found.as_network("export")
    if classes is None:
        found = found.with_coco_weights(progress)
    scorer = _scorer(found, data, precision, target, unseen, progress)
    found = with_input_size(found, scorer.dataset if scorer else None, progress)
    if wanted.is_square:
        side = max(found.need_candidate().input_wh)
        found = found.resized(f"{side}x{side}")
    exact = found.as_onnx(classes)
    # A model that does not fit its target is refused before the slow steps.
    wanted.fitted(exact)

    accuracy = None
    if scorer:
        graph, accuracy = lowered(exact, precision, form, scorer, tolerance, progress)
        accuracy = with_antialiased_ap(graph, accuracy, scorer)
        accuracy = with_threshold(graph, accuracy, scorer, wanted.pipeline)
    else:
        graph = lowered_for_timing(exact, precision, form)
        _note_doubtful_threshold(found, progress)
    about, shipped = Metadata.of(graph), with_batch(wanted.fitted(graph), batch)
    if target:
        files = folder_files(wanted, shipped, about.names or [], engine_precision)
        write_folder(path, files, progress)
    else:
        write_output(path, shipped.SerializeToString())

    done = Exported(
        path / MODEL if target else path,
        OPSET,
        found.need_candidate().input_wh,
        about.names or [],
        bool(found.trained),
        about.provenance,
        precision,
        batch,
        target,
        about.confidence,
        accuracy,
    )
    if precision == "fp32":
        return done
    try:
        speed = speed_of(exact, graph, precision, wanted.runtime.name, device, progress)
        return replace(done, speed=speed)
    except NasxError as error:
        progress.note(f"The file is written, but could not be timed. {error}")
        return done


def _file_for(model: Model, path: Path | None) -> Path:
    from nasx.deploy.targets.folder import MODEL, SETTINGS

    if path is None:
        path = Path(f"{model.slug}.onnx")
        if path.exists():
            raise NasxError(f"{path} exists. Name the file to write, or to replace, with -o.")
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise NasxError(f"{path} is not a name for an ONNX file. Give one that ends in .onnx.")
    if path.name == MODEL and has_receipt(path.with_name(SETTINGS)):
        raise NasxError(
            f"{path} belongs to a folder that --for wrote, whose other files would not fit a new "
            "model. Write the whole folder again with --for, or choose another name with -o."
        )
    check_writable([path])
    return path


def _note_doubtful_threshold(model: Model, progress: Progress) -> None:
    """A model of format 3 does not record whether its start had seen its validation images."""
    trained = model.trained
    if (
        trained
        and trained.format == 3
        and trained.confidence
        and has_foreign_file(trained.provenance)
    ):
        progress.note(
            f"The threshold of {model.name} may have been chosen on images that its start had "
            "trained on. To choose it anew, give --data."
        )


def _check_is_not_input(model: Model, path: Path) -> None:
    source = model.onnx_file or (model.trained.weights if model.trained else None)
    if source and path.exists() and path.samefile(source):
        raise NasxError(f"{path} is the model that is being exported. Choose another name with -o.")


def _folder_for(model: Model, target: "Target", path: Path | None, batch: int) -> Path:
    from nasx.deploy.targets.folder import file_names

    if batch > 1 and not target.takes_batches:
        raise NasxError(f"{target.title} runs one image at a time. Leave out --batch.")
    if path is None:
        path = Path(f"{model.slug}-{target.name}")
        if path.exists():
            raise NasxError(f"{path} exists. Name the folder to write, or to write over, with -o.")
    if path.suffix.lower() == ".onnx" or path.is_file():
        raise NasxError(f"--for writes a folder, and {path} names a file. Give a folder with -o.")
    check_writable(path / name for name in file_names(target))
    return path


def _scorer(
    model: Model,
    given: str | Path | None,
    precision: str,
    target: str | None,
    unseen: bool,
    progress: Progress,
) -> "Scorer | None":
    """None for a plain export, and where there is nothing to score or nothing to score on."""
    from nasx.artifacts.weights import seen_by
    from nasx.deploy.quantisation.scoring import Scorer

    if given and not model.trained:
        raise NasxError(
            f"{model.name} would be exported with random weights, so --data has nothing to score. "
            "Train it first with `nasx train`, or leave out --data for a file to time."
        )
    if not model.trained or (given is None and precision == "fp32" and not target):
        return None
    data = given or model.data
    if not given and not (data and (data == DEMO or Path(parts_of(data)[1]).exists())):
        if precision == "fp32":
            return None
        raise NasxError(f"--precision {precision} is scored before it is written. Give --data.")
    assert data
    dataset = load_dataset(data, progress)
    seen = seen_by(model.trained).vouched_for(dataset, unseen or model.is_vouched_for(dataset))
    check_split_is_given(dataset, seen, model.name)
    dataset = without_seen(dataset, seen, model.name)
    announce(dataset, [], progress)
    if not len(dataset.split("val").boxes):
        raise NasxError(f"{data} has no labelled validation image that is new to {model.name}.")
    return Scorer(dataset, model.name)
