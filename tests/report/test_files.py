import csv

import pytest
from PIL import Image

from nasx import api
from tests.support.studies import trial, write_study


@pytest.mark.parametrize(
    ("trials", "plots"),
    [([], 0), ([trial(0, None, None, state="failed")], 0), ([trial(0, 0.0, 1)], 3)],
)
def test_thin_studies_still_report(trials, plots):
    write_study("s", trials)
    files = api.write_report(api.pareto("s"))
    assert [Image.open(file).format for file in files[2:]] == ["PNG"] * plots


def test_users_text_stays_text():
    write_study("$x_^$", [trial(0, 0.3, 2), trial(1, None, 1, state="failed", reason="=1+1")])
    _, table, *plots = api.write_report(api.pareto("$x_^$"))
    with table.open() as file:
        rows = list(csv.DictReader(file))
    assert (rows[0]["ap"], rows[0]["latency_ms"], rows[1]["reason"]) == ("0.3", "2.0", "'=1+1")
    assert len(plots) == 3
