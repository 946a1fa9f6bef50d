"""What Ghost, attention fusion, RFCR and truncation do to AP and latency: BCCD, three seeds.

It runs ablations.yaml in the present folder, and carries on if it was cut short.
"""

from pathlib import Path

from shared import dataset

from nasx import api
from nasx.cli.console import Terminal
from nasx.report.papers import study_table
from nasx.report.tables import markdown_table

options = api.SearchOptions.read(Path(__file__).with_name("ablations.yaml"))
with Terminal() as progress:
    results = api.search(options.changed({"data": str(dataset("bccd"))}), progress)
print(markdown_table(study_table(results)))
