"""nasx inspect"""

from nasx.cli import options as o
from nasx.cli.console import show_json, show_table


def inspect(
    model: o.Model, classes: o.Classes = None, image_size: o.ImageSize = None, json: o.Json = False
) -> None:
    """Show a model's shape, parameters and MACs."""
    from nasx import api

    found = api.inspect(model, classes=classes, image_size=image_size)
    spec = found.spec
    if json:
        show_json(vars(found) | {"spec": spec.model_dump(mode="json")})
        return
    parts = ", ".join(f"{name} {number:,}" for name, number in found.parameters_by_part.items())
    rows = [
        ["Model", model],
        ["Input", "{}x{}".format(*spec.input_wh)],
        ["Classes", str(found.classes)],
        ["Width", f"{spec.width:g} (channels {', '.join(map(str, spec.channels))})"],
        ["Depth", f"{spec.depth:g} (repeats {', '.join(map(str, spec.repeats))})"],
        ["Ghost ratio", f"backbone {spec.backbone_ghost_ratio}, neck {spec.neck_ghost_ratio}"],
        ["Fusion", spec.neck.fusion],
        ["Parameters", f"{found.parameters:,} ({parts})"],
        ["MACs", f"{found.macs:,} ({2 * found.macs / 1e9:.3f} GFLOPs)"],
    ]
    show_table(rows, left=2)
