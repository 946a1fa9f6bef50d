"""nasx train"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, complain, show, show_json
from nasx.common.progress import duration


def train(
    model: o.Model,
    data: o.Data = None,
    epochs: Annotated[
        int | None,
        Option(metavar="N", help="Default: by the data's size. More continue a trained model."),
    ] = None,
    image_size: o.ImageSize = None,
    batch_size: Annotated[
        int | None, Option(metavar="N", help="For each process. Default: 8, or more on a GPU.")
    ] = None,
    recipe: Annotated[
        str | None,
        Option(metavar="NAME", help="short, finetune, refine, or a paper's such as yoga-n."),
    ] = None,
    seed: o.Seed = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Default: a new folder in models/.")
    ] = None,
    init: Annotated[
        str | None, Option(metavar="MODEL", help="Start from this trained model's weights.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Carry on an interrupted training.")] = False,
    unseen: o.Unseen = False,
    cpu: o.Cpu = False,
    format: o.Format = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Train a preset, a spec or a trial in full, or fine-tune your own YOLO."""
    from nasx import api
    from nasx.data.source import in_format
    from nasx.data.summary import describe_near_copies
    from nasx.metrics.misreads import LEAST_SCORE

    data = in_format(data, format)
    try:
        with Terminal() as progress:
            done = api.train(
                model,
                data,
                epochs=epochs,
                image_size=image_size,
                batch_size=batch_size,
                recipe=recipe,
                seed=seed,
                out=out,
                init=init,
                resume=resume,
                unseen=unseen,
                progress=progress,
            )
    except KeyboardInterrupt:
        complain("Interrupted. The same command with --resume carries on from the last epoch.")
        raise Exit(130) from None
    if done.rank:
        return
    if json:
        show_json(vars(done))
        return
    folder = shlex.quote(str(done.folder))
    when = f"at epoch {done.best_epoch} of {done.epochs}"
    if not done.best_epoch:
        when = f"before training. No epoch did better, and the last has {done.last_ap:.3f}"
    show(
        "",
        f"Validation AP {done.ap:.3f}, AP50 {done.ap50:.3f}, {when}. It took "
        f"{duration(done.seconds)}.",
        f"The weights and history.png are in {done.folder}.",
    )
    near_copies = describe_near_copies({"val": done.near_copies})
    if near_copies:
        show(near_copies)
    if done.ap_without_near_copies is not None:
        show(f"Without them it is {done.ap_without_near_copies:.3f}.")
    if done.ap < LEAST_SCORE:
        show(
            "It has learnt nothing. Check the labels with `nasx data`, and then try more --epochs,",
            "or a larger --image-size if the objects are small.",
        )
    else:
        show("", "Next:", f"  nasx predict {folder} IMAGE", f"  nasx export {folder}")
