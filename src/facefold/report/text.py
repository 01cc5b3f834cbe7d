"""An audit's findings in words, for the terminal and the pages."""

from collections.abc import Mapping
from typing import Any

from facefold.protocols.cluster_kfold import FEWEST
from facefold.report.wording import (
    CONFIDENCE,
    count,
    estimate,
    listing,
    percent,
    printable,
    units,
    unreadable,
)

Findings = Mapping[str, Any]
_UNEVEN = 2  # The largest class over the smallest, from which the balance is a finding.


def audit_text(findings: Findings) -> str:
    found = problems(findings)
    lines = [extent(findings), *(f"- {line}" for line in found)]
    if not found:
        lines.append(all_clear(findings))
    lines += [*doubts(findings), *unchecked(findings)]
    if predictions := findings.get("predictions"):
        score, *rest = prediction_lines(predictions)
        lines += ["", f"{predictions['file']}: {score}", *(f"- {line}" for line in rest)]
    return "\n".join(map(printable, lines))


def extent(findings: Findings) -> str:
    known = findings["subjects"]
    subjects = count(known, "subject") if known else "subjects unknown"
    classes = count(len(findings["classes"]), "class", "classes")
    return f"{count(findings['samples'], 'sample')}, {classes}, {subjects}"


def problems(findings: Findings) -> list[str]:
    """What is wrong, the gravest first."""
    found = [*shortcuts(findings), *_permuted(findings.get("permuted_classes"))]
    test, validation = (findings["leaks"][split] for split in ("test", "validation"))
    against = findings.get("against")
    if test:
        found += _leaks(test, "sample" if against else "test sample", against)
    elif validation:  # Results on such a set are quoted on its validation split.
        found += _leaks(validation, "validation sample", None)
    if names := findings.get("shared_names"):
        found.append(f"Subjects of the same name are in {against} too: {listing(names)}.")
    found += _people(findings)
    samples, conflicts = findings["samples"], findings["conflicts"]
    if copies := samples - findings["distinct_photos"]:
        exact = samples - findings["distinct"]
        found.append(
            f"{count(copies, 'sample is a copy', 'samples are copies')} ({exact:,} exact)."
        )
    found += _stems(findings.get("shared_stems"))
    if conflicts["near"]:
        photos = count(conflicts["near"], "photo has", "photos have")
        found.append(f"{photos} conflicting labels ({conflicts['exact']:,} on exact copies).")
    if findings["blank"]:
        found.append(f"{count(findings['blank'], 'image is', 'images are')} blank.")
    if broken := unreadable(findings["missing"]):
        found.append(f"{count(broken, 'sample')} cannot be read.")
    if missing := len(findings["missing"]) - broken:
        found.append(f"{count(missing, 'sample has', 'samples have')} no face.")
    if test and validation:
        found += _leaks(validation, "validation sample", None)
    if leaks := findings.get("test_in_validation"):
        found += _leaks(leaks, "test sample", "validation")
    sizes = findings["classes"]
    least, most = min(sizes, key=sizes.get), max(sizes, key=sizes.get)
    if sizes[most] > _UNEVEN * sizes[least]:
        found.append(f"Classes are uneven: {sizes[most]:,} {most}, {sizes[least]:,} {least}.")
    return found


def all_clear(findings: Findings) -> str:
    leaks = "leaks, " if any(findings["leaks"].values()) else ""
    sought = "shortcuts, " if "shortcuts" in findings else ""
    return f"No {leaks}copies, {sought}label conflicts, blanks or missing faces were found."


def doubts(findings: Findings) -> list[str]:
    """Apart from the problems: a quick model also doubts some labels of a sound set."""
    if not (doubted := findings.get("doubtful_labels")):
        return []
    labels = count(len(doubted), "label is", "labels are")
    return [
        f"{labels} doubtful, or {percent(len(doubted) / findings['samples'])}: a quick model "
        "fitted on other samples contradicts them. Some will be right, and only hard."
    ]


def unchecked(findings: Findings) -> list[str]:
    """What the data gave no way to check. That is not the same as finding nothing."""
    # Predictions that name their folds bring a split of their own.
    official = findings["leaks"]["test"] or findings["leaks"]["validation"]
    leaks = official or (findings.get("predictions") or {}).get("leaks")
    if leaks is None:
        return [
            *_groups(findings.get("groups")),
            "With no training set or official split to compare, leaks cannot be checked.",
        ]
    if shared := findings.get("shared_faces"):
        unsure = "No face suggests that the sets share people, but a small model can miss some."
        return [] if shared["seem_shared"] else [unsure]
    if leaks["people"] is None:
        return ["Subjects are unknown, so the same person may be on both sides."]
    return []


