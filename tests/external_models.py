"""Models defined outside the package, through its public contract alone."""

import numpy as np
import pandas as pd

import esl_stats as es


class CellMeans(es.FittedModel):
    """The mean response on each side of zero in the first column."""

    def predict_encoded(self, rows):
        data = self.model_data
        is_positive = data.X[:, 0] > 0
        means = [data.Y[~is_positive].mean(axis=0), data.Y[is_positive].mean(axis=0)]
        return np.take(means, rows.X[:, 0] > 0, axis=0)

    def refit(self, model_data):
        return CellMeans(model_data)


class LogLinear(es.ParametricModel):
    """The exponential of a least-squares fit to the logarithm of the response."""

    def __init__(self, model_data):
        super().__init__(model_data)
        design = np.insert(model_data.X, 0, 1, axis=1)
        self._coef, (rss,), rank, _ = np.linalg.lstsq(design, np.log(model_data.y))
        self._covariance = rss / (len(design) - rank) * np.linalg.inv(design.T @ design)

    @property
    def params(self):
        return pd.Series(self._coef, ["Intercept", *self.spec.column_names])

    def cov_params(self):
        return pd.DataFrame(self._covariance, self.params.index, self.params.index)

    def predict_encoded(self, rows):
        return np.exp(self._coef[0] + rows.X @ self._coef[1:])

    def compute_jacobian(self, rows):
        return self.predict_encoded(rows)[:, None] * np.insert(rows.X, 0, 1, axis=1)

    def refit(self, model_data):
        return LogLinear(model_data)
