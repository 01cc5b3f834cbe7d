import numpy as np
import pandas as pd
import pytest
import toys
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold

from facefold.analysis import leaks
from facefold.analysis.claims import judge
from facefold.errors import UserError
from facefold.protocols.registry import make_folds

quick = settings(max_examples=12, derandomize=True, deadline=None, database=None)


@st.composite
def messy_manifests(draw):
    """Uneven people and classes, with copies that cross both."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    people, count = draw(st.integers(5, 12)), draw(st.integers(80, 160))
    group = np.arange(count)
    group[rng.choice(count, count // 8)] = rng.choice(count, count // 8)
    subjects = np.concatenate([np.arange(people), rng.integers(people, size=count - people)])
    labels = rng.choice(list("abc"), count, p=[0.6, 0.35, 0.05])
    return pd.DataFrame({"subject": subjects.astype(str), "label": labels, "group": group})


def sides(fold):
    yield fold.development, fold.test
    yield fold.train, fold.validation
    for part in np.unique(fold.inner):
        yield fold.development[fold.inner != part], fold.development[fold.inner == part]


def shared(table, column, first, second):
    return set(table[column].iloc[first]) & set(table[column].iloc[second])


@quick
@given(messy_manifests(), st.sampled_from(["loso", "subject-kfold"]))
def test_no_person_is_on_both_sides_of_any_fold_inner_ones_included(table, protocol):
    folds = make_folds(protocol, table)
    for first, second in (pair for fold in folds for pair in sides(fold)):
        assert min(len(first), len(second)) > 0
        assert not shared(table, "subject", first, second)
    assert judge(protocol, table, folds, {"toy": "table"}).tells == leaks.NEW_FACES


@pytest.mark.parametrize("protocol", ["holdout", "kfold", "subject-kfold", "loso"])
@quick
@given(table=messy_manifests())
def test_copies_stay_together_and_each_sample_is_tested_once(protocol, table):
    folds = make_folds(protocol, table)
    for first, second in (pair for fold in folds for pair in sides(fold)):
        assert not shared(table, "group", first, second)
    tested = np.concatenate([fold.test for fold in folds])
    assert len(set(tested)) == len(tested)
    assert protocol == "holdout" or len(tested) == len(table)


@pytest.mark.parametrize("protocol", ["holdout", "kfold", "subject-kfold", "loso"])
@quick
@given(st.integers(0, 2**16))
def test_scant_data_gives_usable_folds_or_says_what_it_lacks(protocol, seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 25)
    kinds = {"subject": rng.integers(1, 7), "label": rng.integers(1, 5), "group": 2 * count}
    table = pd.DataFrame({name: rng.integers(n, size=count) for name, n in kinds.items()})
    try:
        folds, refusal = make_folds(protocol, table.astype({"subject": str, "label": str}), 3), ""
    except UserError as error:
        folds, refusal = [], str(error)
    assert folds or refusal.startswith(f"Too little data for {protocol}")
    for first, second in (pair for fold in folds for pair in sides(fold)):
        assert min(len(first), len(second)) > 0
        assert not shared(table, "group", first, second)


def test_kfold_without_copies_is_scikit_learns_with_seed_42():
    table = toys.manifest()
    expected = StratifiedKFold(5, shuffle=True, random_state=42).split(table, table["label"])
    for fold, (_, test) in zip(make_folds("kfold", table), expected, strict=True):
        np.testing.assert_array_equal(fold.test, test)


def test_an_official_split_is_kept_leaks_and_all():
    table = toys.manifest().assign(split=["train"] * 48 + ["validation"] * 12 + ["test"] * 12)
    table.loc[71, "group"] = 0
    (fold,) = make_folds("holdout", table)
    assert [list(rows) for rows in (fold.learned, fold.validation, fold.test)] == [
        list(range(48)),
        list(range(48, 60)),
        list(range(60, 72)),
    ]
    assert not set(fold.without_test().test) & set(fold.test)


def test_a_validation_set_that_is_scored_never_also_validates():
    table = toys.manifest().assign(split=["train"] * 60 + ["validation"] * 12)
    (fold,) = make_folds("holdout", table)
    assert list(fold.test) == list(range(60, 72))
    assert sorted(fold.development) == list(range(60))
    assert not shared(table, "subject", fold.train, fold.validation)


@pytest.mark.parametrize(
    ("split", "tested"),
    [
        (None, [0, 1, 2]),
        (["train", "validation", "test"], [2]),
        (["train", "validation", "train"], [1]),
    ],
)
def test_a_finished_model_takes_the_official_test_or_else_everything(split, tested):
    table = toys.manifest(1, 1)
    (fold,) = make_folds("as-is", table.assign(split=split) if split else table)
    assert (list(fold.test), list(fold.learned)) == (tested, [])


def test_oversampling_first_leaks_and_says_so():
    table = toys.manifest(labels="aaaab")
    folds = make_folds("oversample-first", table)
    assert set(folds[0].train) & set(folds[0].test)
    assert judge("oversample-first", table, folds, {"toy": "table"}).tells == leaks.INVALID


def test_loso_without_subjects_says_how_to_supply_them():
    with pytest.raises(UserError, match=r"`subject` column.*--pattern"):
        make_folds("loso", toys.manifest().drop(columns="subject"))


@pytest.mark.parametrize(
    ("protocol", "people", "message"),
    [("loso", 2, "two people"), ("subject-kfold", 4, "5 people"), ("kfold", 1, "largest has 4")],
)
def test_too_little_data_is_explained(protocol, people, message):
    with pytest.raises(UserError, match=message):
        make_folds(protocol, toys.manifest(people))
