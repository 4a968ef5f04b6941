"""Alignment of separately passed columns, on the case misaligned-indexes."""

import pytest

import esl_stats as es
from tests.helpers import assert_close, load_case
from tests.regression.assertions import assert_fit_matches_case


@pytest.fixture
def data():
    """Return a table whose index is not sorted."""
    return load_case("misaligned-indexes", index_col="id")[0]


@pytest.fixture
def expected():
    return load_case("misaligned-indexes")[2]


def test_weights_are_aligned_by_label(data, expected):
    fit = es.ols("y ~ x", data, weights=data.w.sort_index())
    assert_fit_matches_case(fit, expected["a"])


def test_response_is_aligned_by_label(data, expected):
    fit = es.ols(X=data[["x"]], y=data.y.sort_index())
    assert_fit_matches_case(fit, expected["b"])


def test_estimator_aligns_response_by_label(data, expected):
    model = es.LeastSquares().fit(data[["x"]], data.y.sort_index())
    assert_close(model.coef_, [expected["b"]["coef"]["x"]])


def test_cluster_series_is_aligned_by_label(data, expected):
    fit = es.ols("y ~ x", data, cov="CR1", cluster=data.cluster.sort_index())
    assert_close(fit.bse, expected["c_se"])


def test_cluster_array_omits_dropped_rows(data, expected):
    fit = es.ols("y ~ x_gap", data, cov="CR1", cluster=data.cluster.to_numpy())
    assert_close(fit.bse, expected["d_se"])


def test_weights_with_different_labels_are_rejected(data):
    with pytest.raises(es.InputError, match="by label"):
        es.ols("y ~ x", data, weights=data.w.reset_index(drop=True))


def test_estimator_rejects_ambiguous_alignment(data):
    shuffled = data.reset_index(drop=True).sample(frac=1, random_state=0)
    X = shuffled[["x"]].reset_index(drop=True)  # as after a scikit-learn scaler
    with pytest.raises(es.InputError, match="different order"):
        es.LeastSquares().fit(X, shuffled.y)
