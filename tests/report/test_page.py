import shutil
from pathlib import Path

import pytest

from nasx import api
from nasx.devices.predicted import PredictedBoard
from nasx.devices.records import Measurement
from nasx.report.answer import verdict
from nasx.search.recommendation import Adviser
from tests.support.needs import need
from tests.support.studies import SETUP, given, trial, write_study
from tests.support.waiting import STUCK_S

NAMES = ["<script>alert(1)</script>", "=1+1", "$x_1$"]
STUDY = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    need(program := shutil.which("chromium"), "chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # No name resolves, so the browser's own housekeeping reaches nothing either.
        flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(
            executable_path=program, args=flags, timeout=1000 * STUCK_S
        )


@pytest.fixture
def opened(browser, monkeypatch):
    """Opens a study's page. Its figures, which are no part of it, are left out for speed."""
    trouble = []
    monkeypatch.setattr("nasx.report.files.write_figures", lambda *_: [])

    def open_report(name, screen=None, **options):
        page = browser.new_context(offline=True, **screen or {}).new_page()
        page.set_default_timeout(1000 * STUCK_S)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda dialog: (trouble.append("a script ran"), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        page.goto(api.write_report(api.pareto(name, **options))[-1].resolve().as_uri())
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert not trouble


def write_usual_study(name="s", yours=0.35, **settings):
    points = [(0.1, 1), (0.4, 2), (0.45, 8), (0.5, 17.83), (0.2, 9), (0.2, 9.01)]
    trials = [
        trial(n, ap, ms, parameters=10**6 * (7 - n), size_bytes=2_500_000)
        for n, (ap, ms) in enumerate(points)
    ]
    trials += [
        trial(6, 0.05, 3, status="pruned", projected=0.1, reason=NAMES[0]),
        given(7, yours, 16.134, name, test_score=0.333),
        trial(8, None, 1, status="failed", reason="It diverged."),
        trial(9, None, 99, status="rejected", reason="slower than the goal allows"),
    ]
    return write_study(name, trials, **settings)


def headline(page):
    return page.inner_text("#advice h2")


def test_the_page_works_offline_and_names_stay_text(opened):
    write_usual_study(STUDY, classes=NAMES)
    page = opened(STUDY)
    assert page.inner_text("h1") == STUDY
    assert all(name in page.inner_text("#classes") for name in NAMES)
    assert all(STUDY in page.inner_text(part) for part in ("#verdicts", "#advice", "#table"))
    page.click("#chart [data-trial='6']")
    assert ": stopped" in page.inner_text("#trial") and NAMES[0] in page.inner_text("#trial")


def test_a_model_that_beats_the_users(opened):
    write_usual_study(yours=0.25)
    page = opened("s", max_latency_ms=5)
    assert headline(page).startswith("Recommended: trial 1 (")
    card = page.inner_text("#advice")
    assert all(words in card for words in ("gains 0.150 AP", "8.07 times", "0.333", "as given"))
    assert not page.locator(".warning").count()
    captions = page.locator("figcaption").all_inner_texts()
    assert captions == [f"{who}: 1 right, 1 false, 1 missed" for who in ("Trial 1", "Yours")]
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#advice .commands button")
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()").startswith("nasx export s:1")


def test_one_that_loses_and_the_budgets_field(opened):
    write_usual_study(yours=0.8)
    page = opened("s", min_fps=30)
    assert page.input_value("#budget") == "33.33" and headline(page) == "Keep yours: s"
    assert "A finished model of yours" in page.inner_text("#trial")
    for budget in (5.37, 16.13, 0.5):
        page.fill("#budget", str(budget))
        wanted = verdict(Adviser(api.pareto("s", max_latency_ms=budget)))
        texts = filter(None, [wanted.headline, *wanted.lines, wanted.warning])
        assert all(text in page.inner_text("#advice") for text in texts)
    page.fill("#budget", "5.37")
    assert "large loss" in page.inner_text(".warning")
    page.fill("#budget", page.inner_text("#table [data-trial='7'] td:nth-child(5)"))
    assert headline(page) == "Keep yours: s"
    page.fill("#overhead", "15")
    assert "trial 0" in headline(page)
    page.fill("#overhead", "-15")
    assert headline(page) == "Check the budget"


def test_the_arrow_keys_take_the_slider_through_every_stop(opened):
    write_usual_study()
    page, budgets = opened("s", max_latency_ms=1), []
    for _ in range(5):
        page.press("#slider", "ArrowRight")
        budgets.append(page.input_value("#budget"))
    assert budgets == ["2", "8", "16.14", "17.83", ""]


def test_every_part_follows_the_axis_and_survives_back(opened):
    write_usual_study()
    page = opened("s")
    page.select_option("#axis", "params")
    page.fill("#budget", "1.5")
    for _ in range(2):
        assert (page.input_value("#axis"), page.input_value("#budget")) == ("params", "1.5")
        assert "trial 0" in headline(page) and "Parameters (millions)" in page.text_content(
            "#chart"
        )
        assert "M params" in page.locator("#table th").all_inner_texts()[4]
        assert all(
            each in page.inner_text("#trial") for each in ("7 M params", "2 GFLOPs", "2.5 MB")
        )
        page.hover("#chart [data-trial='3']")
        assert "4 M params" in page.inner_text("#tip")
        page.goto("data:text/html,elsewhere")
        page.go_back()


def test_every_trial_can_be_reached_and_a_new_verdict_ends_the_selection(opened):
    write_usual_study()
    page, titles = opened("s"), set()
    for _ in range(2):
        page.click("#chart [data-trial='5']")
        titles.add(page.inner_text("#trial h3")[:7])
    assert (
        titles == {"Trial 4", "Trial 5"}
        and page.inner_text("#sample-title")[:12].title()[5:] in titles
    )
    page.click("#rest summary")
    for number, words in (8, "It diverged."), (9, "It was never trained."):
        page.press(f"#others [data-trial='{number}'] button", "Enter")
        assert words in page.inner_text("#trial") and "nasx" not in page.inner_text("#trial")
    page.fill("#budget", "1")
    assert "nasx export s:0" in page.inner_text("#trial")


def test_the_open_trial_is_the_one_named_and_is_marked_and_stays_open(opened):
    write_usual_study()
    page = opened("s")
    for _ in range(2):
        page.hover("#chart [data-trial='5']", position={"x": 7, "y": 7})
        page.hover("#chart [data-trial='5']")
        named = page.inner_text("#tip")[:7]
        page.click("#chart [data-trial='5']")
        assert page.inner_text("#trial h3")[:7] == named
    page.press("#table [data-trial='2'] button", "Enter")
    assert page.evaluate("document.activeElement.id") == "trial"
    page.click("#trial summary")
    page.set_viewport_size({"width": 900, "height": 700})
    page.select_option("#axis", "flops")
    assert page.inner_text("#trial h3").startswith("Trial 2") and page.is_visible(
        "#trial pre >> nth=-1"
    )
    page.select_option("#axis", "latency")
    assert page.get_attribute("#table .open", "data-trial") == "2"
    assert "Open in the panel" in page.inner_text("#legend")


def test_the_budgets_field_stays_where_it_is(opened):
    write_usual_study()
    page, places = opened("s"), set()
    for budget in ("0.5", "5", "50"):
        page.fill("#budget", budget)
        places.add(page.evaluate("$('budget').getBoundingClientRect().top + scrollY"))
    assert len(places) == 1


def test_a_second_device_with_energy(opened):
    study, board = write_usual_study(), SETUP.model_copy(update={"threads": 4})
    timing = Measurement(latency_ms=3, p99_ms=None, samples=9, energy_mj=21)
    study.add_measurement("4", board, timing)
    page = opened("s")
    assert page.get_attribute("#axis [value=energy]", "disabled") is not None
    page.select_option("#device", "1")
    page.select_option("#axis", "energy")
    assert "trial 4" in headline(page) and "21 mJ" in page.inner_text("#trial")


def test_on_a_phone_nothing_is_too_wide_and_no_tooltip_stays(opened):
    write_usual_study()
    page = opened("s", {"viewport": {"width": 390, "height": 800}, "has_touch": True})
    page.tap("#chart [data-trial='2']")
    assert "Trial 2" in page.inner_text("#trial") and page.is_hidden("#tip")
    page.tap("#rest summary")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.parametrize("stored", ["format1", "format2", "format3"])
def test_each_stored_format(opened, stored, pytestconfig):
    shutil.copytree(pytestconfig.rootpath / "tests/study/stored" / stored, "studies/s")
    page = opened("s")
    assert headline(page) == verdict(Adviser(api.pareto("s"))).headline
    page.click("#table button")
    assert "GFLOPs" in page.inner_text("#trial") and " 0 epochs" not in page.inner_text("main")


@pytest.mark.parametrize(
    ("trials", "words"),
    [
        ([], "No trial is both trained and timed"),
        ([trial(0, None, None, status="failed", reason="It diverged.")], "It diverged."),
        ([trial(0, 0.1, 1)], "Recommended: trial 0"),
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
    page.set_default_timeout(1000 * STUCK_S)
    page.goto(file.as_uri())
    page.wait_for_function("() => document.querySelector('#samples img').naturalWidth === 64")
    page.goto(Path(shutil.copy(file, "sent.html")).resolve().as_uri())
    page.get_by_text("not part of this page").wait_for()
    assert page.locator("#samples img").count() == 0


def test_predicted_latencies_are_labelled_only_while_their_board_is_shown(opened):
    study = write_usual_study()
    board = PredictedBoard(api.DeviceOptions(board="agx-orin")).setup
    for each in study.stored_trials():
        timing = Measurement(latency_ms=1 + each.trial, p99_ms=None, samples=0, predicted=True)
        study.add_measurement(each.graph, board, timing)
    page = opened("s")
    assert page.is_hidden("#prediction") and "redicted" not in page.inner_text("#front")
    page.select_option("#device", "1")
    assert "trtutils" in page.inner_text("#prediction")
    assert "Predicted latency" in page.inner_text("#chart") + page.inner_text("#macs")
    assert all(
        "ms (predicted)" in page.inner_text(part) for part in ("#advice", "#table", "#trial")
    )
