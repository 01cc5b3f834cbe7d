import numpy as np
import pandas as pd
import pytest

from facefold.errors import UserError
from facefold.identity.embedding import unit
from facefold.identity.grouping import GROUPS, look_alike_groups, shows_sitters
from facefold.protocols.protocol import CLUSTER
from facefold.protocols.registry import default_protocols, make_folds


def study(people, each, classes=4, seed=0):
    """Embeddings in which a class moves a face nearly as far as being someone else does."""
    rng = np.random.default_rng(seed)
    person, label = np.divmod(np.arange(people * each), each)
    label %= classes
    faces, expressions = (unit(rng.normal(size=(count, 64))) for count in (people, classes))
    noise = unit(rng.normal(size=(len(person), 64)))
    return unit(faces[person] + 0.7 * expressions[label] + 0.5 * noise), label, person


@pytest.mark.parametrize(("people", "each"), [(1, 60), (2, 40), (6, 20), (30, 12), (500, 4)])
def test_nobody_is_in_two_groups_however_many_there_are(people, each):
    embeddings, label, person = study(people, each)
    groups = look_alike_groups(embeddings, label, np.arange(len(label)))
    assert pd.Series(groups).groupby(person).nunique().max() == 1
    assert groups.max() + 1 == min(people, GROUPS)
    assert (np.diff(np.bincount(groups)) <= 0).all()


def test_people_who_all_look_alike_are_still_several():
    embeddings, label, person = study(6, 20)
    groups = look_alike_groups(unit(embeddings + 1.65 / 8), label, np.arange(len(label)))
    assert groups.max() == 5
    assert pd.Series(groups).groupby(person).nunique().max() == 1


def test_two_sittings_of_a_person_are_one_group():
    embeddings, label, person = study(4, 40)
    second = np.arange(len(label)) % 40 >= 20
    lights = unit(np.random.default_rng(1).normal(size=(4, 64)))
    embeddings[second] += 0.35 * lights[person[second]]
    groups = look_alike_groups(unit(embeddings), label, np.arange(len(label)))
    assert pd.Series(groups).groupby(person).nunique().tolist() == [1] * 4


def test_copies_stay_together_even_where_they_look_like_two_people():
    embeddings, label, _ = study(6, 20)
    units = np.arange(len(label))
    units[-1] = 0
    groups = look_alike_groups(embeddings, label, units)
    assert groups[0] == groups[-1]
    assert len(np.unique(groups)) >= 5


def test_an_odd_image_is_no_person():
    embeddings, label, _ = study(2, 60)
    embeddings[:2] = unit(np.random.default_rng(1).normal(size=(2, 64)))
    assert look_alike_groups(embeddings, label, np.arange(len(label))).max() == 1


@pytest.mark.parametrize("count", [1, 2, 30])
def test_identical_faces_of_one_class_are_one_group(count):
    embeddings, zeros = unit(np.ones((count, 64))), np.zeros(count, int)
    assert not look_alike_groups(embeddings, zeros, np.arange(count)).any()


def test_strangers_are_no_sitters():
    embeddings, label, _ = study(200, 1)
    assert not shows_sitters(embeddings, np.arange(200) % 4)
    assert shows_sitters(np.vstack([embeddings, embeddings]), np.concatenate([label, label + 1]))


def manifest(sizes):
    clusters = np.repeat(np.arange(len(sizes)) + 1, sizes)
    rows = np.arange(len(clusters))
    labels = np.where(rows % 2, "anger", "fear")
    return pd.DataFrame({"label": labels, "group": rows, "status": "ok", CLUSTER: clusters})


def test_no_split_of_a_fold_cuts_a_group_and_folds_are_even():
    table = manifest([20, 18, 14, 12, 10, 10, 8, 6, 2, 2])
    folds, clusters = make_folds("cluster-kfold", table), table[CLUSTER].to_numpy()
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(table.index)
    assert sorted(len(fold.test) for fold in folds) == [20, 20, 20, 20, 22]
    for fold in folds:
        inner = [fold.development[fold.inner == part] for part in range(3)]
        for parts in ([fold.train, fold.validation, fold.test], inner):
            assert sum(len(set(clusters[rows])) for rows in parts) == len(
                set(clusters[np.concatenate(parts)])
            )


def test_few_groups_give_few_folds_or_a_reason():
    assert len(make_folds("cluster-kfold", manifest([8, 8, 8]))) == 3
    with pytest.raises(UserError, match="seem to be those of two people"):
        make_folds("cluster-kfold", manifest([8, 8]))
    with pytest.raises(UserError, match="8 folds need 8 groups"):
        make_folds("cluster-kfold", manifest([8] * 6), 8)
    with pytest.raises(UserError, match="only one class is left"):
        make_folds("cluster-kfold", manifest([8] * 3).assign(label=["anger"] * 16 + ["fear"] * 8))


def test_it_is_a_default_only_without_subjects_or_a_split():
    table = manifest([8])
    assert "cluster-kfold" in default_protocols(table, cheap=False)
    for column in ("subject", "split"):
        assert "cluster-kfold" not in default_protocols(table.assign(**{column: "a"}), cheap=True)
