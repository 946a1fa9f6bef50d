"""nasx data"""

from typing import Annotated

from typer import Argument, Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, show, show_json, show_table


def data(
    path: Annotated[
        str, Argument(metavar="PATH", help="A folder, a .zip, a data.yaml or a file of labels.")
    ],
    image_size: Annotated[
        list[str] | None,
        Option(metavar="N", help="Sizes to check boxes at. Default: 160, 320, 640."),
    ] = None,
    format: o.Format = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Check a dataset, and draw samples with their boxes."""
    from nasx import api
    from nasx.api.datasets import USUAL_SIZES
    from nasx.data.source import FORMATS, in_format
    from nasx.data.summary import account_lines, problem_lines

    with Terminal() as progress:
        report = api.check_data(
            in_format(path, format) or path,
            image_sizes=image_size or USUAL_SIZES,
            progress=progress,
        )
    dataset = report.dataset
    splits = {n: {"images": len(s), "boxes": len(s.boxes)} for n, s in dataset.splits.items()}
    if json:
        about = {"format": dataset.format, "classes": dataset.classes, "splits": splits}
        found = {"near_copies": dataset.near_copies, "range_16_bit": dataset.pixel_range}
        problems = [vars(problem) | {"message": str(problem)} for problem in dataset.problems]
        account = list(map(vars, dataset.account))
        rest = {key: value for key, value in vars(report).items() if key != "dataset"}
        show_json({**about, **found, "problems": problems, "account": account, **rest})
        return
    show(f"{dataset.path}: {FORMATS[dataset.format]}", "")
    rows = [["", *splits]]
    for kind in ("images", "boxes"):
        rows.append([kind, *(f"{split[kind]:,}" for split in splits.values())])
    for label, name in enumerate(dataset.classes):
        cells = [f"{counts[label]:,}" for counts in report.class_counts.values()]
        rows.append([f"  {name}", *cells])
    show_table(rows)
    sizes = ", ".join(f"{number:,} {name}" for name, number in report.box_sizes.items())
    show("", f"Box sizes: {sizes} (COCO's limits: 32 and 96 px)", *report.caveats, "")
    show(*account_lines(dataset), "")
    show(*problem_lines(dataset.problems, dataset.root, examples=10) or ["No problems found."])
    show("", f"Samples: {report.picture}")
