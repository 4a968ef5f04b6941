"""A covariance, a smoother and a scenario can be added from outside the package."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import esl_stats as es
from tests.helpers import assert_close


class InverseDistance(es.Smoother):
    uses_distances = True

    def row_weights(self, X, Q):
        weights = 1 / (0.1 + cdist(Q, X)) ** 3
        return weights / weights.sum(axis=1, keepdims=True)


class Disc(es.Scenario):
    """Class 1 has probability 0.9 inside a disc, and 0.1 outside it."""

    classifies = True

    def posterior(self, X):
        return np.where(np.hypot(*X.T) < 0.8, 0.9, 0.1)

    def draw(self, rng, n, balanced):
        X = rng.uniform(-1, 1, (n, 2))
        return X, 1 * (rng.random(n) < self.posterior(X))

    def truth(self, n, points):
        X = np.random.default_rng(0).uniform(-1, 1, (points or 1000, 2))
        p = self.posterior(X)
        return es.Truth(X, p, p * (1 - p))


@pytest.mark.parametrize("run", ["first", "after an earlier registration"])
def test_covariance_is_available_only_after_registration(rng, run):
    X = rng.normal(size=(40, 2))
    y = rng.normal(size=40)
    with pytest.raises(es.InputError, match="fourfold"):
        es.ols(X=X, y=y, cov="fourfold")
    covariance = es.Covariance(lambda scores, _: 4 * scores.T @ scores)
    es.register_covariance("fourfold", covariance)
    fit = es.ols(X=X, y=y, cov="fourfold")
    assert_close(fit.bse, 2 * es.ols(X=X, y=y, cov="HC0").bse)
    assert "fourfold" in str(fit)


@pytest.fixture
def interaction_data(rng):
    a, b, noise = rng.normal(size=(3, 120))
    return {"a": a, "b": b, "y": a * b + noise / 3}


def test_custom_smoother_gets_scaled_inputs_in_compare(interaction_data):
    models = {"custom": InverseDistance()}
    errors = es.compare("y ~ .", interaction_data, models).errors
    rescaled_data = interaction_data | {"b": 1000 * interaction_data["b"]}
    assert errors["custom"] < errors["linear"]
    assert_close(es.compare("y ~ .", rescaled_data, models).errors, errors)


def test_custom_smoother_has_intervals(interaction_data):
    limits = es.smooth("y ~ .", interaction_data, InverseDistance()).predict_interval()
    assert (limits.lower < limits.upper).all()


def test_custom_scenario_is_simulated_and_reported(tmp_path):
    models = {"linear": es.LeastSquares(), "custom": InverseDistance()}
    ds = es.simulate(Disc(), models, n=100, reps=10)
    assert_close(ds.bayes_error, [0.1])
    page = es.report(ds, to=tmp_path / "report.html").read_text("utf-8")
    assert "custom has the lowest test error" in page
