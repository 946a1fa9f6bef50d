"""A study's results in the terminal."""

import shlex
import textwrap
from collections.abc import Sequence

from typer import Exit

from nasx.cli.console import show
from nasx.common.errors import NasxError
from nasx.data.summary import describe_near_copies
from nasx.report.answer import (
    baseline_verdicts,
    describe_missing_weights,
    goal_in_force,
    nothing_learnt,
    verdict,
)
from nasx.report.outlook import outlook
from nasx.report.tables import listed, overview_table
from nasx.search.recommendation import Adviser
from nasx.spec.provenance import describe_provenance
from nasx.study.results import Results
from nasx.study.view import COSTS, METRICS

_COLUMNS, _LEAST_NAME = 80, 20
_GOAL_MISSED = 3  # the exit status


def _say(text: str) -> None:
    show(textwrap.fill(text, _COLUMNS))


def show_results(results: Results) -> None:
    """Each device's models, and at the end the one to ship."""
    demo = ", on generated demo data" if results.settings.is_demo else ""
    metric = METRICS[results.settings.metric]
    show("")
    _say(f"Study {results.study}: {results.tally}{demo}")
    for file in results.damaged:
        show(f"{file} is damaged, and is left out.")
    for view in (results, *results.other_devices):
        adviser = Adviser(view)
        show("")
        where = "for" if view.predicted else "timed on"
        _say(f"{metric} against {COSTS[view.x].name}, {where} {view.device}")
        _show_models(adviser)
        if view.device.caution:
            _say(view.device.caution)
        for text in baseline_verdicts(adviser):
            show("")
            _say(text)
    remarks = [
        results.front
        and f"{metric} is on the validation split, in FP32; ~ marks one within noise of a cheaper "
        "model's. ms is the median for the network only.",
        describe_near_copies(results.settings.near_copies),
        describe_missing_weights(results.settings),
    ]
    if any(remarks):
        show("")
        _say(" ".join(remark for remark in remarks if isinstance(remark, str)))
    _show_untimed(results)
    _show_verdict(Adviser(results))


def _show_models(adviser: Adviser) -> None:
    """A long name goes on under itself."""
    rows, results = overview_table(adviser), adviser.results
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    for *cells, name in rows:
        start = "  ".join(map(str.rjust, cells, widths)) + "  "
        width = max(_COLUMNS, len(start) + _LEAST_NAME)
        show(textwrap.fill(name, width, initial_indent=start, subsequent_indent=" " * len(start)))
    for trial in listed(results):
        if trial.measurement and trial.measurement.flags:
            show(f"* trial {trial.trial}: {', '.join(trial.measurement.flags)}")


def _show_verdict(adviser: Adviser) -> None:
    results, found, advice = adviser.results, verdict(adviser), adviser.recommendation
    goal, finding = goal_in_force(results), nothing_learnt(adviser)
    show("")
    if advice and finding:
        _say(finding)
    if goal and results.overhead_ms:
        goal += f", which is what your pipeline's {results.overhead_ms:g} ms leave"
    if goal:
        _say(f"Goal: {goal}")
    _say(found.headline)
    _say(" ".join(found.lines))
    if found.warning:
        _say(found.warning)
    if advice and advice.trial.weights_from and not advice.trial.given:
        _say(f"Its weights come {describe_provenance(advice.trial.weights_from)}.")
    for command in found.commands:
        show(f"  {command}")


def _show_untimed(results: Results) -> None:
    untimed = [trial for trial in results.trials if trial.untimed]
    errors = {trial.trial: trial.timing_errors.get(results.device.key) for trial in untimed}
    for number, error in errors.items():
        if error:
            _say(f"Trial {number} could not be timed: {error}")
    if None in errors.values():
        flags = f"--study {shlex.quote(results.study)} --trials {results.counted or 1}"
        show(f"To time the untimed trials, run: nasx search {flags}")


def check_has_goal(has_goal: bool) -> None:
    """For --require-goal, which could never fail without one."""
    if not has_goal:
        raise NasxError("--require-goal needs a goal: --max-latency, --speedup or --min-ap.")


def exit_if_missed(studies: Sequence[Results]) -> None:
    if not all(Adviser(results).goal_met for results in studies):
        raise Exit(_GOAL_MISSED)


def show_next_steps(results: Results, *, report: bool) -> None:
    """What is worth doing next. `report` includes the command that writes the report."""
    advice = outlook(Adviser(results))
    show("")
    _say(advice.text)
    if advice.command:
        show(f"  {advice.command}")
    if results.predicted:
        show("To measure the predicted latencies on a board:")
        show(f"  nasx profile --study {shlex.quote(results.study)} --remote USER@HOST")
    if report:
        show("For the report, with plots and pictures:")
        show(f"  nasx pareto --study {shlex.quote(results.study)}")
