"""Fitting and held-out prediction on cross-validation folds."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from .._numerics.threads import map_blocks
from ..data.model_data import ModelData, Split
from ..models.groups import GroupPredictions, ModelGroup

# Up to this size of X, folds run in parallel. Larger fits are parallel internally.
_MAX_VALUES_FOR_PARALLEL_FOLDS = 2**21
_MAX_CACHED_VALUES = 2**23  # in the training sets of all the folds


class Folds:
    """Data with its splits. Small training sets are cached and shared by models."""

    def __init__(self, data: ModelData, splits: Sequence[Split]) -> None:
        self.data = data
        self.splits = splits
        self.test_rows = np.concatenate([split.test_rows for split in splits])
        self._select_training = lambda i: data.select_rows(splits[i].train_rows)
        if data.X.size * len(splits) <= _MAX_CACHED_VALUES:
            self._select_training = cache(self._select_training)

    def predict_held_out(
        self,
        group: ModelGroup,
        seed: int,
        on_fold_done: Callable[[], object] = lambda: None,
    ) -> GroupPredictions:
        """Return predictions at `test_rows`, with any tuning repeated in each fold."""
        X = self.data.X
        class_count = self.data.spec.class_count

        def predict_fold(fold: slice) -> GroupPredictions:
            training = self._select_training(fold.start)
            group.validate(*training.X.shape, class_count=class_count)
            queries = X[self.splits[fold.start].test_rows]
            fitted = group.fit(training, seed)
            predictions = fitted.evaluate(queries, classify=class_count > 0)
            on_fold_done()
            return predictions

        if group.has_only_smoothers and X.size <= _MAX_VALUES_FOR_PARALLEL_FOLDS:
            by_fold = map_blocks(predict_fold, len(self.splits), 1)
        else:
            by_fold = [predict_fold(slice(i, i + 1)) for i in range(len(self.splits))]
        return GroupPredictions(*(np.concatenate(x, axis=-1) for x in zip(*by_fold)))
