"""From a user's options to a study's settings."""

import os
import shlex
from importlib.metadata import version
from typing import TYPE_CHECKING

from nasx import __version__
from nasx.common.errors import NasxError
from nasx.common.gpus import share_bytes
from nasx.data.dataset import Dataset
from nasx.data.source import in_format, locate
from nasx.data.summary import small_box_share, usual_box_share
from nasx.devices.records import DeviceOptions, Setup
from nasx.search.defaults import DEFAULT_DATA, defaults_for
from nasx.search.options import SearchOptions
from nasx.search.sampling.samplers import GRID
from nasx.spec.base import flatten
from nasx.spec.batch import gpu_batch
from nasx.spec.descent import CHILD
from nasx.spec.recipe import FIRST_STEPS
from nasx.spec.space import MODEL, SEED, Space, load_space
from nasx.study.settings import Budget, SearchMethod, StudySettings

if TYPE_CHECKING:
    from nasx.search.connections import Connections

_STEPS = 300  # From random weights, fewer say little about a network.
_LIST_BUDGET_S = 1200  # A list of models gets longer trainings from this budget on.


def choose_data(options: SearchOptions, stored: StudySettings | None) -> str:
    """The dataset that the options name, or else the study's own, or else the demo."""
    usual = stored.data if stored else DEFAULT_DATA
    return locate(in_format(usual if options.data is None else options.data, options.format) or "")


def choose_space(options: SearchOptions, stored: StudySettings | None, data: str) -> Space:
    """The space that the options name, or else the study's own, or else the default."""
    if options.models:
        space = _listed(options, options.models)
    elif stored and options.space is None:
        space = stored.space
    else:
        space = load_space(options.space or defaults_for(data).space)
    if options.epochs and "recipe.epochs" in space.vary:
        raise NasxError("The space varies recipe.epochs, so --epochs cannot fix them too.")
    if options.image_size:
        space = space.fixing("image_size", options.image_size, "--image-size")
    return space.capped(defaults_for(data).caps)


def _listed(options: SearchOptions, models: dict[str, dict[str, object]]) -> Space:
    source, shared = options.config or "models", flatten(options.set or {})
    for label, model in models.items():
        if "base" not in shared | model:
            raise NasxError(f"{source}: the model '{label}' needs a base, such as yoga-n.")
    seeds = (options.seeds or [0]) if options.seed is None else [options.seed]
    axes = {SEED: seeds, MODEL: list(models)}
    base = shared.pop("base", "yolov5-n")
    values = {"base": base, "set": shared, "models": models, "vary": axes}
    return Space.parse(values, source).checked(source)


def choose_device(options: SearchOptions, stored: StudySettings | None) -> DeviceOptions:
    """The study's own device options with the given ones on top, unless the board is another."""
    given = options.device.model_dump(exclude_none=True)
    if "ssh_config" in given:
        given["ssh_config"] = os.path.abspath(os.path.expanduser(given["ssh_config"]))
    places = given.keys() & {"remote", "board"}
    if stored and all(given[name] == getattr(stored.device_options, name) for name in places):
        device = stored.device
        if device.traits.has_cuda_graphs and options.runtime in (None, device.runtime):
            # A study keeps the way that it was timed, whatever the default is.
            given.setdefault("cuda_graph", device.cuda_graph)
        return stored.device_options.changed(given)
    return DeviceOptions(**given)


def choose_method(
    options: SearchOptions, stored: StudySettings | None, space: Space, sampler: object = None
) -> SearchMethod:
    """The study's own method with the given options on top. Baselines add up."""
    given = options.model_dump(include={*SearchMethod.model_fields}, exclude_none=True)
    given["sampler_object"] = None if sampler is None else type(sampler).__name__
    if options.epochs:
        given.setdefault("stopping", False)
    if options.ray == "off":
        given["ray"] = None
    usual = SearchMethod(sampler=GRID, stopping=False) if space.models else SearchMethod()
    method = stored.method if stored else usual
    given["baselines"] = list(dict.fromkeys(method.baselines + options.compared_with))
    if options.speedup and not given["baselines"]:
        raise NasxError("--speedup needs a model to compare with. Give --from or --baseline.")
    return method.model_copy(update=given)


def choose_epochs(
    space: Space,
    images: int,
    seconds: float | None,
    on_gpu: bool,
    fine_tunes: bool = False,
    batch_size: int | None = None,
) -> tuple[int | None, int | None]:
    """The epochs of every first training, or else those of the candidates that set none."""
    varied = {"recipe", "recipe.epochs", "recipe.base", MODEL} & space.vary.keys()
    points = [{name: value} for name in varied for value in space.vary[name].grid()] or [{}]
    recipes = [space.candidate(point).recipe.with_batch(batch_size) for point in points]
    without_epochs = [recipe for recipe in recipes if not recipe.epochs]
    if not without_epochs or "recipe.epochs" in varied:
        return None if varied else recipes[0].epochs, None
    steps_per_epoch = without_epochs[0].steps_per_epoch(images)
    if space.models:
        usual = _listed_epochs(steps_per_epoch, seconds, on_gpu)
    else:
        usual = min(max(round((FIRST_STEPS if fine_tunes else _STEPS) / steps_per_epoch), 1), 100)
    return (usual, None) if len(without_epochs) == len(recipes) else (None, usual)


