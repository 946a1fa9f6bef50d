"""From a user's options to a study's settings."""

import os
import shlex
from importlib.metadata import version

from nasx import __version__
from nasx.common.errors import NasxError
from nasx.data.dataset import Dataset
from nasx.data.demo import DEMO, SIDE
from nasx.devices.records import DeviceOptions, Setup
from nasx.search.options import SearchOptions
from nasx.spec.base import flatten
from nasx.spec.space import MODEL, SEED, Space, load_space
from nasx.study.records import Manner, StudySettings

DEFAULT_SPACE = "yoga_scaling"
DEMO_CAPS = {"width": 0.33, "depth": 0.5, "image_size": SIDE}
_STEPS = 300  # a trial, in a search of up to _STEPS_BUDGET_S on a CPU
_STEPS_BUDGET_S = 1200
_EPOCHS = 10  # what a larger set gets from that budget on, within twice the steps


def choose_space(options: SearchOptions, stored: StudySettings | None, data: str) -> Space:
    if options.models:
        space = _listed(options, options.models)
    elif stored and options.space is None:
        space = stored.space
    else:
        space = load_space(options.space or DEFAULT_SPACE)
    if options.epochs and "recipe.epochs" in space.vary:
        raise NasxError("The space varies recipe.epochs, so --epochs cannot fix them too.")
    if options.image_size:
        space = space.fixing("image_size", options.image_size, "--image-size")
    if data == DEMO:
        unflipped = {"recipe.augment.flip": 0.0} | flatten(space.set)  # a mirrored digit is none
        return space.capped(DEMO_CAPS).model_copy(update={"set": unflipped})
    return space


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
    given = options.device.model_dump(exclude_none=True)
    if "ssh_config" in given:
        given["ssh_config"] = os.path.abspath(os.path.expanduser(given["ssh_config"]))
    if stored and options.remote in (None, stored.device_options.remote):
        return stored.device_options.changed(given)
    return DeviceOptions(**given)


def choose_manner(options: SearchOptions, stored: StudySettings | None, space: Space) -> Manner:
    given = options.model_dump(include={*Manner.model_fields}, exclude_none=True)
    if options.ray == "off":
        given["ray"] = None
    usual = Manner(sampler="grid", stopping=False) if space.models else Manner()
    manner = stored.manner if stored else usual
    given["baselines"] = list(dict.fromkeys(manner.baselines + (options.baseline or [])))
    return manner.model_copy(update=given)


def choose_epochs(space: Space, images: int, seconds: float | None, on_gpu: bool) -> int | None:
    """Enough steps to tell candidates apart. A larger budget buys both longer and more trials."""
    varied = {"recipe", "recipe.epochs", "recipe.base", MODEL} & space.vary.keys()
    axes = ({name: value} for name in varied for value in space.vary[name].grid())
    recipes = [space.candidate(params).recipe for params in axes] or [space.candidate({}).recipe]
    if all(recipe.epochs for recipe in recipes) or "recipe.epochs" in varied:
        return None if varied else recipes[0].epochs
    per_epoch, ample = recipes[0].steps_per_epoch(images), (seconds or 0) / _STEPS_BUDGET_S
    steps = min(max(_EPOCHS * per_epoch, _STEPS), 2 * _STEPS) * ample**0.7 if ample >= 1 else _STEPS
    epochs = round(steps * (5 if on_gpu else 1) / per_epoch)
    return min(max(epochs, 1 if seconds else 3), 100)


def settle(
    options: SearchOptions,
    stored: StudySettings | None,
    space: Space,
    data: str,
    dataset: Dataset,
    device: tuple[DeviceOptions, Setup],
    manner: Manner,
    default_epochs: int | None,
    trains_on: str,
) -> StudySettings:
    """The settings of this run. A study refuses what would make its trials incomparable."""
    first = {
        "space_name": "a list of models" if space.models else DEFAULT_SPACE,
        "epochs": default_epochs,
        "seed": 0,
        "metric": space.metric,
        "objective": space.objective,
    }
    given = {
        "space_name": options.space,
        "epochs": options.epochs,
        "seed": options.seed,
        "metric": options.metric,
        "objective": options.objective,
        "max_latency_ms": options.max_latency,
        "max_parameters": options.max_params and max(round(options.max_params * 1e6), 1),
        "max_macs": options.max_flops and max(round(options.max_flops * 1e9 / 2), 1),
    }
    settings = StudySettings(
        **(stored.model_dump(include={*given}) if stored else first)
        | {name: value for name, value in given.items() if value is not None},
        space=space,
        data=data,
        fingerprint=dataset.fingerprint,
        classes=dataset.classes,
        device_options=device[0],
        device=device[1],
        manner=manner,
        trains_on=trains_on,
        images={name: len(split) for name, split in dataset.splits.items()},
        versions={"nasx": __version__} | {name: version(name) for name in ("torch", "timm")},
    )
    if stored:
        _check_comparable(options, stored, settings)
    return settings


def _check_comparable(options: SearchOptions, old: StudySettings, new: StudySettings) -> None:
    differences = [
        f"{name} {getattr(old, name)}, not {getattr(new, name)}"
        for name in ("epochs", "seed", "metric", "objective")
        if getattr(old, name) != getattr(new, name)
    ]
    if old.space.model_dump(exclude={"description"}) != new.space.model_dump(
        exclude={"description"}
    ):
        differences.append(f"another space ({old.space_name}, as it was then)")
    if old.fingerprint != new.fingerprint:
        differences.append(f"other images or labels ({old.data}, as it was then)")
    if differences:
        raise NasxError(
            f"The study '{options.study}' was run with {' and '.join(differences)}. New trials "
            "would not compare with its own, so name a new study."
        )
    if old.device.key != new.device.key and not options.remeasure:
        before, now = old.device.conditions, new.device.conditions
        changes = [f"{key} {before[key]}, now {now[key]}" for key in now if now[key] != before[key]]
        hints = {"power mode": "sudo nvpmodel -m MODE", "clocks locked": "sudo jetson_clocks"}
        commands = [hint for key, hint in hints.items() if before[key] and now[key] != before[key]]
        how = f" ({' and then '.join(commands)}, on the board)" * bool(commands)
        raise NasxError(
            f"The study {shlex.quote(options.study or '')} was timed with {'; '.join(changes)}. "
            f"Restore that{how}, or add --remeasure to time its trials again as things are now."
        )
