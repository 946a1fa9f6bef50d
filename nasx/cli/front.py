"""A study's front in the terminal."""

import shlex
import textwrap
from collections import Counter

from nasx.cli.console import show, show_table
from nasx.data.demo import DEMO
from nasx.report.tables import front_table
from nasx.study.records import counted
from nasx.study.results import COSTS, Results


def show_results(results: Results) -> None:
    states = Counter(trial.state.replace("_", " ") for trial in results.trials)
    counts = ", ".join(f"{number} {state}" for state, number in states.items()) or "no trials"
    demo = ", on generated demo data" * (results.settings.data == DEMO)
    show("", f"Study {results.study}: {counts}{demo}")
    for view in (results, *results.other_devices):
        show("", textwrap.fill(f"AP against {COSTS[view.x].name}, timed on {view.device}", 80))
        if view.front:
            show_table(front_table(view), left=0)
            for trial in view.front:
                if trial.measurement and trial.measurement.flags:
                    show(f"* trial {trial.trial}: {', '.join(trial.measurement.flags)}")
        else:
            show(textwrap.fill(_why_empty(view), 80))
    if results.front:
        show("", "AP is on the validation split, in FP32, after the search's short training.")
        show("Latency is the median for the network only; IQR is its spread.")
    errors = {
        t.trial: t.timing_errors.get(results.device.key)
        for t in results.trials
        if t.state == "untimed"
    }
    for number, error in errors.items():
        if error:
            show(textwrap.fill(f"Trial {number} could not be timed: {error}", 80))
    if None in errors.values():
        flags = f"--study {shlex.quote(results.study)} --trials {counted(results.trials)}"
        show(f"To time the untimed trials, run: nasx search {flags}")


def _why_empty(results: Results) -> str:
    timed = [trial for trial in results.trials if trial.latency_ms]
    limit = results.max_latency_ms
    if (
        limit
        and timed
        and not any(t.state == "complete" and (t.latency_ms or 0) <= limit for t in timed)
    ):
        fastest = min(timed, key=lambda trial: trial.latency_ms or 0)
        return (
            f"No trained model is within {limit:g} ms. The fastest found is trial {fastest.trial}, "
            f"at {fastest.latency_ms:.2f} ms."
        )
    if any(trial.state == "complete" for trial in results.trials):
        return f"This device reports no {COSTS[results.x].name}."
    reasons = [trial.reason for trial in results.trials if trial.reason]
    return "No trial is both trained and timed yet." + "".join(
        f" The last to end: {r}" for r in reasons[-1:]
    )


def show_next_steps(results: Results, *, report: bool) -> None:
    study = shlex.quote(results.study)
    steps = [(f"nasx pareto --study {study}", "plots and CSV")] * report
    if results.front:
        best = shlex.quote(f"{results.study}:{results.front[-1].trial}")
        steps.append((f"nasx train {best}", "train the most accurate in full"))
    steps.append((f"nasx search --study {study} --time 20m", "search further"))
    show("", "Next:")
    show_table([[f"  {command}", f"# {what}"] for command, what in steps], left=2)
