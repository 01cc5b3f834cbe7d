"""What a board's results allow one to say, and no more."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from facefold.analysis import leaks
from facefold.analysis.comparison import Ranking, is_ranked
from facefold.records.record import Record
from facefold.report.boards import Board
from facefold.report.wording import CONFIDENCE, SYNTHETIC, count, estimate, listing, percent, span

ONE_SEED = "With one seed this compares fitted models, not methods."
NEW = (leaks.NEW_FACES, leaks.NEW_SET)


class Verdict(NamedTuple):
    headline: str
    best: Record | None  # Only where its score holds on new faces.
    certainty: list[str]
    aside: str = ""  # The leading score, where it does not.


def verdict(board: Board) -> Verdict:
    if board.synthetic:
        return Verdict(SYNTHETIC, None, ["Scores on drawn faces say nothing about real people."])
    if not board.rankings:
        return Verdict("Nothing is ranked: every score is invalid or from validation.", None, [])
    ranking = board.rankings[0]
    first = ranking.records[0]
    name, tells = board.name(first), first.run["tells"]
    certainty = _certainty(board, ranking)
    if tells not in NEW:
        score = f"{name} scores {percent(first.metrics['accuracy'])} ({tells})."
        headline = "No test separates people, so accuracy on new faces is unknown."
        if tells == leaks.UNSEEN_TRAINING:
            headline = "Leaks cannot be ruled out: the score holds if the model never saw this set."
        return Verdict(headline, None, certainty, score)
    if len(ranking.records) == 1:
        return Verdict(f"{name} on {tells}", first, certainty)
    claim = "has no clear lead" if ranking.tied_with_best else "is best"
    return Verdict(f"{name} {claim} on {tells}", first, certainty)


def verdict_line(board: Board) -> str:
    headline, best, certainty, aside = verdict(board)
    opening = f"{headline}: {percent(best.metrics['accuracy'])}." if best else headline
    return " ".join(filter(None, [opening, aside, *certainty]))


def claim_is(scores: Mapping[str, Any], claim: float) -> str:
    """Where a claimed accuracy lies: above, within or below the scores' interval."""
    interval = scores["interval"]
    return "above" if claim > interval["high"] else "below" if claim < interval["low"] else "within"


def claim_line(record: Record, claim: float) -> str:
    metrics, free = record.metrics, record.metrics["leak_free"]
    line = (
        f"{record.run['protocol']}: the claim of {percent(claim)} lies {claim_is(metrics, claim)} "
        f"the {CONFIDENCE}, {span(metrics['interval'])}"
    )
    if free["leaked"] and free["interval"]:
        line += f"; without leaks it lies {claim_is(free, claim)} {span(free['interval'])}"
    return f"{line}."


def without_leaks(record: Record) -> str:
    """The score without the test samples that have a twin in training; empty if none has."""
    free = record.metrics["leak_free"]
    if not free["leaked"]:
        return ""
    if free["accuracy"] is None:
        return "every test sample has a twin in training"
    return f"without {count(free['leaked'], 'leaked sample')}, {estimate(free)}"


def _certainty(board: Board, ranking: Ranking) -> list[str]:
    first, *others = ranking.records
    metrics = first.metrics
    people = count(len(metrics["people"]), "person", "people")
    units = people if metrics["interval"]["over"] == "people" else count(metrics["n"], "sample")
    sentences = [f"{CONFIDENCE} {span(metrics['interval'])}, over {units}."]
    if leak_free := without_leaks(first):
        sentences.append(f"{leak_free.capitalize()}.")
    if tied := [board.name(record) for record in ranking.tied_with_best]:
        rivals = listing(tied, most=5)
        sentences.append(f"It cannot be told apart from {rivals} after Holm's correction.")
    elif others:
        beaten = listing([board.name(record) for record in others])
        sentences.append(f"It beats {beaten} in paired tests with Holm's correction.")
    else:
        sentences.append("No other method took the same test.")
    if others and ranking.one_seed:
        sentences.append(ONE_SEED)
    absent = {board.name(record) for record in filter(is_ranked, board.records)}
    if absent := absent - set(map(board.name, ranking.records)):
        sentences.append(f"Not in this test: {listing(sorted(absent))}.")
    return sentences
