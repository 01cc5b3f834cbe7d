import pytest

from facefold.analysis.comparison import gaps
from facefold.errors import UserError
from facefold.report.page import audit_page, report_page
from facefold.report.text import audit_text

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


def audit(record, findings=(), **options):
    options = {"name": "wild", "restricted": False, "synthetic": False} | options
    return audit_page(record.run["audit"] | dict(findings), record.pictures["suspects"], **options)


def test_the_page_is_whole_in_itself_and_the_same_each_time(demo, studio, wild, searched, parse):
    records = [*demo, *studio, *wild, *searched]
    html = report_page(records)
    assert html == report_page(records[::-1])
    elements = parse(html).elements
    ids = [own["id"] for _, own in elements if "id" in own]
    assert len(ids) == len(set(ids))
    assert {own["href"] for _, own in elements if "href" in own} <= {f"#{id}" for id in ids}
    assert {own["src"][:11] for _, own in elements if "src" in own} == {"data:image/"}
    assert "url(" not in html


def test_the_page_shows_the_figures_of_the_records(studio, parse):
    text = parse(report_page(studio)).text
    for record in studio:
        metrics = record.metrics
        assert f"Macro F1{metrics['macro_f1']:.1%}" in text
        assert f"{metrics['calibration']['ece']:.1%} after" in text
        assert f"occlusion{metrics['stress']['occlusion']['accuracy']:.1%}" in text
        assert f"Chance is {metrics['identity']['chance']:.1%}" in text
        assert f"{record.run['protocol']} {record.run['tells']}" in text
    (gap,) = gaps(studio)
    assert f"{100 * gap.difference.mean:+.1f} points" in text


def test_synthetic_results_are_marked_and_untested(demo, parse):
    text = parse(report_page(demo)).text
    assert "ranks nothing" in text
    assert "Holm" not in text
    assert text.count("new faces synthetic") + text.count("known faces synthetic") == len(demo)


def test_markup_in_the_data_stays_text(wild, variant, parse):
    record = variant(wild[0], label="<u>method")
    for html in (report_page([record]), audit(record, name="<u>name")):
        page = parse(html)
        assert LABEL in page.text
        assert FILE in page.text
        assert not {"script", "u"} & {tag for tag, _ in page.elements}
        assert not any("onload" in attributes for _, attributes in page.elements)


@pytest.mark.parametrize(
    ("faces", "restricted", "shown"),
    [("auto", False, True), ("auto", True, False), ("always", True, True), ("never", False, False)],
)
def test_faces_follow_the_policy(wild, variant, faces, restricted, shown):
    data = wild[0].run["dataset"] | {"restricted": restricted}
    for html in (
        report_page([variant(wild[0], dataset=data)], faces),
        report_page([variant(wild[0], test_dataset=data)], faces),
        audit(wild[0], restricted=restricted, faces=faces),
    ):
        assert ("base64" in html) == shown
        assert ("Faces are left out" in html) != shown


def test_a_restricted_set_hides_only_its_own_faces(wild, studio, variant, parse):
    hidden = variant(wild[0], dataset=wild[0].run["dataset"] | {"restricted": True})
    alone = parse(report_page(studio)).images
    assert alone
    assert parse(report_page([hidden, *studio])).images == alone


def test_a_misspelt_policy_is_refused(wild):
    with pytest.raises(UserError, match="did you mean 'never'"):
        report_page(wild, "nevr")


def test_the_audit_names_what_is_wrong_and_shows_the_pairs(wild, parse):
    page = parse(audit(wild[0]))
    for text in (page.text, audit_text(wild[0].run["audit"])):
        assert "2 of 14 test samples have a twin in training (2 exact)" in text
        assert "1 photo has conflicting labels" in text
        assert "1 picture is blank" in text
        assert "1 sample cannot be read" in text
        assert "People are unknown" in text
    assert "P04/fear-1.png" in page.text
    names = [image["alt"] for image in page.images]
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
        assert "3 of 12 samples have a twin in old (1 exact)" in text
        assert "share 1 person with old: Ann" in text
        assert "Without the leaked samples it scores 66.7%" in text
        assert "cannot be checked" not in text


def test_predictions_with_folds_of_their_own_can_be_checked_without_a_split(studio):
    leaks = {"exact": 0, "near": 0, "n": 12, "people": None, "ids": []}
    text = audit_text(studio[0].run["audit"] | {"predictions": PREDICTIONS | {"leaks": leaks}})
    assert "No predicted sample has a twin in training" in text
    assert "People are unknown" in text
    assert "cannot be checked" not in text
