import numpy as np
import pytest
import toys
from scipy.special import softmax
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVC, LinearSVC

from facefold.models.calibration import fit_temperature
from facefold.models.primal import fit_squared_hinge
from facefold.models.subset import Features
from facefold.models.svm import SVM
from facefold.protocols.registry import make_folds


@pytest.mark.parametrize("labels", ["ab", "abcde"])
def test_the_nested_study_predicts_as_grid_search_does(labels, tmp_path):
    table = toys.manifest(labels=labels)
    values = toys.descriptors(table, noise=1.5)
    folds = make_folds("kfold", table)
    results = toys.run(table, values, toys.SVM, folds, tmp_path)

    expected = []
    for fold, fit in zip(folds, results.fits, strict=True):
        grid = {"C": [0.01, 0.1, 1, 10]}
        search = GridSearchCV(SVC(kernel="linear"), grid, cv=PredefinedSplit(fold.inner))
        search.fit(values[fold.development], table["label"].to_numpy(str)[fold.development])
        assert fit["chosen"]["model.C"] == search.best_params_["C"]
        expected += list(search.predict(values[fold.test]))
    assert results.tables["predictions"]["predicted"].tolist() == expected


def test_weights_and_gram_matrix_give_the_same_scores():
    values = toys.descriptors(toys.manifest())
    train = toys.samples(values, np.arange(len(values)) % 3)
    train.features.share_gram()
    model = SVM(toys.SVM).fit(train, None, 0)
    by_gram = model.logits(train.features, train.rows)
    np.testing.assert_allclose(model.logits(Features(values), train.rows), by_gram, atol=1e-6)


def test_the_primal_solver_finds_liblinears_solution():
    table = toys.manifest(people=30)
    values, targets = toys.descriptors(table), table["label"].factorize()[0]
    weights, bias = fit_squared_hinge(toys.samples(values, targets), np.full(len(values), 0.1))
    # A large intercept_scaling frees liblinear's bias from its penalty.
    reference = LinearSVC(C=0.1, intercept_scaling=100, tol=1e-8).fit(values, targets)
    np.testing.assert_allclose(weights.T, reference.coef_, atol=2e-3)
    np.testing.assert_allclose(bias, reference.intercept_, atol=2e-3)


@pytest.mark.parametrize("balance", ["weights", "oversample"])
def test_balancing_helps_the_rare_class(balance):
    rng = np.random.default_rng(0)
    targets = (np.arange(400) % 10 == 0).astype(int)
    train = toys.samples(rng.normal(targets[:, None], 1.5, (400, 2)), targets)

    def recall(recipe):
        return (
            SVM(recipe)
            .fit(train, None, 0)
            .logits(train.features, train.rows[::10])
            .argmax(1)
            .mean()
        )

    assert recall(toys.SVM.changed({"training.balance": balance})) > recall(toys.SVM) + 0.3


def test_the_temperature_is_recovered():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 4))
    targets = rng.multinomial(1, softmax(logits, axis=1)).argmax(1)
    assert fit_temperature(3 * logits, targets) == pytest.approx(3, rel=0.1)
