"""The train-by-test matrix and the learning curve."""

import pytest

import facefold
from facefold.analysis.grouping import by_dataset
from facefold.analysis.matrix import matrices
from facefold.report.figures import learning_curve
from facefold.report.page import report_page
from facefold.report.tables import comparison


def test_a_cross_dataset_heading_gives_what_was_scored(crossed):
    assert "studio, tested on pair: 12 samples, 2 classes, 3 subjects." in comparison(
        crossed, "text"
    )


def test_the_matrix_has_training_down_and_the_strictest_own_result_within(crossed, studio, parse):
    there, back = crossed
    (matrix,) = matrices(by_dataset([*crossed, *studio]))
    assert matrix.names == ["pair", "studio"]
    records = [[cell and cell.record for cell in row] for row in matrix.cells]
    assert records == [[None, back], [there, studio[2]]]
    assert not matrices(by_dataset([there, *studio]))

    page = parse(report_page([*crossed, studio[2]]))
    (svg,) = (text for name, text in page.files.items() if name.endswith("matrix.svg"))
    for text in (page.text, svg, comparison([*crossed, *studio], "markdown")):
        assert f"{there.metrics['accuracy']:.1%}" in text
        assert "2 classes" in text
        assert "7 classes" in text


def test_the_diagonal_finds_its_method_under_a_longer_name(crossed, studio, variant):
    across = [variant(record, seeds=[7]) for record in crossed]
    usual, same = studio[2], variant(studio[2], seeds=[7])
    other = variant(same, seeds=[7], settings=usual.run["settings"] | {"input.size": 16})
    for within, expected in (([other, usual, same], same), ([other, usual], usual)):
        (matrix,) = matrices(by_dataset([*across, *within]))
        assert matrix.cells[1][1].record is expected


def test_a_learning_curve_is_a_curve_and_no_column(curve, studio, parse):
    records = [*curve, studio[2]]
    (own,) = by_dataset(records)
    assert [column.protocol for column in own.columns] == ["loso"]
    (line,) = learning_curve(*by_dataset(curve[::-1])).figure().axes[0].lines
    expected = [[size, r.metrics["accuracy"]] for size, r in zip((2, 10), curve, strict=True)]
    assert line.get_xydata().tolist() == [pytest.approx(point) for point in expected]
    assert "10 subjects 100.0%" in parse(report_page(records, draw=False)).text
    assert "Learning curve on studio" in comparison(curve, "text")
    assert facefold.results(records)["ranked"].tolist() == [True, False, False]


def test_each_set_that_is_left_out_gets_its_own_score(evaluate, crossed, parse):
    (record,) = evaluate(["studio", "pair"], "leave-one-dataset-out")
    text, folds = comparison([record], "text"), record.metrics["folds"]
    assert text.startswith("studio + pair: 28 samples, 2 classes, 7 subjects.")
    assert f"pair {folds['pair']['accuracy']:.1%}, studio {folds['studio']['accuracy']:.1%}" in text
    assert "To audit pair, run facefold audit" in parse(report_page([record], draw=False)).text


def test_a_score_on_a_selection_says_how_many_samples_it_had(evaluate, studio):
    few = evaluate("studio", "holdout", "lbp-svm", preparation={"limit": 49})
    assert "holdout: on 49 samples." in comparison([studio[0], *few], "text")
