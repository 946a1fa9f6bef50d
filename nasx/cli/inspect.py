"""nasx inspect"""

from nasx.cli import options as o
from nasx.cli.console import show_json, show_table


def inspect(
    model: o.Model,
    classes: o.Classes = None,
    image_size: o.ImageSize = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Show a model's shape, parameters and MACs."""
    from nasx import api
    from nasx.spec.provenance import describe_provenance, provenance_as_json

    found = api.inspect(model, classes=classes, image_size=image_size)
    spec = found.spec
    if json:
        weights_from = provenance_as_json(found.weights_from)
        show_json(
            vars(found) | {"spec": spec.model_dump(mode="json"), "weights_from": weights_from}
        )
        return
    parts = ", ".join(f"{name} {number:,}" for name, number in found.parameters_by_part.items())
    csp, from_timm, rfcr = "depth" in spec.backbone.part.uses, spec.backbone.from_timm, spec.rfcr
    pretrained = spec.backbone.pretrained_blocks
    backbone: dict[str, object] = {
        "repeats": csp and "/".join(map(str, spec.repeats)),
        "Ghost ratio": csp and spec.backbone_ghost_ratio,
        "convolutions": csp and spec.separable and "separable",
        "blocks dropped": spec.backbone.truncate,
        "blocks from ImageNet": from_timm and ("all" if pretrained is None else pretrained),
    }
    neck: dict[str, object] = {
        "fusion": "fusion" in spec.neck.part.uses and spec.neck.fusion,
        "Ghost ratio": "ghost_ratio" in spec.neck.part.uses and spec.neck_ghost_ratio,
        "layers": "repeats" in spec.neck.part.uses and spec.neck.repeats,
    }
    end_to_end = ", end to end" if spec.head.end_to_end else ""
    guess = " (a guess: the file stores no size. Give yours with --image-size)"
    rows = [
        ["Model", model],
        ["Input", "{}x{}".format(*spec.input_wh) + (guess if found.size_is_guess else "")],
        ["Classes", str(found.classes)],
        ["Width", f"{spec.width:g} (channels {', '.join(map(str, spec.channels))})"],
        ["Backbone", spec.backbone.name + _about(backbone | spec.backbone.options)],
        [
            "RFCR",
            f"{rfcr.inputs} inputs, kernel {rfcr.kernel}, width {rfcr.width}"
            if rfcr.inputs
            else "none",
        ],
        ["Neck", spec.neck.kind + _about(neck | spec.neck.options)],
        ["Head", f"{spec.head.kind}{end_to_end}, at strides {', '.join(map(str, spec.strides))}"],
        ["Parameters", f"{found.parameters:,} ({parts})"],
        ["MACs", f"{found.macs:,} ({2 * found.macs / 1e9:.3f} GFLOPs)"],
        ["Weights", describe_provenance(found.weights_from)],
    ]
    show_table(rows, left=2)


def _about(facts: dict[str, object]) -> str:
    return "".join(f", {name} {value}" for name, value in facts.items() if value is not False)
