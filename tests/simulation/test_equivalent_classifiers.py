"""Estimators that define the same classifier have the same simulated test error."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import esl_stats as es


def test_lda_and_least_squares_have_equal_error_with_balanced_classes():
    reps = 300
    models = {"linear": es.LeastSquares(), "lda": LinearDiscriminantAnalysis()}
    errors = es.simulate({"two": es.scenario2()}, models, reps=reps).test_error
    differences = (errors.sel(model="lda") - errors.sel(model="linear")).values
    standard_error = differences.std() / np.sqrt(reps)
    rounding_tolerance = 1e-9
    assert abs(differences.mean()) < 4 * standard_error + rounding_tolerance
