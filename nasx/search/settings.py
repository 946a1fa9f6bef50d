"""From a user's options to a study's settings."""

import os
import shlex

from nasx.common.errors import NasxError
from nasx.data.dataset import Dataset
from nasx.data.demo import DEMO, SIDE
from nasx.devices.records import DeviceOptions, Setup
from nasx.search.options import SearchOptions
from nasx.spec.base import flatten
from nasx.spec.space import Space, load_space
from nasx.study.records import StudySettings

DEFAULT_SPACE = "yoga_scaling"
DEMO_CAPS = {"width": 0.33, "depth": 0.5, "image_size": SIDE}
_STEPS = 300  # a trial, in a search of up to _STEPS_BUDGET_S on a CPU
_STEPS_BUDGET_S = 1200


def choose_space(options: SearchOptions, stored: StudySettings | None, data: str) -> Space:
    if stored and options.space is None:
        return stored.space
    space = load_space(options.space or DEFAULT_SPACE)
    if options.epochs and "recipe.epochs" in space.vary:
        raise NasxError("The space varies recipe.epochs, so --epochs cannot fix them too.")
    if data == DEMO:
        unflipped = {"recipe.augment.flip": 0.0} | flatten(space.set)  # a mirrored digit is none
        return space.capped(DEMO_CAPS).model_copy(update={"set": unflipped})
    return space


def choose_device(options: SearchOptions, stored: StudySettings | None) -> DeviceOptions:
    given = options.device.model_dump(exclude_none=True)
    if "ssh_config" in given:
        given["ssh_config"] = os.path.abspath(os.path.expanduser(given["ssh_config"]))
    if stored and options.remote in (None, stored.device_options.remote):
        return stored.device_options.changed(given)
    return DeviceOptions(**given)


def choose_epochs(space: Space, images: int, seconds: float | None, on_gpu: bool) -> int | None:
    """Enough steps to tell candidates apart. A larger budget buys both longer and more trials."""
    recipe = space.candidate({}).recipe
    if recipe.epochs or "recipe.epochs" in space.vary:
        return None if "recipe.epochs" in space.vary else recipe.epochs
    steps = _STEPS * max((seconds or 0) / _STEPS_BUDGET_S, 1) ** 0.7 * (5 if on_gpu else 1)
    epochs = round(steps / recipe.steps_per_epoch(images))
    return min(max(epochs, 1 if seconds else 3), 100)


def settle(
    options: SearchOptions,
    stored: StudySettings | None,
    space: Space,
    data: str,
    dataset: Dataset,
    device_options: DeviceOptions,
    device: Setup,
    default_epochs: int | None,
) -> StudySettings:
    """The settings of this run. A study refuses what would make its trials incomparable."""
    max_parameters = options.max_params and round(options.max_params * 1e6)
    settings = StudySettings(
        space_name=options.space or (stored.space_name if stored else DEFAULT_SPACE),
        space=space,
        data=data,
        fingerprint=dataset.fingerprint,
        classes=dataset.classes,
        epochs=options.epochs or (stored.epochs if stored else default_epochs),
        seed=options.seed if options.seed is not None else stored.seed if stored else 0,
        max_latency_ms=options.max_latency or (stored.max_latency_ms if stored else None),
        max_parameters=max_parameters or (stored.max_parameters if stored else None),
        device_options=device_options,
        device=device,
    )
    if stored:
        _check_comparable(options, stored, settings)
    return settings


def _check_comparable(options: SearchOptions, old: StudySettings, new: StudySettings) -> None:
    differences = [
        f"{name} {getattr(old, name)}, not {getattr(new, name)}"
        for name in ("epochs", "seed")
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
        raise NasxError(
            f"The study {shlex.quote(options.study or '')} was timed with {'; '.join(changes)}. "
            "Restore that, or add --remeasure to time its trials again as things are now."
        )
