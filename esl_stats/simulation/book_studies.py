"""The two simulation studies of ESL chapter 2, which the command line runs."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from .. import options
from .._numerics import Floats
from .._numerics.lstsq.solver import solve_least_squares
from .._numerics.metrics import CoordinateTransform
from .._numerics.neighbours.means import NeighbourMeans
from ..models.bases.splines import Spline
from ..models.least_squares import LeastSquares
from ..models.local import KernelSmoother, LocalRegression
from ..models.sweeps import sweep
from ..provenance import build_provenance, read_json_attribute
from ..replication.monte_carlo import compute_mean_and_mcse
from ..replication.replicate import replicate
from ..scenarios.esl_scenarios import scenario1, scenario2
from .decomposition import decompose_deviations
from .simulate import create_standard_models, simulate

_MIN_TRAINING_ROWS = 40  # required by the narrowest span and the largest spline

# The target functions of Figures 2.7, 2.8 and 2.9, and their noise standard deviations.
_TARGET_NAMES = ["bump", "cubic", "noisy linear", "noisy cubic"]
_TARGET_NOISE_SD = [0.0, 0.0, 1.0, 1.0]


def scenario_study(
    reps: int = 1000,
    seed: int = 1,
    *,
    n: int = 200,
    prior: float = 0.5,
    variance: float | None = None,
    **run_options: Any,
) -> xr.Dataset:
    """Run the study of ``esl-stats scenarios``: `simulate` with every smoother family.

    Errors are measured on training sets with fixed class counts, as in ESL. The
    ``coef`` variables come from a second run with independent rows, which standard
    errors assume.

    Parameters
    ----------
    reps, seed : int
    n : int
        The number of training rows.
    prior : float
        The prior probability of class 1.
    variance : float, optional
        The variance of each Gaussian; by default 1 in scenario 1 and 0.2 in scenario 2.
    **run_options
        ``workers``, ``client`` and ``progress``, as in `replicate`.

    Examples
    --------
    >>> import esl_stats as es
    >>> es.scenario_study(reps=3).sizes["model"]
    24
    """
    for name in run_options:
        options.validate_choice("option", name, ("workers", "client", "progress"))
    n = options.validate_integer("n", n, _MIN_TRAINING_ROWS)
    prior = options.validate_number("prior", prior, 0, 1)
    parameters: dict[str, Any] = {"priors": [1 - prior, prior]}
    if variance is not None:
        parameters["variance"] = variance
    scenarios = {"one": scenario1(**parameters), "two": scenario2(**parameters)}
    models = create_standard_models(n) | {
        "spline": sweep(LeastSquares(Spline()), df=[2, 4, 8]),
        "kernel": sweep(KernelSmoother(), bandwidth=[0.15, 0.3, 0.6, 1.2]),
        "local": sweep(LocalRegression(), span=[0.1, 0.2, 0.5]),
    }
    run_options.update(n=n, reps=reps, seed=seed)
    ds = simulate(scenarios, models, **run_options)
    independent_ds = simulate(
        scenarios, LeastSquares(), balanced=False, test_points=16, **run_options
    )
    ds["balanced_coef_coverage"] = ds.coef_coverage
    ds["balanced_coef_coverage_mcse"] = ds.coef_coverage_mcse
    for name in map(str, independent_ds):
        if name.startswith(("coef", "df_resid")):
            ds[name] = independent_ds[name]
    command = f"esl-stats scenarios --reps {reps} --seed {seed}"
    if n != 200:
        command += f" --n {n}"
    if prior != 0.5:
        command += f" --prior {prior}"
    if variance is not None:
        command += f" --variance {variance}"
    settings = read_json_attribute(ds.attrs)
    settings.update(coefficients_balanced=False, command=command)
    ds.attrs["settings"] = json.dumps(settings)
    return ds


def dimension_study(
    p: Sequence[int] = tuple(range(1, 11)),
    n: int = 1000,
    reps: int = 2000,
    seed: int = 1,
    **run_options: Any,
) -> xr.Dataset:
    """Measure the curse of dimensionality for 1-NN and least squares.

    As in ESL Figures 2.7 to 2.9, the inputs are uniform on [-1, 1]^p and the prediction
    is at the origin.

    Parameters
    ----------
    p : list of int
        The numbers of inputs.
    n, reps, seed : int
    **run_options
        ``store``, ``workers``, ``client`` and ``progress``, as in `replicate`.

    Returns
    -------
    xarray.Dataset
        ``bias2``, ``variance``, ``mse`` and ``epe`` by ``p``, ``model`` and ``target``;
        and the mean ``distance`` to the nearest row, with its exact value
        ``distance_theory``.

    Examples
    --------
    >>> import esl_stats as es
    >>> ds = es.dimension_study([1, 10], n=100, reps=20)
    >>> bool(ds.distance.sel(p=10) > 1)
    True
    """
    p = [options.validate_integer("p", input_count) for input_count in p]
    n = options.validate_integer("n", n, max(p, default=1) + 2)
    reps = options.validate_integer("reps", reps, 2)
    raw = replicate(_at_origin, {"p": p, "n": n}, reps, seed, **run_options)
    raw = raw.squeeze("n", drop=True)
    ds = xr.Dataset(
        coords={"p": p, "model": ["1-NN", "linear"], "target": _TARGET_NAMES}
    )
    ds["noise"] = "target", np.square(_TARGET_NOISE_SD)
    deviations = _compute_deviations(raw.fit.values)
    decomposition = decompose_deviations(deviations.transpose("rep", ...).values)
    for name in ("bias2", "bias2_mcse", "variance", "variance_mcse"):
        ds[name] = ("p", "model", "target"), decomposition[name]
    removed_variance = ds.noise * (ds.model == "1-NN")  # see _compute_deviations
    ds["variance"] = ds.variance + removed_variance
    ds["mse"], ds["mse_mcse"] = compute_mean_and_mcse(deviations**2 + removed_variance)
    ds["epe"] = ds.mse + ds.noise
    ds["epe_mcse"] = ds.mse_mcse
    ds["distance"], ds["distance_mcse"] = compute_mean_and_mcse(raw.distance)
    ds["distance_theory"] = "p", [_compute_expected_distance(count, n) for count in p]
    settings: dict[str, Any] = {"p": p, "n": n, "reps": reps, "seed": seed}
    if p == list(range(1, 11)) and n == 1000:
        settings["command"] = f"esl-stats dimension --reps {reps} --seed {seed}"
    ds.attrs = build_provenance("dimension", settings)
    return ds


def _evaluate_targets(X: Floats) -> Floats:
    """Return the target functions without noise, shaped (rows, targets)."""
    bump = np.exp(-8 * (X**2).sum(axis=1))
    cubic = (X[:, 0] + 1) ** 3 / 2
    return np.column_stack([bump, cubic, X[:, 0], cubic])


# Do not rename: the name is part of the fingerprint in existing stores.
def _at_origin(rng: np.random.Generator, p: int, n: int) -> dict[str, Any]:
    """Run one replication of `dimension_study`.

    Return the predictions at the origin, shaped (models, targets), and the distance
    from the origin to the nearest row.
    """
    X = rng.uniform(-1, 1, (n, p))
    Y = _evaluate_targets(X) + rng.standard_normal((n, 1)) * _TARGET_NOISE_SD
    origin = np.zeros((1, p))
    # With the norm as an extra response, 1-NN also returns the nearest distance.
    responses = np.column_stack([Y, np.linalg.norm(X, axis=1)])
    neighbour_means = NeighbourMeans(X, responses, CoordinateTransform.fit_identity(X))
    nearest = neighbour_means.predict(origin, [1]).ravel()
    linear = solve_least_squares(X, Y).predict(origin).ravel()
    return {"fit": np.array([nearest[:-1], linear]), "distance": nearest[-1]}


def _compute_deviations(predictions: Floats) -> xr.DataArray:
    """Subtract the true values from ``predictions``, shaped (p, rep, model, target).

    The noise of the nearest row is removed from the 1-NN predictions. Its variance is
    known, and its Monte Carlo error would dominate the other terms.
    """
    denoised = predictions.copy()
    cubic = predictions[..., 0, 1]
    denoised[..., 0, 2] = np.cbrt(2 * cubic) - 1  # the first input of the nearest row
    denoised[..., 0, 3] = cubic
    true_values = _evaluate_targets(np.zeros((1, 1)))
    return xr.DataArray(denoised - true_values, dims=("p", "rep", "model", "target"))


def _compute_expected_distance(p: int, n: int) -> float:
    """Return the expected distance from the origin to the nearest of ``n`` rows.

    This is the integral over r of P(no row within r). The distribution of |x|^2 is the
    p-fold convolution of the binned distribution of one squared coordinate.
    """
    from scipy.signal import fftconvolve

    if p == 1:
        return 1 / (n + 1)
    bin_count = 2**14
    coordinate_pmf = np.diff(np.sqrt(np.linspace(0, 1, bin_count + 1)))
    pmf = coordinate_pmf
    for _ in range(p - 1):
        pmf = fftconvolve(pmf, coordinate_pmf)
    radii = np.sqrt((np.arange(len(pmf)) + (p + 1) / 2) / bin_count)
    survival = (1 - pmf.cumsum().clip(0, 1)) ** n
    return float(np.trapezoid(np.append(1.0, survival), np.append(0.0, radii)))
