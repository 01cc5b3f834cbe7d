import csv
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

import facefold
from facefold.analysis.comparison import gap
from facefold.auditing.audit import Audit
from facefold.auditing.findings import table_findings
from facefold.auditing.listing import list_findings
from facefold.errors import UserError
from facefold.report.page import report_page
from facefold.report.text import audit_text
from facefold.report.writing import undrawn

undrawn_page = partial(report_page, draw=False)
LABEL, FILE = '=<script>"x"</script>', "a' onload='b&amp;.png"
INTERVAL = {"low": 0.6, "high": 0.9, "over": "samples"}
PREDICTIONS = {
    "file": "<b>theirs.csv",
    "n": 12,
    "accuracy": 0.75,
    "macro_f1": 0.7,
    "mean_class_accuracy": 0.72,
    "interval": INTERVAL,
    "expected": 14,
    "left_out": ["hard-1", "hard-2"],
    "accuracy_with_left_out": 9 / 14,
    "not_in_test": ["stray"],
    "leaks": None,
    "leak_free": None,
}


def audit(record, findings=(), name="wild", restricted=False, faces="auto"):
    findings, suspects = record.run["audit"] | dict(findings), record.images["suspects"]
    images = {"suspects": suspects, "groups": np.zeros((0, 10, 64, 64, 3), np.uint8)}
    images["doubts"] = record.images["audit_doubts"]
    kind = {"restricted": restricted, "synthetic": False}
    origin = {"origin": {"Source": name}, "command": "", "table": pd.DataFrame()}
    return Audit(name, findings, **images, **kind, **origin).page(faces)


def test_the_page_is_whole_in_itself_and_the_same_each_time(demo, studio, wild, searched, parse):
    records = [demo[0], *studio[1:3], *wild, *searched]
    html = report_page(records)
    assert undrawn(html) == undrawn_page(records[::-1])
    elements = parse(html).elements
    ids = [own["id"] for _, own in elements if "id" in own]
    assert len(ids) == len(set(ids))
    links = {own["href"] for _, own in elements if "href" in own and "download" not in own}
    assert links <= {f"#{id}" for id in ids}
    assert {own["src"][:11] for _, own in elements if "src" in own} == {"data:image/"}
    assert not re.search(r"url\((?!%23)", html)


def test_the_page_shows_the_figures_of_the_records(studio, parse):
    text = parse(undrawn_page(studio)).text
    for record in studio:
        metrics = record.metrics
        assert f"macro F1{metrics['macro_f1']:.1%}" in text
        assert f"UAR{metrics['mean_class_accuracy']:.1%}" in text
        assert record.run["command"] in text
        assert f"Record{record.location}" in text
        assert f"{metrics['calibration']['ece']:.1%} after" in text
        assert "occlusion{n}{accuracy:.1%}".format(**metrics["stress"]["occlusion"]) in text
        assert f"Chance is {metrics['identity']['chance']:.1%}" in text
        assert f"{record.run['protocol']} {record.run['tells']}" in text
    assert f"{100 * gap(studio[1:]).difference.mean:+.1f} points" in text


def test_synthetic_results_are_marked_and_untested(demo, parse):
    text = parse(undrawn_page(demo)).text
    assert "ranks nothing" in text
    assert "Holm" not in text
    assert text.count("new faces synthetic") + text.count("known faces synthetic") == len(demo)


def test_markup_in_the_data_stays_text(wild, variant, parse):
    record = variant(wild[0], label="<u>method")
    for html in (report_page([record]), audit(record, name="<u>name")):
        page = parse(html)
        assert LABEL in page.text
        assert FILE in page.text
        assert [tag for tag, _ in page.elements if tag in ("script", "u")] == ["script"]  # Ours.
        assert not any("onload" in attributes for _, attributes in page.elements)


