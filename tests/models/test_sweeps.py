"""Parameter sweeps."""

import numpy as np

import esl_stats as es


def test_sweep_predictions_equal_separate_fits(rng):
    X, y = es.scenario2().sample(200, 1)
    Q = rng.normal(size=(300, 2))
    sweep = es.sweep(es.Classifier(es.KNN()), k=[16, 1, 4, 200])
    expected = np.column_stack([model.fit(X, y).predict(Q) for model in sweep])
    np.testing.assert_array_equal(sweep.fit(X, y).predict(Q), expected)