def prediction_lines(result: Findings) -> list[str]:
    """Someone else's result: its score first, then what qualifies it."""
    lines = [
        f"accuracy {estimate(result)} on {count(result['n'], 'sample')}, "
        f"with a {CONFIDENCE} over {units(result['interval']['over'])}.",
        f"Macro F1 {percent(result['macro_f1'])}, UAR {percent(result['mean_class_accuracy'])}.",
    ]
    if result["expected"] is None:
        lines.append("The data set has no split, so test samples left out cannot be told.")
    if left_out := result["left_out"]:
        lines.append(
            f"It leaves out {len(left_out):,} of {count(result['expected'], 'test sample')}; "
            f"counting them as wrong gives {percent(result['accuracy_with_left_out'])}."
        )
    if strays := result["not_in_test"]:
        lines.append(f"It predicts {count(len(strays), 'sample')} from outside the test set.")
    leaks, free = result["leaks"], result["leak_free"]
    if leaks is None:
        return [*lines, "Without its training data, leaks cannot be checked."]
    lines += _leaks(leaks, "predicted sample", None)
    if not leaks["near"]:
        lines.append("No predicted sample has a near-duplicate in training.")
    elif free and free["accuracy"] is not None:
        lines.append(
            f"Without the leaked samples it scores {estimate(free)}; "
            f"on them, {percent(free['accuracy_on_leaked'])}."
        )
    return lines


def shortcuts(findings: Findings) -> list[str]:
    cues: dict[str, list[str]] = {}
    for each in findings.get("shortcuts", ()):
        cues.setdefault(listing(each["classes"]), []).append(
            f"{each['cue']} (AUC {each['auc']:.2f})"
        )
    told = "; ".join(f"{classes} by {listing(own, most=7)}" for classes, own in cues.items())
    line = (
        f"Shortcut: labels can be told without the expression, so scores may be inflated: {told}."
    )
    return [line] if cues else []


def _permuted(misnamed: list[Findings] | None) -> list[str]:
    found = []
    for split in dict.fromkeys(each["split"] for each in misnamed or ()):
        own = [each for each in misnamed or () if each["split"] == split]
        names = ", ".join(f"{each['label']} looks like {each['looks_like']}" for each in own)
        where = f" of the {split} split" if split else ""
        found.append(f"The classes{where} look permuted: {names}. Check their names or codes.")
    return found


def _people(findings: Findings) -> list[str]:
    """A model's guesses, so they are worded as such, and unnamed people are not counted."""
    found = []
    if (shared := findings.get("shared_faces")) and shared["seem_shared"]:
        who = [pair["second"] for pair in shared["subjects"]]
        names = f" Subjects who look like someone there: {listing(who)}." if who else ""
        found.append(f"The set seems to share people with {findings['against']}.{names}")
    if twice := findings.get("look_alike_subjects"):
        pairs = [" and ".join(sorted((pair["first"], pair["second"]))) for pair in twice]
        found.append(f"Subjects who look like one person: {listing(pairs)}.")
    return found


def _groups(groups: list[Findings] | None) -> list[str]:
    if not groups:
        return []
    formed = f"The faces form {count(len(groups), 'group')} of look-alikes"
    if len(groups) < FEWEST:
        return [f"{formed}: the set seems to hold too few people for a score on new faces."]
    return [f"{formed}, which cluster-kfold keeps apart."]


def _stems(stems: Findings | None) -> list[str]:
    if not stems or not stems["samples"]:
        return []
    line = (
        f"{stems['samples']:,} samples share a name stem, as augmented copies and the frames of "
        f"one video do ({' and '.join(stems['example'])})."
    )
    if held_out := stems["held_out"]:
        line += f" Of those outside training, {held_out:,} share it with a training sample."
    return [line]


def _leaks(leaks: Findings, noun: str, against: str | None) -> list[str]:
    found, training = [], against or "training"
    if near := leaks["near"]:
        found.append(
            f"{near:,} of {count(leaks['n'], noun)} {'has' if near == 1 else 'have'} "
            f"a near-duplicate in {training} ({leaks['exact']:,} exact), "
            f"or {percent(near / leaks['n'])}."
        )
    if subjects := leaks["people"]:
        who = count(len(subjects), "subject")
        found.append(f"The {noun}s share {who} with {training}: {listing(subjects)}.")
    return found
