"""Changed copies of YOLOv5's and Ultralytics' checkpoints, made without their code."""

import sys
import types
import zipfile
from pathlib import Path
from unittest import mock

import torch

_SET = b"c__builtin__\nset\n"
_SET_BY_DILL = b"cdill._dill\n_load_type\nX\x03\x00\x00\x00set\x85R"


def changed_copy(source, target, attributes=(), **entries):
    """With these further `entries`, and these `attributes` on its network."""
    modules = {}
    for name in torch.serialization.get_unsafe_globals_in_checkpoint(source):
        *parts, kind = name.split(".")
        if parts[0] in ("models", "ultralytics"):
            for depth in range(1, len(parts) + 1):
                path = ".".join(parts[:depth])
                module = modules.setdefault(path, types.ModuleType(path))
            setattr(module, kind, type(kind, (torch.nn.Module,), {"__module__": path}))
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    with mock.patch.dict(sys.modules, modules):
        checkpoint = torch.load(source, weights_only=False)
        vars(checkpoint["ema"] or checkpoint["model"]).update(attributes)
        torch.save(checkpoint | entries, target)
    return Path(target)


def as_saved_by_dill(source, target):
    """dill gets the class of each module's set by a call, where pickle names it."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith("/data.pkl"):
                assert _SET in content
                content = content.replace(_SET, _SET_BY_DILL)
            new.writestr(name, content)
    return Path(target)