@pytest.mark.parametrize(
    ("faces", "restricted", "shown"),
    [("auto", False, True), ("auto", True, False), ("always", True, True), ("never", False, False)],
)
def test_faces_follow_the_policy(wild, variant, faces, restricted, shown):
    data = wild[0].run["dataset"] | {"restricted": restricted}
    for html in (
        undrawn_page([variant(wild[0], dataset=data)], faces),
        undrawn_page([variant(wild[0], test_dataset=data)], faces),
        audit(wild[0], restricted=restricted, faces=faces),
    ):
        assert ("base64" in html) == shown
        assert ("Faces are left out" in html) != shown


def test_a_restricted_set_hides_only_its_own_faces(wild, studio, variant, parse):
    hidden = variant(wild[0], dataset=wild[0].run["dataset"] | {"restricted": True})
    alone = parse(undrawn_page(studio)).faces
    assert alone
    assert parse(undrawn_page([hidden, *studio])).faces == alone


def test_a_misspelt_policy_is_refused(wild):
    with pytest.raises(UserError, match="did you mean 'never'"):
        undrawn_page(wild, "nevr")


def test_the_audit_names_what_is_wrong_and_shows_the_pairs(wild, parse):
    page = parse(audit(wild[0]))
    for text in (page.text, audit_text(wild[0].run["audit"])):
        assert "2 of 14 test samples have a near-duplicate in training (2 exact)" in text
        assert "1 photo has conflicting labels" in text
        assert "1 image is blank" in text
        assert "1 sample cannot be read" in text
        assert "Subjects are unknown" in text
    assert "P04/fear-1.png" in page.text
    names = [image["alt"] for image in page.faces]
    assert {"P01/anger-1.png", FILE} in map(set, zip(names[::2], names[1::2], strict=True))


def test_leaks_that_cannot_be_checked_are_not_called_absent(studio, parse):
    extra = {"predictions": PREDICTIONS}
    findings = studio[0].run["audit"] | extra
    for text in (parse(audit(studio[0], extra)).text, audit_text(findings)):
        assert "Without its training data, leaks cannot be checked" in text
        assert "split to compare, leaks cannot be checked" in text
        assert "No leaks" not in text
        assert "leaves out 2 of 14 test samples; counting them as wrong gives 64.3%" in text
        assert "<b>theirs.csv" in text


def test_an_audit_against_a_training_set_gives_the_leak_free_score(wild, parse):
    leaks = {"exact": 1, "near": 3, "n": 12, "people": ["Ann"]}
    free = {"leaked": 3, "n": 9, "accuracy": 2 / 3, "interval": INTERVAL, "accuracy_on_leaked": 1}
    extra = {
        "against": "old",
        "leaks": {"validation": None, "test": leaks},
        "predictions": PREDICTIONS | {"leaks": leaks | {"ids": ["seen"]}, "leak_free": free},
    }
    for text in (parse(audit(wild[0], extra)).text, audit_text(wild[0].run["audit"] | extra)):
        assert "3 of 12 samples have a near-duplicate in old (1 exact)" in text
        assert "share 1 subject with old: Ann" in text
        assert "Without the leaked samples it scores 66.7%" in text
        assert "cannot be checked" not in text


def test_predictions_with_folds_of_their_own_can_be_checked_without_a_split(studio):
    leaks = {"exact": 0, "near": 0, "n": 12, "people": None, "ids": []}
    text = audit_text(studio[0].run["audit"] | {"predictions": PREDICTIONS | {"leaks": leaks}})
    assert "No predicted sample has a near-duplicate in training" in text
    assert "Subjects are unknown" in text
    assert "cannot be checked" not in text


