"""Tables for a paper, with methods down and data sets across. They need the booktabs package."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import mean, stdev

from facefold.analysis.comparison import grouped
from facefold.analysis.grouping import DatasetResults
from facefold.analysis.matrix import Cell, Matrix, matrices
from facefold.report.notes import matrix_notes, score_notes
from facefold.report.verdict import verdict_line
from facefold.report.wording import CONFIDENCE, NEW, capitalised, marks, printable, slug

Column = tuple[DatasetResults, int]  # A data set, and the place of one of its own columns.

_MOST_COLUMNS = 4  # More would not fit the width of an article's page.
_OTHER_TEST, _NOT_NEW = "on other samples", "not shown to be new faces"
_SYMBOLS = {
    "validation": r"\dagger",
    "made elsewhere": r"\ddagger",
    _OTHER_TEST: r"\ast",
    _NOT_NEW: r"\circ",
}
_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # After a row's \\, a bare [ or * would be read as its argument.
        "]": "{]}",
        "*": "{*}",
    }
)


class _Table:
    """Its caption explains just those forms and marks that its cells have used."""

    def __init__(self, title: str, label: str, notes: Sequence[str]) -> None:
        self.title, self.label, self.notes = title, label, notes
        self.head: list[list[str]] = []
        self.body: list[list[str]] = []
        self._legend: dict[str, None] = {}

    def cell(self, cell: Cell | None, best: bool = False, mark: str = "") -> str:
        if cell is None:
            return "--"
        score = cell.score
        text = _centre(cell)
        if best:
            text = rf"\textbf{{{text}}}"
            self._legend["The highest is in bold."] = None
        if len(score.seeds) > 1:
            text += rf" $\pm$ {100 * stdev(score.seeds):.1f}"
            self._legend[r"Mean $\pm$ standard deviation over seeds."] = None
        else:
            text += rf" {{\scriptsize ({100 * score.low:.1f}--{100 * score.high:.1f})}}"
            self._legend[_escape(f"In brackets, one seed's {CONFIDENCE}.")] = None
        for meaning in [*marks(cell.record), mark]:
            if meaning in _SYMBOLS:
                text += f"$^{_SYMBOLS[meaning]}$"
                self._legend[f"$^{_SYMBOLS[meaning]}${capitalised(meaning)}."] = None
        return text

    def new_faces(self, cell: Cell | None) -> str:
        """A cell of a table that is read as being about new faces."""
        doubted = cell is not None and cell.record.run["tells"] not in NEW
        return self.cell(cell, mark=_NOT_NEW if doubted else "")

    def text(self, label: str) -> str:
        legend = sorted(self._legend, key=lambda sentence: sentence.startswith("$"))
        columns = len(self.body[0]) - 1
        # Names wrap where they would be wider than the room that the scores leave.
        room = max(1 - 0.225 * columns, 0.16)
        too_long = max(len(row[0]) for row in self.body) > 90 * room
        first = rf"p{{{room:.2f}\linewidth}}" if too_long else "l"
        return "\n".join(
            [
                *(f"% {printable(note)}" for note in self.notes),
                r"\begin{table}",
                r"\centering\small\setlength{\tabcolsep}{3pt}",
                rf"\caption{{{' '.join([_escape(self.title), *legend])}}}",
                rf"\label{{{label}}}",
                rf"\begin{{tabular}}{{{first}{'c' * columns}}}",
                r"\toprule",
                *(" & ".join(row) + r" \\" for row in self.head),
                r"\midrule",
                *(" & ".join(row) + r" \\" for row in self.body),
                r"\bottomrule",
                r"\end{tabular}",
                r"\end{table}",
            ]
        )


def latex(datasets: Sequence[DatasetResults]) -> str:
    """Scores that tell different things never share a table."""
    columns = [(own, place) for own in datasets for place in range(len(own.columns))]
    tables = [
        _scores(alike[start : start + _MOST_COLUMNS])
        for alike in grouped(columns, lambda column: column[0].columns[column[1]].tells)
        for start in range(0, len(alike), _MOST_COLUMNS)
    ]
    tables += [table for own in datasets for table in _learning_curves(own)]
    tables += map(_matrix, matrices(datasets))
    texts, seen = [], Counter[str]()
    for table in tables:
        label = slug(datasets[0].metric, table.label).encode("ascii", "ignore").decode()
        seen[label] += 1
        texts.append(
            table.text(f"tab:{label}-{seen[label]}" if seen[label] > 1 else f"tab:{label}")
        )
    return "\n\n".join(texts) + "\n"


def _scores(columns: Sequence[Column]) -> _Table:
    cells = [
        {row.name: Cell(own, record) for row in own.rows if (record := row.cells[place])}
        for own, place in columns
    ]
    notes = []
    for own in dict.fromkeys(own for own, _ in columns):
        records = [c.record for column in cells for c in column.values() if c.results is own]
        verdict = [verdict_line(own)] if own.lead in records else []
        notes += [f"{own.title}: {note}" for note in [*score_notes(own, records), *verdict]]
    own, place = columns[0]
    tells = own.columns[place].tells
    table = _Table(f"{capitalised(own.metric_title)} (%): {tells}.", tells, notes)
    table.head = [
        ["", *(_stacked(own.marked_title) for own, _ in columns)],
        ["Method", *(_escape(own.columns[place].protocol) for own, place in columns)],
    ]
    for name in dict.fromkeys(name for column in cells for name in column):
        table.body.append([_escape(name), *(_ranked(table, column, name) for column in cells)])
    return table


def _ranked(table: _Table, column: dict[str, Cell], name: str) -> str:
    """Only those of the column's largest ranking took the same test, and can be the best."""
    if name not in column:
        return table.cell(None)
    cell, records = column[name], [other.record for other in column.values()]
    rankings = [
        ranking.records for ranking in cell.results.rankings if ranking.records[0] in records
    ]
    rivals = [other for other in column.values() if rankings and other.record in rankings[0]]
    if cell not in rivals:
        apart = any(cell.record in ranked for ranked in rankings)
        return table.cell(cell, mark=_OTHER_TEST if apart else "")
    highest = max(map(_centre, rivals), key=float)
    return table.cell(cell, best=len(rivals) > 1 and _centre(cell) == highest)


