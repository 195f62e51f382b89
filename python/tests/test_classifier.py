import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import TINY
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from gbrnn import Classifier

TEXTS = ["I love it", "I hate it", "It is wonderful", "It is awful"] * 3
QUICK = dict(epochs=1, members=1)


# `check_estimator` runs no check on an estimator of texts, because most feed it numbers.
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learns_checks_without_data(check):
    getattr(estimator_checks, check)("Classifier", Classifier(**TINY))


@pytest.mark.parametrize(
    "check",
    [
        "check_estimators_fit_returns_self",
        "check_estimators_overwrite_params",
        "check_dont_overwrite_parameters",
        "check_dict_unchanged",
        "check_fit_score_takes_y",
        "check_fit_idempotent",
        "check_fit_check_is_fitted",
        "check_estimators_pickle",
        "check_pipeline_consistency",
        "check_methods_subset_invariance",
        "check_methods_sample_order_invariance",
        "check_classifiers_regression_target",
        "check_supervised_y_2d",
        "check_supervised_y_no_nan",
        "check_requires_y_none",
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_scikit_learns_checks_with_its_numbers_as_words(check, monkeypatch):
    def words(X):
        return [" ".join(f"{it:.0f}" for it in row) for row in X]

    monkeypatch.setattr("gbrnn._classifier._rows", words)
    monkeypatch.delattr(Classifier, "__sklearn_tags__")
    getattr(estimator_checks, check)("Classifier", Classifier(**TINY))


@pytest.mark.parametrize(
    "pair",
    [
        ["positive", "negative"],
        ["Good", "BAD"],
        [10, 2],
        [True, False],
        [1.0, -1.0],
        ["a", "A"],
        ["null", ""],
    ],
)
@pytest.mark.parametrize("container", [list, pd.Series, pd.Categorical])
def test_labels_come_back_in_their_own_type(pair, container):
    settings = TINY | dict(epochs=30, holdout=0, learning_rate=0.1)
    classifier = Classifier(**settings).fit(TEXTS, container(pair * 6))
    predicted = classifier.predict(TEXTS[:2]).tolist()
    assert predicted == pair and type(predicted[0]) is type(pair[0])
    assert classifier.classes_.tolist() == sorted(pair)


def test_targets_are_marked_or_in_a_column(reviews):
    marked = [row.text.replace(row.span, f"[[{row.span}]]", 1) for row in reviews.itertuples()]
    by_marks = Classifier(**QUICK).fit(marked, reviews.label)
    by_column = Classifier(**QUICK).fit(reviews[["text", "span"]], reviews.label)
    texts = [
        "The [[motor]] is great but the seat is awful",
        "The motor is great but the [[seat]] is awful",
    ]
    for classifier in [by_marks, by_column]:
        assert list(classifier.predict(texts)) == ["positive", "negative"]
    with pytest.raises(ValueError, match="record 1 .*several targets"):
        by_marks.predict(["[[a]] beats [[b]]"])
    with pytest.raises(ValueError, match="record 2: .*several marks"):
        Classifier(**TINY).fit(["fine", "[[a]] beats [[b]]"], [0, 1])


@pytest.mark.filterwarnings("ignore:the data has too few long texts")
def test_probabilities_are_over_the_classes_of_y():
    labels = ["positive", "negative"] * 6
    classifier = Classifier(init="english", **QUICK).fit(pd.DataFrame({"any": TEXTS}), labels)
    chances = classifier.predict_proba(["I love it", ""])
    assert len(classifier.model_.classes) == 3 and chances.sum(axis=1) == pytest.approx(1)
    assert chances[0, 1] > 0.9 and list(chances[1]) == [0.5, 0.5]
    assert classifier.predict([]).shape == (0,)


def test_it_works_in_searches_and_pipelines(reviews):
    X, y = reviews[["text", "span"]], reviews.label
    assert is_classifier(Classifier())
    assert cross_val_score(Classifier(**QUICK), X, y, cv=2).min() > 0.6
    pipeline = make_pipeline(FunctionTransformer(lambda it: it.text), Classifier(**TINY))
    grid = {"classifier__dropout": np.array([0.0, 0.3])}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", n_jobs=2).fit(X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    calibrated = CalibratedClassifierCV(Classifier(**TINY), cv=2).fit(X.text, y)
    assert calibrated.predict_proba(X.text).shape == (100, 3)


def test_a_pickle_is_fitted_and_a_clone_is_not():
    classifier = Classifier(**TINY).fit(TEXTS, [1, 0] * 6)
    copy = pickle.loads(pickle.dumps(classifier))
    assert (copy.predict_proba(TEXTS) == classifier.predict_proba(TEXTS)).all()
    with pytest.raises(NotFittedError):
        clone(classifier).predict(TEXTS)


def test_bad_input_is_refused():
    with pytest.raises(TypeError, match="epoch"):
        Classifier(epoch=3)
    with pytest.raises(ValueError, match="12 rows"):
        Classifier().fit(TEXTS, [0, 1])
    with pytest.raises(ValueError, match="one string"):
        Classifier().fit("ab", [0, 1])
    with pytest.raises(ValueError, match="record 2: the text is missing"):
        Classifier().fit(["a", None], [0, 1])


def test_a_bad_row_is_named_without_advice_to_skip_it():
    X = pd.DataFrame({"text": ["good food", "bad food"], "span": ["food", "wine"]})
    with pytest.raises(ValueError, match="record 2.*not found in the text$"):
        Classifier().fit(X, ["a", "b"])
