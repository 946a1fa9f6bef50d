"""nasx search"""

from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, complain, show_json


@o.with_device_flags
def search(
    *,
    context: Context,
    space: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="See `nasx spaces`. Default: edge_detector, with --data."),
    ] = None,
    data: o.Data = None,
    format: o.Format = None,
    study: Annotated[
        str | None, Option(metavar="NAME", help="An existing study is continued. Default: runN.")
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="Stop when the study has this many.")
    ] = None,
    time: Annotated[
        str | None,
        Option(metavar="20m", help="Stop within this time. Default: 30m; 6m for the demo."),
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="Train every new candidate for so long.")
    ] = None,
    image_size: o.ImageSize = None,
    seed: o.Seed = None,
    parents: Annotated[
        list[str] | None,
        Option(
            "--from",
            metavar="MODEL",
            help="Your model: compare with it, and search its descendants. Repeatable.",
        ),
    ] = None,
    only_descendants: Annotated[
        bool, Option("--only-descendants", help="Search nothing but those of the --from models.")
    ] = False,
    unseen: o.Unseen = False,
    max_latency: Annotated[
        float | None, Option(metavar="MS", help="Goal: the best model within this latency.")
    ] = None,
    min_fps: Annotated[float | None, Option(metavar="FPS", help="The same, as a rate.")] = None,
    speedup: Annotated[
        float | None,
        Option(metavar="X", help="Goal: X times as fast as the first --from or --baseline."),
    ] = None,
    min_ap: Annotated[
        float | None, Option(metavar="AP", help="Goal: the fastest model with this AP, as in 0.4.")
    ] = None,
    require_goal: o.RequireGoal = False,
    max_params: Annotated[
        float | None, Option(metavar="MILLIONS", help="Leave out larger models.")
    ] = None,
    max_flops: Annotated[
        float | None, Option(metavar="BILLIONS", help="Leave out models with more, at 2 per MAC.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="ap (default), ap50 or voc_ap50.")
    ] = None,
    objective: Annotated[
        str | None,
        Option(metavar="COST", help="latency (default), params, flops, size, energy or none."),
    ] = None,
    sampler: o.Sampler = None,
    stopping: Annotated[
        bool | None, Option(help="With --no-stopping, all new candidates get the same training.")
    ] = None,
    baseline: Annotated[
        list[str] | None,
        Option(
            metavar="MODEL", help="To compare with: best.pt, mine.onnx, yolox-nano@320. Repeatable."
        ),
    ] = None,
    finalists: Annotated[
        int | None,
        Option(metavar="K", help="Train K of the best for longer. Default: nasx decides."),
    ] = None,
    finalist_epochs: Annotated[
        int | None, Option(metavar="N", help="Default: as for `nasx train`, if there is time.")
    ] = None,
    workers: Annotated[
        int | None,
        Option(metavar="N", help="Trainings at once. Default: up to 4 a GPU, or one for 4 cores."),
    ] = None,
    cpu: o.Cpu = False,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on this Ray cluster: HOST:PORT or auto.")
    ] = None,
    checkpoint_every: Annotated[
        str | None, Option(metavar="30s", help="At the end of an epoch, once this has passed.")
    ] = None,
    hang_after: Annotated[
        str | None, Option(metavar="30m", help="Fail a trial that is silent for so long.")
    ] = None,
    device: o.DeviceFlags,
    board: o.Board = None,
    remeasure: Annotated[
        bool, Option("--remeasure", help="Continue a study whose device has changed.")
    ] = False,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="These options as YAML. Flags override it.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan and stop.")] = False,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Search for the model that best meets your goal, and the trade-offs around it."""
    from nasx import api
    from nasx.cli.front import check_has_goal, exit_if_missed, show_next_steps, show_results
    from nasx.report.tables import results_json
    from nasx.spec.base import FLAGS

    flags = context.params | {"config": None, "baseline": baseline, "parents": parents}
    # A switch that is left out must not undo what a study file says.
    flags |= {
        switch: flags[switch] or None for switch in ("remeasure", "only_descendants", "unseen")
    }
    base = api.SearchOptions.read(config) if config else api.SearchOptions()
    options = base.changed(
        {k: v for k, v in flags.items() if k in api.SearchOptions.model_fields and v is not None},
        FLAGS,
    )
    if require_goal and not (options.study or options.config):
        check_has_goal(bool(options.max_latency_ms or options.speedup or options.min_ap))
    try:
        with Terminal() as progress:
            outcome = (api.plan if dry_run else api.search)(options, progress)
    except KeyboardInterrupt:
        complain("Interrupted. The work so far is kept; `nasx search --study NAME` carries on.")
        raise Exit(130) from None
    if not isinstance(outcome, api.Results):
        if json:
            settings = outcome.settings.model_dump(mode="json")
            plan = vars(outcome) | {"settings": settings, "budget": dict(outcome.budget)}
            predicted = outcome.settings.device.predicted
            show_json({"plan": plan, "predicted": predicted, "front": [], "trials": []})
        return
    if json:
        show_json(results_json(outcome))
    else:
        show_results(outcome)
        show_next_steps(outcome, report=True)
    if require_goal:
        check_has_goal(outcome.goal_met is not None)
        exit_if_missed([outcome])
    # A baseline that was only scored is no result, unless all else proved too slow.
    has_result = any(trial.trained and not trial.given for trial in outcome.trials)
    is_too_slow = any(trial.state == "over_budget" for trial in outcome.trials)
    if not (has_result or (is_too_slow and outcome.baselines)):
        raise Exit(1)
