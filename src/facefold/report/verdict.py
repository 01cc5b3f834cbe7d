"""What a data set's results allow one to say, and no more."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from facefold.analysis import leaks
from facefold.analysis.comparison import Ranking, is_ranked, strictness
from facefold.analysis.grouping import DatasetResults
from facefold.records.record import Record
from facefold.report.notes import without_leaks
from facefold.report.wording import (
    CONFIDENCE,
    NEW,
    SYNTHETIC,
    capitalised,
    count,
    listing,
    percent,
    span,
    units,
)

ONE_SEED = "With one seed this compares fitted models, not methods."


class Verdict(NamedTuple):
    headline: str
    best: Record | None  # Only where its score holds on new faces.
    certainty: list[str]


def verdict(own: DatasetResults) -> Verdict:
    if own.synthetic:
        return Verdict(SYNTHETIC, None, ["Scores on drawn faces say nothing about real people."])
    if not own.rankings:
        why = "is invalid, from validation or on a learning curve"
        return Verdict(f"Nothing is ranked: every score {why}.", None, [])
    ranking = own.rankings[0]
    name, tells = own.name(own.lead), own.lead.run["tells"]
    certainty = _certainty(own, ranking)
    if tells == leaks.UNSEEN_TRAINING:
        headline = "Leaks cannot be ruled out: the score holds if the model never saw this set."
        return Verdict(headline, None, certainty)
    if tells in (leaks.CENTRED, leaks.ADAPTED):
        headline = (
            f"The model adapts to each subject, so {own.metric_title} on new faces is unknown."
        )
        return Verdict(headline, None, certainty)
    if tells not in NEW:
        headline = f"No test separates subjects, so {own.metric_title} on new faces is unknown."
        return Verdict(headline, None, certainty)
    if len(ranking.records) == 1:
        return Verdict(f"{name} on {tells}", own.lead, certainty)
    claim = "has no clear lead" if ranking.tied_with_best else "is best"
    return Verdict(f"{name} {claim} on {tells}", own.lead, certainty)


def verdict_line(own: DatasetResults) -> str:
    headline, best, certainty = verdict(own)
    if best:
        headline += f": {percent(own.score(best).value)}."
    elif own.rankings:
        score = percent(own.score(own.lead).value)
        headline += f" {own.name(own.lead)} scores {score} ({own.lead.run['tells']})."
    return " ".join([headline, *certainty])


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


def _certainty(own: DatasetResults, ranking: Ranking) -> list[str]:
    first, *others = ranking.records
    score, metrics = own.score(first), first.metrics
    subjects, samples = count(len(metrics["people"]), "subject"), count(metrics["n"], "sample")
    over = {"people": subjects, "samples": samples}.get(score.over, units(score.over))
    sentences = [f"{CONFIDENCE} {span(score._asdict())}, over {over}."]
    if leak_free := without_leaks(first, own.metric):
        sentences.append(f"{capitalised(leak_free)}.")
    if tied := [own.name(record) for record in ranking.tied_with_best]:
        rivals = listing(tied, most=5)
        sentences.append(f"It cannot be told apart from {rivals} after Holm's correction.")
    elif others:
        beaten = listing([own.name(record) for record in others])
        sentences.append(f"It beats {beaten} in paired tests with Holm's correction.")
    else:
        sentences.append("No other method took the same test.")
    if others and ranking.one_seed:
        sentences.append(ONE_SEED)
    ranked = list(filter(is_ranked, own.records))
    if absent := set(map(own.name, ranked)) - set(map(own.name, ranking.records)):
        sentences.append(f"Not in this test: {listing(sorted(absent))}.")
    if strictness(ranked[0]) < strictness(first):
        leading, stricter = first.run["protocol"], ranked[0].run["protocol"]
        sentences.append(f"{leading} leads because more methods took it than {stricter}.")
    return sentences
