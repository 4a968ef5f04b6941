"""k-nearest-neighbour regression."""

from functools import partial

import numpy as np
from sklearn.base import clone

from .. import options
from .._numerics.local.kernels import TRICUBE
from .._numerics.metrics import CoordinateTransform
from .._numerics.neighbours.means import NeighbourMeans
from ..data.model_data import ModelData
from ..errors import InputError, format_count
from .local import make_low_bias_local_fits
from .smoother import FitsAndSetting, Smoother, TrainedModel
from .tuning import TuningPath, TuningResult

_MAX_SCORED_ROWS = 10_000
_MAX_TUNED_K = 1024
_MAX_EXHAUSTIVE_K = 256  # if k cannot exceed this, tuning scores every k
_INITIAL_MAX_K = 64  # otherwise it starts with the values up to this
# A tricube window this many times as wide as a box window averages as many rows.
_TRICUBE_TO_BOX_WIDTH_RATIO = 1.42


class KNN(Smoother):
    """The mean of the k nearest responses (ESL equation 2.8).

    Rows tied at the k-th distance share the remaining weight equally.

    Parameters
    ----------
    k : int or "loo"
    weights : {"uniform", "distance"}
        "distance" weights by 1 / distance; rows at distance 0 then get all the weight.
    scale : bool, optional
        Divide each input by its standard deviation first. By default this is tuned if
        k is tuned, and a fixed k uses the original units.
    metric : {"euclidean", "manhattan", "mahalanobis"}
        Mahalanobis distance uses the covariance of the training inputs.

    Attributes
    ----------
    k_ : int
        The number of neighbours used.

    Examples
    --------
    >>> import esl_stats as es
    >>> es.KNN(2).fit([[0], [1], [5]], [1, 3, 10]).predict([[0.2]])
    array([2.])
    """

    family = "knn"
    setting_name = "k"
    uses_distances = True
    k_: int

    def __init__(
        self,
        k: int | str = "loo",
        weights: str = "uniform",
        scale: bool | None = None,
        *,
        metric: str = "euclidean",
    ) -> None:
        self.k = k
        self.weights = weights
        self.scale = scale
        self.metric = metric

    def validate_parameters(self, row_count: int, p: int) -> None:
        options.validate_choice("weights", self.weights, ("uniform", "distance"))
        options.validate_choice(
            "metric", self.metric, ("euclidean", "manhattan", "mahalanobis")
        )
        options.validate_choice("scale", self.scale, (None, False, True))
        if not self.is_tuned and options.validate_integer("k", self.k) > row_count:
            raise InputError(
                f"k={self.k} exceeds the {format_count(row_count, 'training row')} "
                f"(n_samples={row_count}). Choose k between 1 and {row_count}."
            )

    def validate_held_out_setting(self, setting: int, row_count: int) -> None:
        if setting >= row_count:
            raise InputError(
                f"k={setting} exceeds the {format_count(row_count - 1, 'row')} left "
                "when one is held out. Choose a smaller k."
            )

    def build_distance_transform(
        self, training: ModelData, scaled: bool
    ) -> CoordinateTransform:
        if self.metric == "mahalanobis":
            return CoordinateTransform.fit_whitened(training.X)
        return super().build_distance_transform(training, scaled)

    def make_fits(self, training: ModelData, scaled: bool) -> NeighbourMeans:
        return NeighbourMeans(
            training.X,
            training.Y,
            self.build_distance_transform(training, scaled),
            manhattan=self.metric == "manhattan",
            by_distance=self.weights == "distance",
        )

    def choose(self, training: ModelData, scaled: bool) -> TuningResult:
        if not self.is_tuned:
            return TuningResult(int(self.k))
        path = TuningPath(
            partial(self.make_fits, scaled=scaled), training, _MAX_SCORED_ROWS
        )
        max_k = min(path.min_training_rows, _MAX_TUNED_K)
        upper_k = max_k if max_k <= _MAX_EXHAUSTIVE_K else _INITIAL_MAX_K
        path.score(list(range(1, upper_k + 1)))
        # While the best k is in the upper half, the error may still be decreasing.
        while upper_k < max_k and path.select_best("k").setting > upper_k / 2:
            lower_k = upper_k + 1
            upper_k = min(4 * upper_k - 8, max_k)
            path.score(
                np.unique(np.linspace(lower_k, upper_k, 200, dtype=int)).tolist()
            )
        return path.select_best("k")

    def make_tuned_copy(self) -> Smoother:
        return clone(self).set_params(k="loo")

    def make_low_bias_fits(self, trained: TrainedModel) -> FitsAndSetting:
        row_count, p = trained.training.X.shape
        span = trained.setting / row_count * _TRICUBE_TO_BOX_WIDTH_RATIO ** min(p, 3)
        return make_low_bias_local_fits(
            trained, kernel=TRICUBE, degree=0, window=span, by_span=True
        )
