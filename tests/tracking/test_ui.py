"""One `facefold ui` and one browser. These pin what we rely on of MLflow's undocumented pages."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass

import pytest
from playwright.sync_api import Page, expect, sync_playwright

from facefold.files import read_json, write_json
from facefold.records.record import Record
from facefold.settings.params import Report
from facefold.workspace.reporting import publish

pytestmark = pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
ROW = "drawn (synthetic): hog-svm (size=32)"
SERVE = """
import pathlib, facefold.tracking as t
t.Tracker(pathlib.Path()).serve(0, lambda url: print(url, flush=True))
"""


def variant(record, name, **changes):
    """A copy of a record, as if from another experiment."""
    folder = shutil.copytree(record.folder, record.folder.parents[2] / name)
    run = read_json(folder / "run.json")
    write_json(folder / "run.json", run | {"key": name, "experiment_key": name, **changes})
    return Record(folder)


@pytest.fixture(scope="module")
def url(shared):
    publish(shared.records, Report(faces="never"), shared.notices)
    shared.tracker.sync([variant(shared.records[1], "second", label="second")])
    server = subprocess.Popen([sys.executable, "-c", SERVE], stdout=subprocess.PIPE, text=True)
    try:
        yield server.stdout.readline().strip()
    finally:
        server.send_signal(signal.SIGINT)
        server.communicate()
    assert server.returncode == 0


@dataclass
class Browser:
    page: Page
    url: str

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def column(self, title):
        return self.page.get_by_role("columnheader").filter(has_text=title).first

    def row(self, run):
        return self.page.locator(f".ag-row[row-id='{run.info.run_id}']")

    def go(self, run=None, rest=""):
        """Without loading MLflow's scripts again."""
        route = f"/{run.info.run_id}{rest}" if run else ""
        self.page.goto(f"{self.url}/#/experiments/1/runs{route}")

    def expect_comparison(self):
        expect(self.link(ROW)).to_be_visible()
        for title in ("loso.accuracy", "holdout.accuracy", "loso.uar"):
            expect(self.column(title)).to_be_visible()
        expect(self.page.get_by_text("6 matching runs")).to_be_visible()  # So none of 8 folds.


@pytest.fixture(scope="module")
def browser(url):
    if CHROMIUM is None:
        pytest.skip("install Chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM)
        page, loaded = chromium.new_page(viewport={"width": 1440, "height": 900}), []
        page.set_default_timeout(60_000)
        page.on("request", lambda request: loaded.append(request.url))
        page.goto(url)
        yield Browser(page, url)
    assert all(address.startswith((url, "blob:", "data:")) for address in loaded)


def test_the_root_opens_the_comparison_and_it_stays(browser):
    page = browser.page
    browser.expect_comparison()
    browser.link(ROW).click()
    expect(page.get_by_text("is a run under")).to_be_visible()
    page.go_back()
    browser.expect_comparison()
    browser.link(ROW).click()
    expect(page.get_by_text("git: no commit", exact=True)).to_be_visible()
    browser.link("Runs").first.click()
    browser.expect_comparison()
    page.reload()
    browser.expect_comparison()


def test_the_folds_are_in_order_and_one_table(browser, shared):
    page, record = browser.page, shared.records[1]
    browser.go(shared.run(f"loso on {ROW}"))
    names = record.run["fold_names"]
    folds = page.get_by_role("link", name=re.compile("^fold "))
    expect(folds).to_have_text([f"fold {name}, loso on {ROW}" for name in names])
    page.goto(f"{browser.url}/{browser.link('One table').get_attribute('href')}")
    expect(page.get_by_role("row").filter(has_text=re.compile(r"P0|Neil"))).to_contain_text(names)


def test_trials_show_their_settings_beside_their_scores(browser, shared):
    page = browser.page
    browser.go()
    browser.go(shared.run("holdout"), "/artifacts/trials.json")
    expect(browser.column("model_C")).to_be_visible()
    assert page.get_by_role("columnheader").all_inner_texts()[:2] == ["value", "model_C"]
    cells = page.locator("[role=row] > [role=cell]:nth-child(2)")
    expect(cells).to_have_text(["0.01", "0.1", "1", "10"])


def test_a_score_in_the_report_opens_its_record(browser, shared):
    browser.go()
    browser.go(shared.run("report"), "/artifacts/report.html")
    report = browser.page.frame_locator("iframe")
    score = report.get_by_role("link", name=f"{shared.records[1].metrics['accuracy']:.1%}").first
    target = report.locator(f"[id='{score.get_attribute('href')[1:]}']")
    expect(target).not_to_be_in_viewport()
    score.click()
    expect(target).to_be_in_viewport()
    expect(report.locator("a[download]").filter(visible=True)).to_have_count(0)


def test_sorted_and_compared_runs_name_their_data_and_method_and_have_a_score(browser, shared):
    page, names = browser.page, [f"loso on {ROW}", "loso on drawn (synthetic): second"]
    browser.go()
    browser.column("loso.accuracy").get_by_text("loso.accuracy").click()
    for run in map(shared.run, names):
        expect(browser.link(run.info.run_name)).to_be_visible()
        score = browser.row(run).get_by_text(f"{run.data.metrics['loso.accuracy']:g}", exact=True)
        expect(score.first).to_be_visible()
        browser.row(run).get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Compare", exact=True).click()
    for name in names:
        expect(page.get_by_role("cell", name=name, exact=True).first).to_be_visible()


def test_a_dead_run_shows_as_killed(browser, shared):
    run = shared.run("drawn (synthetic): second")  # One that the browser has not cached.
    shared.client.update_run(run.info.run_id, "RUNNING")
    earlier = json.dumps([socket.gethostname(), os.getpid(), -60])  # It had this one's number.
    shared.client.set_tag(run.info.run_id, "facefold.process", earlier)
    shared.tracker.sync([])
    browser.go(run)
    expect(browser.page.get_by_text("Killed", exact=True)).to_be_visible()


def test_a_new_protocol_gains_a_column_and_the_users_order_stays(browser, shared):
    shared.tracker.sync([variant(shared.records[0], "third", protocol="adapt-5")])
    browser.page.goto(browser.url)
    expect(browser.column("adapt-5.accuracy")).to_be_visible()
    expect(browser.page.get_by_text("Sort: loso.accuracy")).to_be_visible()
    tags = shared.client.get_experiment_by_name("facefold").tags
    assert "adapt-5.uar" in tags["mlflow.sharedViewState.protocols"]


def test_records_reach_a_server_over_http(url, shared, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url.replace("//", "//ann:hunter2@"))
    records, tracker = [shared.records[0], variant(shared.records[1], "fourth")], shared.tracker
    assert tracker.absent(records) == records[1:]
    tracker.sync(records)
    remote = []
    tracker.log_report(records, lambda is_remote: remote.append(is_remote) or "<p>page</p>")
    assert tracker.absent(records) == tracker.mismatches(records) == []
    assert (remote, shared.notices.heard) == ([True], [])
    assert b"hunter2" not in (shared.root / "mlflow.db").read_bytes()
