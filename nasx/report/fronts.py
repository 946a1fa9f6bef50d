"""The figures of one study's front, or of several."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nasx.report.curves import FORMATS, Panel, Series, plot_panels
from nasx.report.plots import BLUE, COLOURS, GREY, MARKERS, ORANGE
from nasx.report.published import beside_study
from nasx.search.recommendation import Adviser
from nasx.study.results import Results
from nasx.study.trial import Baseline, Status, Trial
from nasx.study.view import COSTS, METRICS


def comparable(studies: Sequence[Results], x: str) -> list[list[Results]]:
    """Groups that share data and metric and, where the cost is a measurement, the device."""
    groups = defaultdict(list)
    for results in studies:
        device = COSTS[x].measured and results.device.key
        groups[results.settings.fingerprint, results.settings.metric, device].append(results)
    return list(groups.values())


def plot_fronts(
    stem: Path,
    studies: Sequence[Results],
    x: str,
    published: bool,
    formats: Sequence[str] = FORMATS,
) -> list[Path]:
    """No files if no study has a front against `x`."""
    groups = comparable([results for results in studies if results.against(x).front], x)
    panels = [_panel(group, x, alone=len(studies) == 1) for group in groups]
    if published and groups and (found := beside_study(groups[0][0], x)):
        if found[1]:
            panels[0].series.extend(found[0].series)
        else:
            panels.append(found[0])
    names = ", ".join(results.study for results in studies)
    title = f"{names}: AP against {COSTS[x].name}"
    return plot_panels(stem, title, panels, formats) if panels else []


def _panel(group: list[Results], x: str, alone: bool) -> Panel:
    cost, settings = COSTS[x], group[0].settings
    about = settings.data_name
    if cost.measured:
        about += f"; {group[0].device.anonymous}"
    metric = "AP (IoU 0.5:0.95)" if settings.metric == "ap" else METRICS[settings.metric]
    advisers = [Adviser(results.against(x)) for results in group]
    if alone:
        series = _whole_study(advisers[0])
    else:
        series = [_front_only(adviser, place) for place, adviser in enumerate(advisers)]
    budget = group[0].max_latency_ms if alone and x == "latency" else None
    about += ". Bars: 95% intervals"
    if cost.measured and group[0].predicted:
        about += f". {group[0].device.caution}"
    return Panel(group[0].cost_label(x), f"Validation {metric}", about, series, budget)


def _whole_study(adviser: Adviser) -> list[Series]:
    results = adviser.results
    on_front = {trial.trial for trial in results.front}
    rest = [trial for trial in results.found if results.cost(trial) and trial.trial not in on_front]
    complete = [trial for trial in rest if trial.complete]
    pruned = [trial for trial in rest if trial.status is Status.PRUNED]
    baselines = [trial for trial in results.baselines if results.cost(trial)]
    # One that is on the front has its name there.
    names = ["" if t.trial in on_front else adviser.title(t)[-24:] for t in baselines]
    return [
        Series("Other trials", _points(results, complete), GREY, hollow=True),
        Series("Stopped early", _points(results, pruned), GREY, "x"),
        _labelled(adviser, "Pareto front, by trial", results.front, BLUE, "o", "steps-post"),
        replace(_labelled(adviser, "Baselines", baselines, ORANGE, "s", ""), labels=names),
    ]


def _front_only(adviser: Adviser, place: int) -> Series:
    """For the study at this place in an overlay."""
    results = adviser.results
    colour, marker = COLOURS[place % len(COLOURS)], MARKERS[place % len(MARKERS)]
    return _labelled(adviser, results.study, results.front, colour, marker, "steps-post")


def _labelled(
    adviser: Adviser, name: str, trials: list[Trial], colour: str, marker: str, line: str
) -> Series:
    labels = [
        adviser.title(t)[-24:] if isinstance(t.origin, Baseline) else str(t.trial) for t in trials
    ]
    intervals = list(map(adviser.noise.interval, trials))
    return Series(
        name, _points(adviser.results, trials), colour, marker, line, False, labels, intervals
    )


def _points(results: Results, trials: list[Trial]) -> list[tuple[float, float]]:
    return [(results.cost(trial) or 0, results.score(trial)) for trial in trials]
