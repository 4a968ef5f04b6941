"""`Classifier`: thresholds, tie-breaking, and error counts on the ESL data sets."""

import pytest

import esl_stats as es
from tests.helpers import assert_close, load_case, load_esl_table


@pytest.mark.parametrize("shuffle_seed", range(8))
class TestTiedVote:
    @pytest.fixture
    def tied_votes(self, shuffle_seed):
        """For each query with a tied vote: the classifier, X, y and the query."""
        data, queries, _ = load_case("knn-ties")
        data = data.sample(frac=1, random_state=shuffle_seed)
        return [
            (es.Classifier(es.KNN(k)), data[["u", "v"]], data.y, [[u, v]])
            for u, v, k in queries[["u", "v", "k"]].itertuples(index=False)
        ]

    def test_winner_is_independent_of_label_order(self, tied_votes):
        for classifier, X, y, Q in tied_votes:
            prediction = classifier.fit(X, y).predict(Q)
            assert classifier.fit(X, 1 - y).predict(Q) == 1 - prediction

    def test_margin_is_one_ulp(self, tied_votes):
        for classifier, X, y, Q in tied_votes:
            assert 0 < abs(classifier.fit(X, y).decision_function(Q)[0]) < 1e-15

    def test_class_of_nearer_rows_wins(self, tied_votes):
        classifier, X, y, Q = tied_votes[-1]
        assert classifier.fit(X, y).predict(Q) == 1


def test_unbreakable_tie_selects_first_sorted_label():
    classifier = es.Classifier(es.KNN(2)).fit([[-1], [1]], ["b", "a"])
    assert classifier.predict([[0]]).tolist() == ["a"]
    assert classifier.decision_function([[0]]).tolist() == [0]


def test_three_class_tie_selects_nearest_row():
    classifier = es.Classifier(es.KNN(3)).fit([[1], [2], [3]], ["c", "a", "b"])
    assert classifier.predict([[0], [2.1], [4]]).tolist() == ["c", "a", "b"]
    assert classifier.decision_function([[0]]).argmax() == 2


def test_single_class_raises():
    with pytest.raises(es.InputError, match="only one class"):
        es.Classifier().fit([[0], [1]], ["a", "a"])


def test_threshold_with_three_classes_raises():
    with pytest.raises(es.InputError, match="two classes"):
        es.Classifier(threshold=0.3).fit([[0], [1], [2]], [0, 1, 2])


def test_undefined_fit_raises_with_row_index():
    data, queries, _ = load_case("compact-kernel-empty-window")
    classifier = es.Classifier(es.KernelSmoother(1, "tricube"))
    classifier.fit(data[["x"]], data.y > 5)
    with pytest.raises(es.InputError, match=r"index 1\)"):
        classifier.predict(queries)


def test_linear_boundary_matches_decision_function():
    X, y = es.scenario1().sample(200, 1)
    classifier = es.Classifier(threshold=0.3).fit(X, y)
    intercept, coef, threshold = classifier.boundary_
    assert threshold == 0.3
    assert_close(
        classifier.decision_function(X), intercept + X @ coef - 0.3, atol=1e-14
    )


def test_prediction_thresholds_least_squares_fit():
    X, y = es.scenario1().sample(200, 1)
    predictions = es.Classifier(threshold=0.3).fit(X, y).predict(X)
    assert (predictions == (es.ols(X=X, y=y).fittedvalues > 0.3)).all()


def count_errors(model, train, test):
    """Return the numbers of misclassified training rows and test rows."""
    classifier = es.Classifier(model).fit(train.drop(columns="y"), train.y)
    return tuple((classifier.predict(data) != data.y).sum() for data in (train, test))


@pytest.fixture(scope="module")
def zip_digits():
    """The training and test rows of the digits 2 and 3 (ESL exercise 2.8)."""
    return [
        load_esl_table(f"zip_{split}.csv.gz").query("y in (2, 3)")
        for split in ("train", "test")
    ]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (es.LeastSquares(), (8, 15)),
        (es.KNN(1), (0, 9)),
        (es.KNN(3), (7, 11)),
        (es.KNN(5), (8, 11)),
        (es.KNN(7), (9, 12)),
        (es.KNN(15), (13, 14)),
    ],
    ids=repr,
)
def test_zip_digit_error_counts(model, expected, zip_digits):
    assert count_errors(model, *zip_digits) == expected


@pytest.mark.parametrize(
    ("model", "expected"),
    [(es.LeastSquares(), (252, 308)), (es.KNN(1), (0, 202))],
    ids=repr,
)
def test_vowel_error_counts(model, expected):
    train = load_esl_table("vowel_train.csv")
    test = load_esl_table("vowel_test.csv")
    assert count_errors(model, train, test) == expected
