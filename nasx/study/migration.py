"""Reading studies of earlier formats. Their files are rewritten only when a study is continued."""

import re
from typing import Any

from nasx.common.files import digest
from nasx.data.demo import DEMO
from nasx.study.trial import Stage, Status
from nasx.study.trial_folder import TrialFolder

_STATUSES = {
    "running": Status.RUNNING,
    "complete": Status.TRAINED,
    "untimed": Status.TRAINED,
    "stopped": Status.PAUSED,
    "over_budget": Status.REJECTED,
    "failed": Status.FAILED,
}
_FINALIST_NAME = re.compile(r"trial (\d+), (\d+) epochs")


def upgraded_settings(values: dict[str, Any]) -> dict[str, Any]:
    """A study's settings as the present format has them."""
    if "manner" in values:
        values["method"] = values.pop("manner")
    if values.get("format", 1) < 4:
        # Its trials were scored that way, and new ones must compare with them.
        values["antialias"] = True
    # The demo's space switched flips off itself. Its class names do that now.
    if values.get("format", 1) < 3 and values.get("data") == DEMO:
        changes = values.get("space", {}).get("set", {})
        if changes.get("recipe.augment.flip") == 0:
            del changes["recipe.augment.flip"]
    return values


def upgraded_trial(values: dict[str, Any], folder: TrialFolder) -> dict[str, Any]:
    """A trial's record as format 3 has it. One that is in that format already is left alone."""
    if "status" in values:
        return values
    values = dict(values)
    status = _STATUSES[values.pop("state")]
    if status is Status.PAUSED and values.get("projected") is not None:
        status = Status.PRUNED
    resumable = values.pop("resumable", False)
    values |= {"status": status, "awaits_weights": resumable and status is Status.FAILED}

    if status is Status.TRAINED and not values.get("epochs_done"):
        # Format 1 kept no count of them.
        values["epochs_done"] = len(folder.history()) or None

    role, name, key = values.pop("role", "search"), values.pop("name", None), values.pop("key")
    if role == "search":
        return values | {"origin": {"kind": "sampled"}, "stage": Stage.SHORT}
    if role == "finalist":
        parent, epochs = _FINALIST_NAME.findall(name)[0]
        origin = {"kind": "promoted", "parent": parent}
        return values | {"origin": origin, "stage": Stage.FULL, "epochs": epochs}
    if key:
        origin = {"kind": "baseline", "name": name, "content": folder.candidate().shape_key}
        return values | {"origin": origin, "stage": Stage.SHORT}
    return values | _given_baseline(name, folder)


def _given_baseline(name: str, folder: TrialFolder) -> dict[str, Any]:
    from nasx.deploy.onnx.counts import count_onnx
    from nasx.deploy.onnx.file import load_onnx

    file = folder.onnx()
    content = digest(file.read_bytes()) if file else ""
    parameters, macs = count_onnx(load_onnx(file)) if file else (None, None)
    origin = {"kind": "baseline", "name": name, "content": content}
    return {"origin": origin, "stage": Stage.AS_GIVEN, "parameters": parameters, "macs": macs}