def _learning_curves(own: DatasetResults) -> Iterator[_Table]:
    title = f"{capitalised(own.metric_title)} (%) on {own.marked_title}, by training subjects."
    for start in range(0, len(own.curves), _MOST_COLUMNS):
        names = list(own.curves)[start : start + _MOST_COLUMNS]
        table = _Table(title, f"{own.title} learning curve", score_notes(own, own.on_curves))
        table.head = [["Subjects", *map(_stacked, names)]]
        for size in own.curve_sizes:
            records = [own.curves[name].get(size) for name in names]
            cells = [table.new_faces(Cell(own, record) if record else None) for record in records]
            table.body.append([str(size), *cells])
        yield table


def _matrix(matrix: Matrix) -> _Table:
    title = (
        f"{capitalised(matrix.metric_title)} (%) of {matrix.marked_method} across data sets, "
        "on the classes that they share."
    )
    diagonal = [row[place] for place, row in enumerate(matrix.cells)]
    if within := dict.fromkeys(cell.record.run["protocol"] for cell in diagonal if cell):
        title += f" Within a set: {', '.join(within)}."
    table = _Table(title, f"{matrix.method} matrix", matrix_notes(matrix))
    table.head = [[r"Training $\downarrow$ test $\rightarrow$", *map(_stacked, matrix.names)]]
    for name, row in zip(matrix.names, matrix.cells, strict=True):
        table.body.append([_escape(name), *map(table.new_faces, row)])
    return table


def _centre(cell: Cell) -> str:
    return f"{100 * mean(cell.score.seeds):.1f}"


def _stacked(heading: str) -> str:
    """A long heading on several lines."""
    lines = list(map(_escape, textwrap.wrap(heading, 16, break_on_hyphens=False)))
    return "\\shortstack{" + r"\\".join(lines) + "}" if len(lines) > 1 else _escape(heading)


def _escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)
