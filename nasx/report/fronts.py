"""The figures of one study's front, or of several."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from nasx.report.advice import Adviser
from nasx.report.curves import Panel, Series, plot_panels
from nasx.report.plots import BLUE, COLOURS, GREEN, GREY, MARKERS, ORANGE
from nasx.report.published import beside_study
from nasx.study.records import Trial
from nasx.study.results import COSTS, METRICS, Results


def comparable(studies: Sequence[Results], x: str) -> list[list[Results]]:
    """Groups that share data and metric and, where the cost is a measurement, the device."""
    groups = defaultdict(list)
    for results in studies:
        device = COSTS[x].measured and results.device.key
        groups[results.settings.fingerprint, results.settings.metric, device].append(results)
    return list(groups.values())


def plot_fronts(stem: Path, studies: Sequence[Results], x: str, published: bool) -> list[Path]:
    """No files if no study has a front against `x`."""
    groups = comparable([results for results in studies if results.front_on(x)], x)
    panels = [_panel(group, x, alone=len(studies) == 1) for group in groups]
    if published and groups and (found := beside_study(groups[0][0], x)):
        if found[1]:
            panels[0].series.extend(found[0].series)
        else:
            panels.append(found[0])
    names = ", ".join(results.study for results in studies)
    return plot_panels(stem, f"{names}: AP against {COSTS[x].name}", panels) if panels else []


def _panel(group: list[Results], x: str, alone: bool) -> Panel:
    cost, settings = COSTS[x], group[0].settings
    about = settings.data_name
    about += f", {settings.epochs} epochs a trial" * bool(alone and settings.epochs)
    about += f"; {group[0].device}" * cost.measured + ". Bars: 95% intervals"
    metric = METRICS[settings.metric] + " (IoU 0.5:0.95)" * (settings.metric == "ap")
    series = [one for i, results in enumerate(group) for one in _series(results, x, i, alone)]
    return Panel(cost.label, f"Validation {metric}", about, series)


def _series(results: Results, x: str, number: int, alone: bool) -> list[Series]:
    adviser, cost = Adviser(results), COSTS[x].of

    def points(trials: list[Trial]) -> list[tuple[float, float]]:
        return [(cost(trial) or 0, results.score(trial)) for trial in trials]

    def marked(name: str, trials: list[Trial], colour: str, marker: str, line: str) -> Series:
        labels = [str(t.name)[-24:] if t.role == "baseline" else str(t.trial) for t in trials]
        intervals = list(map(adviser.interval, trials))
        return Series(name, points(trials), colour, marker, line, False, labels, intervals)

    front, finalists = results.front_on(x), results.front_on(x, "finalist")
    if not alone:
        name = results.study + f" ({results.settings.epochs} epochs)" * bool(
            results.settings.epochs
        )
        colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
        return [
            marked(name, front, colour, marker, "steps-post"),
            marked(f"{results.study}, finalists", finalists, colour, "*", ""),
        ]
    on_front = {trial.trial for trial in front}
    rest = [t for t in results.trials if t.role == "search" and cost(t) and t.trial not in on_front]
    return [
        Series(
            "Other trials", points([t for t in rest if t.state == "complete"]), GREY, hollow=True
        ),
        Series("Stopped early", points([t for t in rest if t.projected is not None]), GREY, "x"),
        marked("Pareto front, by trial", front, BLUE, "o", "steps-post"),
        marked("Finalists, trained in full", finalists, GREEN, "D", "steps-post"),
        marked("Baselines", [t for t in results.baselines if cost(t)], ORANGE, "s", ""),
    ]