def _listed_epochs(steps_per_epoch: int, seconds: float | None, on_gpu: bool) -> int:
    """A listed model gets only one training, so that grows with the budget and the machine."""
    steps: float = _STEPS
    if seconds and seconds >= _LIST_BUDGET_S:
        steps = min(max(10 * steps_per_epoch, _STEPS), 2 * _STEPS)
        steps *= (seconds / _LIST_BUDGET_S) ** 0.7
    if on_gpu:
        steps *= 5
    return min(max(round(steps / steps_per_epoch), 1 if seconds else 3), 100)


def settle(
    run: "Connections", space: Space, dataset: Dataset, budget: Budget, missing_weights: list[str]
) -> StudySettings:
    """The settings of this run. A study refuses what would make its trials incomparable."""
    options, stored, machine = run.options, run.stored, run.executor.machine
    fine_tunes = bool(space.parents.keys() - set(missing_weights))
    images = len(dataset.split("train"))
    batch_size = gpu_batch(images, share_bytes(machine.gpu_bytes))
    epochs, default_epochs = choose_epochs(
        space, images, budget.seconds, machine.accelerated, fine_tunes, batch_size
    )
    first = {
        "space_name": "a list of models" if space.models else defaults_for(run.data).space,
        "epochs": epochs,
        "default_epochs": default_epochs,
        "batch_size": batch_size,
        "seed": 0,
        "antialias": False,
        "metric": space.metric,
        "objective": space.objective,
    }
    given = {
        "space_name": options.space,
        "epochs": options.epochs,
        "seed": options.seed,
        "metric": options.metric,
        "objective": options.objective,
        "max_latency_ms": options.max_latency_ms,
        "speedup": options.speedup,
        "min_ap": options.min_ap,
        "max_parameters": options.max_params and max(round(options.max_params * 1e6), 1),
        "max_macs": options.max_flops and max(round(options.max_flops * 1e9 / 2), 1),
    }
    chosen = stored.model_dump(include={*first, *given}) if stored else first
    chosen |= {name: value for name, value in given.items() if value is not None}
    settings = StudySettings(
        **chosen,
        space=space,
        data=run.data,
        fingerprint=dataset.fingerprint,
        contents=dataset.contents,
        classes=dataset.classes,
        device_options=run.device_options,
        device=run.device.setup,
        method=run.method,
        trains_on=str(run.executor),
        images={name: len(split) for name, split in dataset.splits.items()},
        near_copies=dataset.near_copies,
        missing_weights=missing_weights,
        usual_box=usual_box_share(dataset),
        small_box=small_box_share(dataset),
        versions={"nasx": __version__} | {name: version(name) for name in ("torch", "timm")},
    )
    if stored:
        _check_same_task(options, stored, settings)
        _check_same_device(options, stored.device, settings.device)
        return settings.model_copy(update={"space": stored.space})
    return settings


def _check_same_task(options: SearchOptions, old: StudySettings, new: StudySettings) -> None:
    differences = [
        f"{name} {getattr(old, name)}, not {getattr(new, name)}"
        for name in ("epochs", "seed", "metric", "objective")
        if getattr(old, name) != getattr(new, name)
    ]
    if _comparable(old.space) != _comparable(new.space):
        differences.append(f"another space ({old.space_name}, as it was then)")
    if old.fingerprint != new.fingerprint or old.contents not in (None, new.contents):
        differences.append(f"other images or labels ({old.data}, as it was read then)")
    if differences:
        raise NasxError(
            f"The study '{options.study}' was run with {' and '.join(differences)}. New trials "
            "would not compare with its own, so name a new study."
        )


def _comparable(space: Space) -> dict[str, object]:
    """Without what a release derives from the parents, which a study keeps as it began."""
    return space.model_dump(exclude={"description"}) | {
        "set": flatten(space.set),
        "vary": {name: axis for name, axis in space.vary.items() if not name.startswith(CHILD)},
        "parents": {label: parent.content for label, parent in space.parents.items()},
    }


def _check_same_device(options: SearchOptions, old: Setup, new: Setup) -> None:
    if old.key == new.key or options.remeasure:
        return
    before, now = old.conditions, new.conditions
    changed = [key for key in now if now[key] != before[key]]
    changes = "; ".join(f"{key} {before[key]}, now {now[key]}" for key in changed)
    remedies = {"power mode": "sudo nvpmodel -m MODE", "clocks locked": "sudo jetson_clocks"}
    commands = [command for key, command in remedies.items() if key in changed and before[key]]
    how = f" ({' and then '.join(commands)}, on the board)" if commands else ""
    raise NasxError(
        f"The study {shlex.quote(options.study or '')} was timed with {changes}. "
        f"Restore that{how}, or add --remeasure to time its trials again as things are now."
    )
