"""Parts of the user's own, and models as torch modules. docs/extending.md has examples."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nasx.artifacts.lookup import resolve
from nasx.spec.custom import register

if TYPE_CHECKING:
    from nasx.models.detector import Decoding


def register_backbone(name: str, backbone: Callable[..., Any]) -> None:
    """`backbone(spec, **options)` gives a module that turns images into maps by stride."""
    register("backbone", name, backbone)


def register_neck(name: str, neck: Callable[..., Any]) -> None:
    """`neck(spec, channels, classes, **options)` gives a module that turns maps into maps."""
    register("neck", name, neck)


def register_head(name: str, head: Callable[..., Any]) -> None:
    """`head(spec, channels, classes, **options)` gives a `nasx.api.nn.Head`."""
    register("head", name, head)


def register_loss(name: str, loss: Callable[..., Any]) -> None:
    """`loss(logits, objects, head, recipe)` gives the box, objectness and class terms."""
    register("loss", name, loss)


def load(model: str | Path, *, classes: int | None = None) -> "Decoding":
    """A model as an `nn.Module` in inference mode, on the CPU. Its `classes` are their names.

    A preset gets its COCO weights if it has any, unless `classes` is given.
    """
    from nasx.models.detector import Decoding

    found = resolve(model).as_network("load")
    found.check_finished()
    if classes is None:
        found = found.with_coco_weights()
    return Decoding(*found.detector(classes)).eval()
