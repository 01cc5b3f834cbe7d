import re
import shutil
import statistics

import pytest
from commands import run
from sklearn.metrics import f1_score

from facefold.report.tables import comparison

AWKWARD = "[bold] a|b_c&d %\\e\x1b[2J #{$^~*é"


def rows(latex):
    """The cells of the first table, by their row's first."""
    lines = re.findall(r"^(.*) \\\\$", latex.partition(r"\end{table}")[0], re.MULTILINE)
    return {name: cells for name, *cells in (line.split(" & ") for line in lines)}


def test_methods_go_down_and_data_sets_across_with_the_best_in_bold(studio, variant, perfect):
    loso = studio[2]
    other = {"dataset": loso.run["dataset"] | {"name": "other"}}
    records = [
        perfect(loso, label="good"),
        variant(loso, label="poor"),
        variant(loso, label="good", **other),
        perfect(loso, label="poor", **other),
        perfect(loso, label="early", scored="validation"),
        perfect(loso, label="easier", test_digest="another"),
    ]
    latex = comparison(records, "latex", "uar")
    table = rows(latex)
    assert table[""] == ["other", "studio"]
    bold = {name: ["textbf" in cell for cell in cells] for name, cells in table.items()}
    assert (bold["good"], bold["poor"]) == ([False, True], [True, False])
    assert bold["early"] == bold["easier"] == [False, False]
    assert table["early"][1].endswith(r"$^\dagger$")
    assert table["easier"][1].endswith(r"$^\ast$")
    assert r"\label{tab:uar-new-faces}" in latex
    assert len(re.search(r"\\caption.*", comparison(records[:4], "latex"))[0]) < 120


def test_seeds_give_their_mean_and_deviation(searched, answering):
    record = answering(searched[0], lambda a: a["label"].mask(a.index < 3, "anger"), label="m")
    scores = [
        100 * f1_score(own["label"], own["predicted"], average="macro")
        for _, own in record.answers.groupby("seed")
    ]
    assert statistics.stdev(scores) > 1
    expected = rf"{statistics.mean(scores):.1f} $\pm$ {statistics.stdev(scores):.1f}"
    assert rows(comparison([record], "latex", "macro_f1"))["m"] == [expected]


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="install texlive-latex-recommended")
def test_every_kind_of_table_compiles_and_fits_the_page(
    studio, searched, crossed, curve, demo, variant, tmp_path
):
    sets = [studio[2].run["dataset"] | {"name": f"set_{number} & co"} for number in range(4)]
    awkward = [variant(studio[2], label=AWKWARD, dataset=own, made="elsewhere") for own in sets]
    latex = comparison([*studio, *searched, *crossed, *curve, *demo, *awkward], "latex")
    labels = re.findall(r"\\label\{(.*)\}", latex)
    assert len(set(labels)) == latex.count(r"\begin{table}") > 5
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{latex}\\end{{document}}", "utf-8")
    log = run(
        "pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper", cwd=tmp_path
    ).stdout
    assert "Overfull" not in log
