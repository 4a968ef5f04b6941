"""`cross_validate`: held-out losses of estimators on arrays, by row and pooled."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .. import options
from .._numerics import Floats, Indices
from ..data import arrays
from ..data.model_data import ModelData, Split, build_splits
from ..errors import InputError, format_count, warn
from ..memory import check_memory
from ..models import sweeps
from ..models.groups import GroupPredictions
from ..provenance import build_provenance
from .folds import Folds
from .losses import choose_loss
from .splitters import split_exactly
from .uncertainty import compute_standard_error

_BYTES_PER_PREDICTION = 32.0  # the fit, loss, class and their copies


def _resolve_splits(cv: Any, data: ModelData, seed: int) -> Iterable[tuple[Any, Any]]:
    """Return pairs of training and test rows, from any form of the option ``cv``."""
    if isinstance(cv, Integral):
        return split_exactly(data, options.validate_integer("cv", cv, 2), seed)
    rows = np.arange(len(data))
    if options.is_loo(cv):
        folds = rows if data.groups is None else data.groups
    elif isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise InputError(
            f"cv={cv!r} is not valid. Pass 'loo', a number of folds, each row's fold, "
            "or a splitter."
        )
    elif hasattr(cv, "split"):
        y = data.class_codes if data.spec.class_count else data.y
        return cv.split(data.X, y, data.groups)
    else:
        cv = cv if hasattr(cv, "shape") else list(cv)
        if isinstance(cv, list) and cv and isinstance(cv[0], tuple | list):
            return cv
        folds = arrays.encode_groups(cv, "cv", data)
    if folds.max() < 1:
        raise InputError("Cross-validation needs at least two folds, rows or groups.")
    check_memory(8.0 * len(data) * folds.max(), "Use fewer folds, as with cv=10.")
    return build_splits(rows, folds)


def _validate_splits(pairs: Iterable[tuple[Any, Any]], data: ModelData) -> list[Split]:
    """Convert ``pairs`` to row positions, and reject any leak from training to test."""
    rows = np.arange(len(data))
    units = rows if data.groups is None else data.groups
    splits = [Split(rows[train], rows[test]) for train, test in pairs]
    for train_rows, test_rows in splits:
        is_in_training = np.zeros(len(data), bool)
        is_in_training[units[train_rows]] = True
        if not len(train_rows) or is_in_training[units[test_rows]].any():
            unit = "group" if data.groupings else "row"
            raise InputError(
                f"A split has no training rows, or has the same {unit} in training and "
                "test. Set cv to a number of folds, or to nonempty, disjoint splits."
            )
    if not any(len(split.test_rows) for split in splits):
        raise InputError("cv held out no rows. Pass at least one split with test rows.")
    return splits


def _average_by_row(values: Floats, test_rows: Indices, row_count: int) -> Floats:
    """Average each model's values over the folds that test a row; NaN if none does."""
    counts = np.bincount(test_rows, minlength=row_count)
    totals = np.array([np.bincount(test_rows, x, row_count) for x in values])
    return totals / np.where(counts > 0, counts, np.nan)


