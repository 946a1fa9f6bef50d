"""The second half of getting a search ready: its data, its baselines, its costs and its plan.

Whatever else can be wrong is found here, before anything of a study is written.
"""

import math
import time
from dataclasses import dataclass
from functools import reduce

from nasx.artifacts.lookup import trial_model
from nasx.common.errors import NasxError
from nasx.common.progress import Progress
from nasx.data.dataset import Dataset
from nasx.data.loading import load_for_training
from nasx.data.mirroring import describe_flips
from nasx.data.seen import SeenImages, for_training_after
from nasx.data.summary import announce
from nasx.devices.graph_work import work_of
from nasx.search.budget import choose_budget
from nasx.search.connections import Connections
from nasx.search.costs.estimates import CostEstimates
from nasx.search.parents import Family, family_of, missing_weights
from nasx.search.plan import Plan, expectation
from nasx.search.sampling.chooser import Chooser
from nasx.search.sampling.pool import Pool
from nasx.search.scheduling.scheduler import Scheduler
from nasx.search.settings import settle
from nasx.search.sources.base import NewTrial
from nasx.search.sources.baselines import GivenBaseline, UntrainedBaseline, new_baselines
from nasx.search.tasks.study_data import CheckData, StudyData
from nasx.search.tasks.training import TimeStep
from nasx.search.user_models import UserModels
from nasx.spec.space import Space
from nasx.study.folder import Study
from nasx.study.settings import StudySettings
from nasx.study.trial import Trial


@dataclass(frozen=True)
class Preparation:
    """A search's plan, and the parts that were made on the way to it."""

    plan: Plan
    dataset: Dataset
    data: StudyData
    given_baselines: list[NewTrial]  # They are scored already.
    untrained_baselines: list[NewTrial]
    family: Family
    scheduler: Scheduler


def prepare(connections: Connections, progress: Progress) -> Preparation:
    """Read the data, score the user's models, time a few training steps, and make the plan."""
    study, executor, options = connections.study, connections.executor, connections.options
    trials = study.stored_trials()
    loaded = load_for_training(connections.data, progress)
    if connections.stored and connections.stored.began_before_format_4 and not options.unseen:
        _check_stored_baselines(study, trials, loaded)
    models = UserModels(loaded, unseen=options.unseen, progress=progress)
    names = connections.method.baselines
    given, untrained = new_baselines(names, options.compared_with, trials, models, progress)
    # A study's validation split is fixed when it begins, so only its first baselines shape it.
    seen = study.seen_by_baselines() if connections.stored else _seen_by_any(given)
    dataset = for_training_after(loaded, seen, "a baseline")
    for baseline in given:
        baseline.check_fair(loaded, dataset)
    family = family_of(connections.space, options, connections.stored, models)
    announce(dataset, _image_sizes(family.space), progress)
    missing = missing_weights(family.space, progress)

    data = StudyData(connections.data, dataset.fingerprint, dataset.contents, seen)
    executor.start(CheckData(data))
    earlier = study.budget() if connections.stored else None
    device = connections.device.setup
    budget = choose_budget(options, earlier, family.space, connections.data, device)
    settings = settle(connections, family.space, dataset, budget, missing)
    scored = [baseline.request(settings, dataset, progress) for baseline in given]

    progress.status("Timing a few training steps")
    pool = Pool(settings, dataset.aspect, budget.trials or 0)
    costs = CostEstimates(pool, dataset, device, since_s=budget.study_s)
    costs.calibrate(lambda candidate: executor.call(TimeStep(candidate, data)))
    first_number = max(study.trial_numbers(), default=-1) + 1
    chooser = Chooser(settings, pool, costs, first_number, connections.sampler)
    _check_size_limits(settings, costs)

    finished = sum(trial.counts and not (trial.in_progress or trial.resumable) for trial in trials)
    most_trials = int(max(min(budget.trials or math.inf, len(pool)) - finished, 0))
    spent_s = time.monotonic() - connections.started
    spent_s += sum(costs.training_seconds(each.candidate(settings)) for each in untrained)
    estimates = costs.of_pool().seconds
    expected = expectation(settings, budget, estimates, most_trials, spent_s, executor.slots)
    flips = describe_flips(dataset.classes, {each.recipe.augment.flip for each in pool.candidates})
    # A study that goes on has its own timings, which say more than the prior does.
    reach = () if connections.stored else _out_of_reach(settings, costs, [*given, *untrained])
    return Preparation(
        Plan(study.name, settings, budget, finished, *expected, flips, *reach),
        dataset,
        data,
        scored,
        [baseline.request(settings) for baseline in untrained],
        family,
        Scheduler(settings, budget, pool, costs, chooser),
    )


def _check_stored_baselines(study: Study, trials: list[Trial], loaded: Dataset) -> None:
    """A study of a format before 4 may have scored a model on its own training images."""
    if not (loaded.val_is_drawn or loaded.split("all").traits["copied"].any()):
        return
    for trial in trials:
        if trial.given and trial_model(study, trial.trial).predictor().seen.may_know(loaded):
            raise NasxError(
                f"This study scores on images that {trial.name} may have trained on, since nasx "
                "drew its split or the training split has copies of them. If that model has "
                "trained on none of this data, add --unseen. Otherwise start a new study."
            )


def _check_size_limits(settings: StudySettings, costs: CostEstimates) -> None:
    """Refuse a limit that not even the smallest candidates meet."""
    for name, limit, flag, scale, unit in (
        ("parameters", settings.max_parameters, "--max-params", 1e-6, "million parameters"),
        ("macs", settings.max_macs, "--max-flops", 2e-9, "GFLOPs"),
    ):
        if limit and (smallest := getattr(costs.least(name, limit), name)[0]) > limit:
            raise NasxError(
                f"No candidate is within {flag}: the smallest found has "
                f"{smallest * scale:.3g} {unit}."
            )


def _out_of_reach(
    settings: StudySettings, costs: CostEstimates, named: list[GivenBaseline | UntrainedBaseline]
) -> tuple[float, ...]:
    """The fastest candidate's latency and the goal's, if it is too slow by over a deviation."""
    device, goal_ms = settings.device, settings.max_latency_ms or math.inf
    first = next((each for each in named if each.name == settings.method.baselines[0]), None)
    if first and settings.speedup:
        if isinstance(first, GivenBaseline):
            work = work_of(first.graph)
        else:
            work = costs.operations(first.spec).inference
        first_ms = math.inf if work is None else float(work @ device.latency_prior.rates)
        goal_ms = min(goal_ms, first_ms / settings.speedup)
    if goal_ms == math.inf or not device.traits.builds_engine:
        return ()
    fastest = costs.least("latency_ms", goal_ms)
    return (float(fastest.latency_ms[0]), goal_ms) if fastest.overshoot(goal_ms)[0] > 1 else ()


def _seen_by_any(baselines: list[GivenBaseline]) -> SeenImages:
    return reduce(SeenImages.joined, (baseline.seen for baseline in baselines), SeenImages.none())


def _image_sizes(space: Space) -> list[int | str]:
    """The smallest, a middling and the largest of the space, or those of a list of models."""
    axis = space.vary.get("image_size")
    points = [{"image_size": axis.at(share)} for share in (0, 0.5, 1)] if axis else [{}]
    if space.models:
        points = space.grid()
    return list(dict.fromkeys(space.candidate(point).image_size for point in points))
