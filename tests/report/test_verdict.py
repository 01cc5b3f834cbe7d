import pytest

from facefold.analysis import leaks
from facefold.analysis.grouping import by_dataset
from facefold.report.notes import gap_lines, remarks
from facefold.report.verdict import verdict_line


def line(records, metric="accuracy"):
    (own,) = by_dataset(records, metric)
    return verdict_line(own)


def test_the_strictest_protocol_leads_though_another_scores_higher(studio, perfect):
    holdout, _, loso, _ = studio
    said = line([perfect(holdout, label="flattered"), loso])
    assert f"on new faces: {loso.metrics['accuracy']:.1%}" in said
    assert "over 4 subjects" in said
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
        assert line(records).startswith("No test separates subjects")
        assert f"({tells})" in line(records)


def test_invalid_and_validation_scores_are_never_ranked(studio, perfect):
    _, _, loso, invalid = studio
    unranked = [perfect(invalid, label="leaky"), perfect(loso, label="early", scored="validation")]
    assert line(unranked).startswith("Nothing is ranked")
    assert line([*unranked, loso]) == line([loso])


def test_synthetic_data_ranks_nothing_and_comes_last(demo, studio):
    real, synthetic = by_dataset([*demo, *studio])
    assert (real.title, synthetic.title) == ("studio", "demo")
    assert "ranks nothing" in verdict_line(synthetic)
    assert not synthetic.rankings


def test_folds_that_a_protocol_ignores_make_no_second_method(studio, variant):
    _, kfold, loso, _ = studio
    again = variant(loso, folds=5)  # As its reproducing command gives it.
    for records in ([kfold, again], [again, kfold, loso]):
        (own,) = by_dataset(records)
        assert [row.name for row in own.rows] == [loso.run["label"]]
        assert (len(own.records), len(own.gaps)) == (2, 1)


def test_equal_labels_are_told_apart_by_what_differs(studio, variant):
    _, kfold, loso, _ = studio
    (own,) = by_dataset([variant(kfold, label="m"), variant(kfold, label="m", folds=5)])
    assert {row.name for row in own.rows} == {"m [folds=2]", "m"}
    assert {remarks(own, record)[0] for record in own.records} == {"in 2 folds", "in 5 folds"}
    (own,) = by_dataset([variant(loso, label="m"), variant(loso, label="m")])
    assert len({row.name for row in own.rows}) == 2


def test_other_data_under_the_same_name_or_another_test_set_gets_its_own_section(studio, variant):
    loso = studio[2]
    other = loso.run["dataset"] | {"raw_digest": "abcdef01"}
    crossed = variant(loso, test_dataset=other | {"name": "far"})
    titles = [own.title for own in by_dataset([loso, variant(loso, dataset=other), crossed])]
    assert len(set(titles)) == 3
    assert titles[-1] == "studio, tested on far"


def test_the_metric_decides_the_ranking(studio, variant):
    """Six classes become one, so that a method which knows only that one has the best accuracy."""
    loso = studio[2]
    answers = loso.table("predictions")
    truth = answers["label"].where(answers["label"] == "anger", "neutral")
    guesses = {"majority": "neutral", "fair": truth.where(answers.index % 3 > 0, "anger")}
    records = [
        variant(loso, {"predictions": answers.assign(label=truth, predicted=guess)}, label=name)
        for name, guess in guesses.items()
    ]
    assert line(records).startswith("majority has no clear lead on new faces: 85.7%")
    assert line(records, "uar").startswith("fair is best")


def test_the_headline_the_first_column_and_the_gap_share_a_protocol(studio, variant):
    _, kfold, loso, _ = studio
    folds = variant(loso, protocol="subject-kfold", experiment_key=loso.run["experiment_key"])
    (own,) = by_dataset([kfold, loso, folds, variant(folds, label="net", protocol="subject-kfold")])
    assert own.lead.run["protocol"] == own.columns[0].protocol == "subject-kfold"
    assert own.gaps[0].new is folds
    assert "subject-kfold leads because more methods took it than loso" in verdict_line(own)


def test_a_gap_gives_the_scores_on_the_shared_samples_and_explains_its_sign(studio, answering):
    holdout, _, loso, _ = studio
    held = set(holdout.table("predictions")["id"])
    key = {"experiment_key": "one"}
    known = answering(holdout, lambda a: a["label"].where(a.index > 0, "nothing"), **key)
    new = answering(loso, lambda a: a["label"].where(a["id"].isin(held), "nothing"), **key)
    assert known.metrics["accuracy"] > new.metrics["accuracy"]
    (own,) = by_dataset([known, new])
    (said,) = gap_lines(own)
    assert own.gaps[0].difference.mean == pytest.approx(-1 / len(held))
    assert f"from {1 - 1 / len(held):.1%} and 100.0%" in said
    assert f"on the {len(held)} samples that both tests hold" in said
    assert "The gap is negative" in said


def test_adapted_scores_and_learning_curves_stay_out_of_the_ranking_and_the_gap(studio, perfect):
    _, kfold, loso, _ = studio
    key = {"experiment_key": loso.run["experiment_key"], "label": loso.run["label"]}
    adapted = perfect(loso, protocol="adapt-2", tells=leaks.ADAPTED, **key)
    point = perfect(loso, protocol="subjects-2", **key)
    assert line([kfold, loso, adapted, point]) == line([kfold, loso])
    assert not by_dataset([kfold, adapted, point])[0].gaps
    assert line([point]).startswith("Nothing is ranked")
