import pytest

from facefold.analysis.summary import summarise
from facefold.report.boards import boards
from facefold.report.verdict import verdict_line


@pytest.fixture
def perfect(variant):
    """A method that gets every sample right."""

    def make(record, **run):
        answers = record.table("predictions")
        tables = {"predictions": answers.assign(predicted=answers["label"])}
        copy = variant(record, tables, **run)
        copy.run["metrics"] = summarise(copy)
        return copy

    return make


def line(records):
    (board,) = boards(records)
    return verdict_line(board)


def test_the_strictest_protocol_leads_though_another_scores_higher(studio, perfect):
    holdout, _, loso, _ = studio
    said = line([perfect(holdout, label="flattered"), loso])
    assert f"on new faces: {loso.metrics['accuracy']:.1%}" in said
    assert "over 4 people" in said
    assert "best" not in said


def test_a_method_is_best_only_if_the_test_tells_it_apart(studio, variant, perfect):
    loso = studio[2]
    tied = line([variant(loso, label="one"), variant(loso, label="two")])
    assert "best" not in tied
    assert "cannot be told apart" in tied
    assert "compares fitted models" in tied

    wrong = loso.table("predictions").assign(predicted="anger")
    won = line([variant(loso, {"predictions": wrong}, label="poor"), perfect(loso, label="good")])
    assert won.startswith("good is best on new faces: 100.0%")
    assert "beats poor" in won


def test_several_seeds_compare_methods(searched):
    assert "fitted models" not in line(searched)


def test_a_method_that_missed_the_leading_test_is_named(studio, variant):
    _, kfold, loso, _ = studio
    records = [loso, variant(loso, label="rival"), variant(kfold, label="absent")]
    assert "Not in this test: absent." in line(records)


def test_without_separated_people_nothing_is_claimed_for_new_faces(studio, wild):
    for records, tells in ((studio[:2], "known faces"), (wild, "people could not be separated")):
        assert line(records).startswith("No test separates people")
        assert f"({tells})" in line(records)


def test_invalid_and_validation_scores_are_never_ranked(studio, perfect):
    _, _, loso, invalid = studio
    unranked = [perfect(invalid, label="leaky"), perfect(loso, label="early", scored="validation")]
    assert line(unranked).startswith("Nothing is ranked")
    assert line([*unranked, loso]) == line([loso])


def test_synthetic_data_ranks_nothing_and_comes_last(demo, studio):
    real, synthetic = boards([*demo, *studio])
    assert (real.title, synthetic.title) == ("studio", "demo")
    assert "ranks nothing" in verdict_line(synthetic)
    assert not synthetic.rankings


def test_equal_labels_are_told_apart_by_what_differs(studio, variant):
    loso = studio[2]
    (board,) = boards([variant(loso, label="m"), variant(loso, label="m", folds=3)])
    assert {row.name for row in board.rows} == {"m [folds=2]", "m [folds=3]"}
    (board,) = boards([variant(loso, label="m"), variant(loso, label="m")])
    assert len({row.name for row in board.rows}) == 2


def test_other_data_under_the_same_name_or_another_test_set_gets_its_own_board(studio, variant):
    loso = studio[2]
    other = loso.run["dataset"] | {"raw_digest": "abcdef01"}
    crossed = variant(loso, test_dataset=other | {"name": "far"})
    titles = [board.title for board in boards([loso, variant(loso, dataset=other), crossed])]
    assert len(set(titles)) == 3
    assert titles[-1] == "studio, tested on far"
