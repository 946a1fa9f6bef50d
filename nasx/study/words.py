"""Figures, models and axes in the words that a person would use."""

from decimal import ROUND_CEILING, Decimal
from pathlib import Path

from nasx.common.progress import count
from nasx.spec.axis import Params, Value
from nasx.spec.descent import CHILD, NO_PARENT, PARENT, has_lower_rate
from nasx.spec.space import MODEL, SEED
from nasx.study.settings import StudySettings
from nasx.study.trial import Baseline, Stage, Trial

_MOST_TRAITS = 3  # in a name. The rest are on the page, and in the tables' files.
_AXES = {
    "image_size": "input size",
    "backbone.name": "backbone",
    "backbone.truncate": "blocks cut",
    "neck.kind": "neck",
    "neck.fusion": "fusion",
    "head.kind": "head",
    "head.scales": "scales",
    "child.scales": "scales",
    "child.max_stride": "coarsest output",
    "child.truncate": "last stage's parts cut",
    "rfcr.inputs": "RFCR inputs",
    "child.rfcr_inputs": "RFCR inputs",
    PARENT: "starting model",
}
_USUAL: dict[str, Value] = {"ghost_ratio": 1, "fusion": "concat", "inputs": 0, "truncate": 0}


def milliseconds(latency_ms: float | None) -> str:
    """Rounded up, so that a budget of what is printed always admits the model."""
    return str(Decimal(str(latency_ms or 0)).quantize(Decimal("0.01"), ROUND_CEILING))


def latency_words(trial: Trial) -> str:
    """A trial's latency in a sentence."""
    return f"{milliseconds(trial.latency_ms)} ms" + (" (predicted)" if trial.predicted else "")


def axis_words(axis: str) -> str:
    """What to call an axis of a space."""
    kind, _, stride = axis.removeprefix(CHILD).rpartition("_")
    if axis.startswith(CHILD) and stride.isdecimal():
        return f"{kind} at stride {stride}"
    plain = axis.removeprefix(CHILD).removeprefix("recipe.").replace(".", " ").replace("_", " ")
    return _AXES.get(axis) or plain.replace("ghost", "Ghost").replace("rfcr", "RFCR")


def value_words(value: Value) -> str:
    """A value on an axis."""
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def model_name(trial: Trial, settings: StudySettings) -> str:
    """A short name, such as 'yours at 320x256, narrower deep layers'. It has no folders."""
    if isinstance(trial.origin, Baseline):
        return Path(trial.origin.name).name
    params = {axis: value for axis, value in trial.params.items() if axis != "image_size"}
    if MODEL in params:
        return f"{params[MODEL]}, seed {params.get(SEED, settings.seed)}"
    parent = settings.space.parent(params)
    start = params.pop(PARENT, NO_PARENT)
    if parent:
        is_yours = parent.content and parent.baseline in settings.method.baselines[:1]
        start, traits = "yours" if is_yours else start, _changes(params)
    else:
        start = params.pop("backbone.name", settings.space.base)
        traits = [trait for item in params.items() if (trait := _trait(*item))]
    return ", ".join([f"{start} at {trial.input_size}", *traits[:_MOST_TRAITS]])


def training_words(trial: Trial) -> str:
    """How far it was trained, for a table's cell."""
    if trial.given:
        return "as given"
    if trial.stage is Stage.INHERITED:
        return "inherited" if trial.parent is None else f"{trial.parent} resized"
    if trial.epochs_before:
        return f"{trial.epochs_before}+{trial.epochs_shown} epochs"
    return count(trial.epochs_shown, "epoch")


def _changes(params: Params) -> list[str]:
    early = params.keys() & {"child.width_4", "child.width_8"}
    deep = params.keys() & {"child.width_16", "child.width_32"}
    changes = {
        "lower learning rate": has_lower_rate(params),
        "narrower": early and deep,
        "narrower early layers": early and not deep,
        "narrower deep layers": "child.width_16" in deep and not early,
        "narrower last stage": deep == {"child.width_32"} and not early,
        "fewer blocks": any(axis.startswith(CHILD) and "blocks" in axis for axis in params),
        "truncated": "child.truncate" in params,
        "shallower head": "child.tower_depth" in params,
        "outputs from stride 16": params.get("child.scales") == 2,
        "outputs from stride 8": params.get("child.scales") == 3,
        "an output at stride 4": params.get("child.scales") == 4,
        "no output at stride 32": "child.max_stride" in params,
        "Ghost": "child.ghost_ratio" in params,
        "RFCR": "child.rfcr_inputs" in params,
    }
    others = (_trait(*item) for item in params.items() if not item[0].startswith(CHILD))
    return [*(words for words, applies in changes.items() if applies), *filter(None, others)]


def _trait(axis: str, value: Value) -> str | None:
    """None where the value is the plain one, which a name need not mention."""
    field = axis.rpartition(".")[2]
    if field in _USUAL and _USUAL[field] == value:
        return None
    if field == "ghost_ratio":
        return "Ghost" if axis == field else f"Ghost {axis.partition('.')[0]}"
    if isinstance(value, str):
        return f"{value} {axis_words(axis)}"
    return f"{axis_words(axis)} {value_words(value)}"
