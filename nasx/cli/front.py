"""A study's front in the terminal."""

import shlex
import textwrap

from nasx.cli.console import show, show_table
from nasx.data.summary import describe_near_copies
from nasx.report.advice import Adviser, commands_for
from nasx.report.answer import answer, describe_missing_weights
from nasx.report.tables import axis_table, figure_table
from nasx.spec.provenance import describe_provenance
from nasx.study.results import Results
from nasx.study.trial import Trial
from nasx.study.view import COSTS, METRICS

_COLUMNS = 80


def _say(text: str, indent: str = "") -> None:
    show(textwrap.fill(text, _COLUMNS, initial_indent=indent, subsequent_indent=indent))


def show_results(results: Results) -> None:
    """Each device's front, the verdicts on the baselines, and the model to ship."""
    demo = ", on generated demo data" if results.settings.is_demo else ""
    metric = METRICS[results.settings.metric]
    show("")
    _say(f"Study {results.study}: {results.tally}{demo}")
    for file in results.damaged:
        show(f"{file} is damaged, and is left out.")
    for view in (results, *results.other_devices):
        adviser = Adviser(view)
        show("")
        _say(f"{metric} against {COSTS[view.x].name}, timed on {view.device}")
        if view.front:
            _show_points(adviser, view.front)
        else:
            _say(_why_empty(view))
        if view.finalists:
            show("", "Finalists, on a long schedule:")
            _show_points(adviser, view.finalists)
        for verdict in adviser.verdicts():
            show("")
            _say(verdict)
    if results.front:
        show("")
        _say(
            f"{metric} is on the validation split, in FP32, after the epochs shown; ~ "
            "marks one within noise of a cheaper model's. Latency is the median for the network "
            "only, and IQR its spread."
        )
    near_copies = describe_near_copies(results.settings.near_copies)
    if near_copies:
        _say(near_copies)
    missing_weights = describe_missing_weights(results.settings)
    if missing_weights:
        _say(missing_weights)
    error = results.latency_error()
    if error:
        _say(f"The latency model was off by {error[0]:.0%} on the last {error[1]} new candidates.")
    _show_untimed(results)
    _show_recommendation(results)


def _show_points(adviser: Adviser, points: list[Trial]) -> None:
    """The axes go beside the figures where they fit, and else below them."""
    figures, axes = figure_table(adviser, points), axis_table(adviser.results, points)
    short = [name.split(".")[-1].removesuffix("_ratio") for name in axes[0]]
    wide = [a + b for a, b in zip(figures, [short, *axes[1:]], strict=True)]
    width = sum(max(map(len, column)) + 1 for column in zip(*wide, strict=True)) - 1
    fits = width <= _COLUMNS and len(set(short)) == len(short)
    show_table(wide if fits else figures, left=0)
    for trial, row in zip(points, axes[1:], strict=True):
        values = " ".join(f"{n}={v}" for n, v in zip(axes[0], row, strict=True) if v)
        if not fits:
            start = f"{trial.trial:>5}: "
            show(textwrap.fill(values, _COLUMNS, initial_indent=start, subsequent_indent=" " * 7))
    for trial in points:
        if trial.measurement and trial.measurement.flags:
            show(f"* trial {trial.trial}: {', '.join(trial.measurement.flags)}")


def _show_recommendation(results: Results) -> None:
    adviser = Adviser(results)
    advice, nothing_learnt = adviser.recommendation, adviser.nothing_learnt()
    if nothing_learnt:
        show("")
        _say(nothing_learnt if advice else f"Nothing to recommend. {nothing_learnt}")
    in_short = answer(adviser)
    if in_short:
        show("")
        _say(in_short)
    if advice:
        trial = advice.trial
        show("")
        _say(
            f"{'Keep yours' if trial.given else 'Recommended'}: {adviser.title(trial)}, with "
            f"{METRICS[results.settings.metric]} {results.score(trial):.3f} at "
            f"{trial.latency_ms:.2f} ms. {advice.reason}"
        )
        if trial.weights_from and not trial.given:
            _say(f"Its weights come {describe_provenance(trial.weights_from)}.")
        show(*(f"  {command}" for command in commands_for(results.study, trial)))


def _show_untimed(results: Results) -> None:
    untimed = [trial for trial in results.trials if trial.untimed]
    errors = {trial.trial: trial.timing_errors.get(results.device.key) for trial in untimed}
    for number, error in errors.items():
        if error:
            _say(f"Trial {number} could not be timed: {error}")
    if None in errors.values():
        flags = f"--study {shlex.quote(results.study)} --trials {results.counted or 1}"
        show(f"To time the untimed trials, run: nasx search {flags}")


def _why_empty(results: Results) -> str:
    timed = [trial for trial in results.sampled if trial.latency_ms]
    limit = results.max_latency_ms
    if limit and timed and not any(t.complete and results.within_limit(t) for t in timed):
        fastest = min(timed, key=lambda trial: trial.latency_ms or 0)
        return (
            f"No trained model is within {limit:.4g} ms. The fastest found is trial "
            f"{fastest.trial}, at {fastest.latency_ms:.2f} ms."
        )
    if results.against("latency").front:
        return f"This device reports no {COSTS[results.x].name}."
    reasons = [trial.reason for trial in results.trials if trial.reason]
    return "No trial is both trained and timed yet." + "".join(
        f" The last to end: {r}" for r in reasons[-1:]
    )


def show_next_steps(results: Results, *, report: bool) -> None:
    """The commands that usually follow. `report` includes the one that writes the report."""
    study = shlex.quote(results.study)
    steps = [(f"nasx pareto --study {study}", "the report")] if report else []
    if results.settings.space.models:
        steps.append((f"nasx reproduce --study {study}", "beside the papers"))
    else:
        steps.append((f"nasx search --study {study} --time 20m", "search further"))
    show("", "Next:")
    show_table([[f"  {command}", f"# {what}"] for command, what in steps], left=2)