def test_subjects_come_worst_first_and_unfold_into_their_mistakes(searched, answering, parse):
    def two_mistakes(answers):
        wrong = (answers.index == 0) | (answers["id"] == answers["id"].iloc[-1])
        return answers["label"].mask(wrong, "contempt")

    record = answering(searched[0], two_mistakes)
    answers, page = record.answers, parse(undrawn_page([record]))
    files = {name.rpartition("-")[2]: text.splitlines() for name, text in page.files.items()}
    scores = [float(row["accuracy"]) for row in csv.DictReader(files["subjects.csv"])]
    assert scores == sorted(scores) != scores[::-1]
    once, twice = answers.iloc[0], answers.iloc[-1]
    listed = [(row["id"], row["seeds"]) for row in csv.DictReader(files["mistakes.csv"])]
    assert listed == [(twice["id"], "2"), (once["id"], "1")]
    assert f"{twice['id']} {twice['label']} taken for contempt by 2 of 2 seeds" in page.text


def test_every_table_and_figure_has_a_file_and_no_cell_is_a_formula(wild, studio, parse):
    page = parse(report_page([*wild, *studio[1:3]]))
    tags = [tag for tag, _ in page.elements]
    figures = [name for name in page.files if name.endswith(".svg")]
    assert len(figures) == tags.count("img") - len(page.faces)
    links = [own["download"] for _, own in page.elements if "download" in own]
    assert sum(name.endswith(".csv") for name in links) > tags.count("table") + len(figures)
    cells = {
        cell
        for name, text in page.files.items()
        if name.endswith(".csv")
        for row in csv.reader(text.splitlines())
        for cell in row
    }
    assert {f"'{LABEL}", FILE} <= cells
    assert not any(cell.startswith("=") for cell in cells)


def test_the_audit_page_says_what_was_audited_and_lists_every_finding(wild, root, parse):
    result = facefold.audit(root / "wild", cropped=True)
    page = parse(result.page())
    assert f"Source{root / 'wild'}" in page.text
    assert wild[0].run["dataset"]["raw_digest"] in page.text
    assert f"facefold.audit('{root / 'wild'}', cropped=True)" in page.text
    assert "(2 exact), or 14.3%" in page.text
    assert "Copies across a split 2 of 2 pairs" in page.text
    rows = list(csv.DictReader(page.files["wild-findings.csv"].splitlines()))
    assert [
        (row["finding"], row["id"], row["other"])
        for row in rows
        if row["finding"] not in ("copy", "doubtful label")
    ] == [
        ("leak", "P04/neutral-1.png", "P01/sadness-1.png"),
        ("leak", FILE, "P01/anger-1.png"),
        ("conflict", "P01/sadness-1.png", "P04/neutral-1.png"),
        ("conflict", "P04/neutral-1.png", "P01/sadness-1.png"),
        ("blank", "P02/fear-1.png", ""),
        ("no face", "P04/fear-1.png", ""),
    ]
    doubted = [row["id"] for row in rows if row["finding"] == "doubtful label"]
    assert doubted == [doubt["id"] for doubt in result.findings["doubtful_labels"]]


@pytest.mark.parametrize("seed", range(5))
def test_the_list_of_findings_agrees_with_the_counts(seed):
    rng = np.random.default_rng(seed)
    columns = {"digest": range(50), "label": ["a", "b"], "split": ["train", "validation", "test"]}
    manifest = pd.DataFrame({name: rng.choice(values, 60) for name, values in columns.items()})
    manifest = manifest.assign(id=manifest.index.astype(str), source="file", status="ok")
    first, second = np.sort(rng.choice(60, (2, 12), replace=False), axis=0)
    twins = pd.DataFrame({"first": first, "second": second, "similarity": rng.random(12)})
    counts, listed = table_findings(manifest, twins), list_findings(manifest, twins)
    found = dict(list(listed.groupby("finding")))
    assert len(found["copy"]) == counts["samples"] - counts["distinct_photos"]
    leaked = manifest["split"][found["leak"]["id"].astype(int)].value_counts()
    assert leaked["validation"] == counts["leaks"]["validation"]["near"]
    either = counts["leaks"]["test"]["near"], counts["test_in_validation"]["near"]
    assert max(either) <= leaked["test"] <= sum(either)
    assert all(own["score"].is_monotonic_decreasing for own in found.values())
