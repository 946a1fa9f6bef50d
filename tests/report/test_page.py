import shutil
from pathlib import Path

import pytest

from nasx import api
from tests.support.needs import need
from tests.support.studies import SETUP, given, trial, write_study

NAMES = ["<script>alert(1)</script>", "=1+1", "$x_1$"]
STUDY = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    need(program := shutil.which("chromium"), "chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # No name resolves, so the browser's own housekeeping reaches nothing either.
        flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def opened(browser):
    page, trouble = browser.new_context(offline=True).new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("dialog", lambda dialog: (trouble.append("a script ran"), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))

    def open_report(name):
        page.goto(api.write_report(api.pareto(name))[-1].resolve().as_uri())
        return page

    yield open_report
    assert not trouble


def test_the_page_works_offline_and_names_stay_text(opened):
    points = [(0.1, 1), (0.4, 2), (0.45, 8), (0.5, 30), (0.2, 9), (0.3, 5)]
    trials = [trial(n, ap, ms, parameters=10**6 * (7 - n)) for n, (ap, ms) in enumerate(points)]
    trials += [trial(6, 0.05, 3, status="pruned", projected=0.1, reason=NAMES[0])]
    trials += [given(7, 0.35, 4, STUDY)]
    study = write_study(STUDY, trials, classes=NAMES)
    study.add_measurement("4", SETUP.model_copy(update={"threads": 4}), trials[0].measurement)
    page = opened(STUDY)
    assert page.inner_text("h1") == STUDY and "Ship trial 1" in page.inner_text("#advice")
    assert all(name in page.inner_text("#classes") for name in NAMES)
    assert STUDY in page.inner_text("#verdicts")

    page.select_option("#axis", "params")
    assert "Parameters (millions)" in page.text_content("#chart")
    assert page.locator("#table tr[data-trial]").evaluate_all(
        "r => r.map(x => x.dataset.trial)"
    ) == list("537")
    page.select_option("#axis", "fps")
    page.fill("#budget", "10")
    assert "Ship trial 2" in page.inner_text("#advice")
    page.fill("#overhead", "9")
    assert "Ship trial 0" in page.inner_text("#advice")
    page.locator("#slider").fill("990")
    assert "Ship trial 3" in page.inner_text("#advice")
    page.fill("#budget", "0.5")
    assert "No trained model is within" in page.inner_text("#advice")

    page.hover("#chart [data-trial='6']")
    assert "Trial 6" in page.inner_text("#tip")
    page.click("#chart [data-trial='6']")
    assert "Trial 6: stopped" in page.inner_text("#trial") and NAMES[0] in page.inner_text("#trial")
    page.click("#chart [data-trial='2']")
    assert "nasx train" in page.inner_text("#trial") and "Training loss" in page.text_content(
        "#trial"
    )
    assert "base: yoga-n" in page.text_content("#trial details")
    page.fill("#budget", "")
    page.select_option("#device", "1")
    assert "Ship trial 4" in page.inner_text("#advice")


@pytest.mark.parametrize(
    ("trials", "words"),
    [
        ([], "No trial is both trained and timed"),
        ([trial(0, None, None, status="failed", reason="It diverged.")], "It diverged."),
        ([trial(0, 0.1, 1)], "Ship trial 0"),
        ([trial(0, 0.0, 1)], "No trial has learnt anything"),
    ],
)
def test_a_thin_study_gives_a_sensible_page(opened, trials, words):
    write_study("s", trials)
    assert words in opened("s").inner_text("#advice")


def test_the_pictures_show_only_while_they_are_beside_the_page(browser):
    write_study("s", [trial(0, 0.3, 1)])
    file = api.write_report(api.pareto("s"))[-1].resolve()
    page = browser.new_context(offline=True).new_page()
    page.goto(file.as_uri())
    page.wait_for_function("() => document.querySelector('#samples img').naturalWidth === 64")
    page.goto(Path(shutil.copy(file, "sent.html")).resolve().as_uri())
    page.get_by_text("not part of this page").wait_for()
    assert page.locator("#samples img").count() == 0
