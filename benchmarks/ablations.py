"""What Ghost, attention fusion, RFCR and truncation do to AP and latency: BCCD, three seeds.

It runs ablations.yaml in the present folder, and carries on if it was cut short.
"""

from pathlib import Path

from shared import dataset, timed_together

from nasx import api
from nasx.cli.console import Terminal
from nasx.report.papers import study_table
from nasx.report.tables import markdown_table

options = api.SearchOptions.read(Path(__file__).with_name("ablations.yaml"))
with Terminal() as progress:
    results = api.search(options.changed({"data": str(dataset("bccd"))}), progress)
models = {t.params["model"]: f"{results.study}:{t.trial}" for t in results.trials}
latencies = timed_together(list(models.values()))
heading, *rows = study_table(results)
rows = [[*row[:4], f"{latencies[models[row[0]]]:.2f}"] for row in rows]
print(markdown_table([heading[:5], *rows]))