def cross_validate(
    model: Any, X: Any, y: Any, cv: Any = "loo", groups: Any = None, *, seed: int = 0
) -> xr.Dataset:
    """Estimate prediction error: squared error, or the error rate of classifiers.

    Parameters
    ----------
    model : estimator, sweep, or dict of them
    X, y
    cv : "loo", int, array or scikit-learn splitter
        A number gives shuffled folds, stratified for classes; an array gives each row's
        fold. Folds repeat any tuning. Leave-one-out without groups holds a smoother's
        hyperparameters fixed and costs about one fit.
    groups : array, optional
        Rows of one group are held out together, in a model's own tuning too.
    seed : int

    Returns
    -------
    xarray.Dataset
        ``loss`` and ``fit`` by model and row; ``error``, ``error_se``, ``df``,
        ``n_undefined`` and, for regression, ``r2`` by model. The attribute ``best``
        names the model of least error, and ``one_se`` the one with the fewest degrees
        of freedom within a standard error of it.

    Examples
    --------
    >>> import esl_stats as es
    >>> X, y = es.scenario2().sample(200, seed=1)
    >>> models = es.sweep(es.Classifier(es.KNN()), k=[15, 151])
    >>> es.cross_validate(models, X, y).attrs["best"]
    'knn(k=15)'
    """
    model_groups = sweeps.build_model_groups(model)
    members = [member for group in model_groups for member in group.members]
    data = sweeps.attach_response(model_groups, y, arrays.convert_training_inputs(X))
    data = arrays.attach_groups(data, groups)
    seed = options.validate_integer("seed", seed, 0)
    for group in model_groups:
        group.validate(*data.X.shape, class_count=data.spec.class_count)
    byte_count = _BYTES_PER_PREDICTION * len(members) * data.Y.size
    check_memory(byte_count, "Cross-validate fewer models at a time.")
    full_fits = {
        group: group.fit(data) for group in model_groups if group.has_only_smoothers
    }
    loss = choose_loss(data)
    notes = []
    if options.is_loo(cv) and groups is None and len(full_fits) == len(model_groups):
        predictions = GroupPredictions.concatenate(
            [fit.evaluate(None, classify=loss.is_binary) for fit in full_fits.values()]
        )
        losses = loss.compute(predictions, data.Y)
        fits = predictions.values[:, 0]
        if any(group.is_tuned for group in model_groups):
            notes.append(
                "Hyperparameters were tuned on all rows and held fixed; pass cv=10 to "
                "repeat the tuning in each fold."
            )
    else:
        folds = Folds(data, _validate_splits(_resolve_splits(cv, data, seed), data))
        predictions = GroupPredictions.concatenate(
            [folds.predict_held_out(group, seed) for group in model_groups]
        )
        losses = loss.compute(predictions, data.Y[folds.test_rows])
        losses = _average_by_row(losses, folds.test_rows, len(data))
        fits = _average_by_row(predictions.values[:, 0], folds.test_rows, len(data))
    df = [
        full_fits[group].compute_df()
        if group.has_only_smoothers
        else [np.nan] * len(group.members)
        for group in model_groups
    ]
    undefined_counts = predictions.is_undefined.sum(axis=1)
    ds = _summarise_losses(losses, data, np.concatenate(df), undefined_counts)
    if data.Y.shape[1] == 1:
        ds["fit"] = ("model", "row"), fits
    index = data.index
    ds = ds.assign_coords(
        model=[member.label for member in members],
        row=np.asarray(index.map(str) if index.nlevels > 1 else index),
        family=("model", [member.family for member in members]),
        setting=("model", [member.setting for member in members]),
    )
    if undefined_counts.any():
        count = format_count(
            int(undefined_counts.sum()), "undefined held-out prediction"
        )
        notes.append(f"The training mean replaced {count}.")
        warn(notes[-1])
    settings = {
        "cv": _describe_cv(cv),
        "seed": seed,
        "rows": len(data),
        "grouped": groups is not None,
    }
    ds.attrs = build_provenance("cross_validate", settings) | _select_models(ds)
    return ds.assign_attrs(loss=loss.name, notes=" ".join(notes))


def _describe_cv(cv: object) -> str | int:
    if isinstance(cv, Integral):
        return int(cv)
    return cv if isinstance(cv, str) else type(cv).__name__


def _summarise_losses(
    losses: Floats, data: ModelData, df: Floats, undefined_counts: Indices
) -> xr.Dataset:
    is_tested = ~np.isnan(losses[0])
    tested_losses = losses if is_tested.all() else losses[:, is_tested]
    groups = None if data.groups is None else pd.factorize(data.groups[is_tested])[0]
    error = tested_losses.mean(axis=1)
    by_model = {
        "error": error,
        "error_se": compute_standard_error(tested_losses, groups),
        "df": df,
        "n_undefined": undefined_counts,
    }
    if not data.spec.class_count:
        by_model["r2"] = 1 - error / (data.Y[is_tested].var() or np.nan)
    variables = {name: ("model", values) for name, values in by_model.items()}
    return xr.Dataset({"loss": (("model", "row"), losses), **variables})


def _select_models(ds: xr.Dataset) -> dict[str, str]:
    """Return the model of least error, and the one chosen by the one-SE rule."""
    ds = ds.isel(model=np.argsort(ds["df"].values, kind="stable"), row=[])
    errors = ds["error"].values
    has_undefined = ds["n_undefined"].values > 0
    # A model with undefined predictions is eligible only if every model has some.
    if not has_undefined.all():
        errors = np.where(has_undefined, np.inf, errors)
    best = np.argmax(errors <= errors.min() * (1 + 1e-12))
    one_se = np.argmax(errors <= errors[best] + ds["error_se"].values[best])
    labels = ds["model"].values
    return {"best": str(labels[best]), "one_se": str(labels[one_se])}
