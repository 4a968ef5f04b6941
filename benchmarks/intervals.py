"""Coverage of 95% intervals for coefficients and curves, on seeds unused in tuning."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from sklearn.base import clone

import esl_stats as es

from .conclusions import SEED
from .harness import format_header, format_percentages, format_row, run_process
from .truths import CURVES

QUERY_POINTS = np.linspace(0.03, 0.97, 40)
SMOOTHERS = {
    "Additive": es.Additive(),
    "Spline": es.LeastSquares(es.Spline()),
    "LocalRegression": es.LocalRegression(),
    "KNN": es.KNN(),
    "KernelSmoother": es.KernelSmoother(),
}
_CLUSTER_SIZES = {
    "2 treated clusters of 20": [20] * 20,
    "12 very unequal clusters": [200, 100, 40, 20, 10, 10, 5, 5, 5, 5, 5, 5],
}
_R_SCRIPT = """
library(mgcv)
samples <- matrix(readBin("samples", "double", file.size("samples") / 8), 600)
queries <- data.frame(x = seq(0.03, 0.97, length = 40))
fit_intervals <- function(values) {
  data <- data.frame(x = values[1:300], y = values[301:600])
  spline <- predict(gam(y ~ s(x), data = data, method = "REML"), queries, se.fit = TRUE)
  local <- predict(loess(y ~ x, data, surface = "direct"), queries, se = TRUE)
  c(spline$fit, 1.96 * spline$se.fit, local$fit, qt(0.975, local$df) * local$se.fit)
}
writeBin(c(apply(samples, 2, fit_intervals)), "results")
"""


class CurveSample(NamedTuple):
    """A training set, with the true mean and noise at `QUERY_POINTS`."""

    x: np.ndarray
    y: np.ndarray
    true_mean: np.ndarray
    noise_sd: np.ndarray


def run_coefficient_trial(rng, design):
    """Return whether each method's interval covers the true effect, which is zero."""
    if design == "3 treated rows of 30":
        x = (np.arange(30) < 3).astype(float)
        y = rng.normal(0, np.where(x, 1, 0.5))
        methods = {"classical": {}, "CR1": {"cov": "HC1"}, "default": {"cov": "robust"}}
    else:
        sizes = _CLUSTER_SIZES[design]
        clusters = np.repeat(np.arange(len(sizes)), sizes)
        if design == "2 treated clusters of 20":
            x = (clusters < 2).astype(float)
        else:
            x = rng.normal(size=len(sizes))[clusters]
        y = rng.normal(size=len(sizes))[clusters] + rng.normal(size=len(clusters))
        methods = {
            "classical": {},
            "CR1": {"cov": "CR1", "cluster": clusters},
            "default": {"cluster": clusters},
        }
    return {
        name: es.ols("y ~ x", {"x": x, "y": y}, **options).pvalues["x"] > 0.05
        for name, options in methods.items()
    }


def generate_coefficient_table(reps=2000):
    grid = {"design": [*_CLUSTER_SIZES, "3 treated rows of 30"]}
    ds = es.replicate(run_coefficient_trial, grid, reps, SEED, progress=False)
    coverage = ds[["classical", "CR1", "default"]].mean("rep").to_dataframe()
    yield from format_header(
        "percent covered", "classical", "CR1, or HC1", 'CR2, or "robust"'
    )
    for design, proportions in coverage.iterrows():
        yield format_row(design, *format_percentages(proportions))


def draw_curve(rng, truth):
    """Draw 300 rows from the curve named ``truth``."""
    mean, noise_sd = CURVES[truth]
    x = rng.uniform(size=300)
    y = mean(x) + rng.normal(0, noise_sd(x))
    return CurveSample(x, y, mean(QUERY_POINTS), noise_sd(QUERY_POINTS))


def _score_intervals(lower, upper, true_mean):
    """Return the coverage indicator at each query point, and the mean width."""
    covers = (lower <= true_mean) & (true_mean <= upper)
    return {"covers": np.asarray(covers, float), "width": np.mean(upper - lower)}


def make_smoother_analysis(smoother):
    """Return an analysis that scores the intervals of ``smoother`` on a sample."""

    def score_smoother(sample):
        x, y, true_mean, noise_sd = sample
        model = clone(smoother).fit(x[:, None], y)
        queries = QUERY_POINTS[:, None]
        pointwise = model.predict_interval(queries, "confidence")
        band = model.predict_interval(queries, "band")
        prediction = model.predict_interval(queries, "prediction")
        classical = model.predict_interval(queries, method="classical")
        upper_cdf = ndtr((prediction.upper - true_mean) / noise_sd)
        lower_cdf = ndtr((prediction.lower - true_mean) / noise_sd)
        return _score_intervals(pointwise.lower, pointwise.upper, true_mean) | {
            "band": _score_intervals(band.lower, band.upper, true_mean)["covers"].all(),
            "prediction": (upper_cdf - lower_cdf).to_numpy(),
            "classical_width": (classical.upper - classical.lower).mean(),
        }

    return score_smoother


def _fit_nprobust(sample):
    """Return the centres and half-widths of nprobust's intervals."""
    from nprobust import lprobust

    table = lprobust(sample.y, sample.x, eval=QUERY_POINTS, bwselect="mse-dpi").Estimate
    return table[:, 5], 1.96 * table[:, 7]  # the columns tau.bc and se.rb


def _fit_r_smoothers(samples):
    """Return, for mgcv and loess, the centres and half-widths for each sample."""
    with tempfile.TemporaryDirectory() as directory:
        values = np.array([[sample.x, sample.y] for sample in samples])
        values.tofile(Path(directory, "samples"))
        run_process("Rscript", "-", input=_R_SCRIPT, text=True, cwd=directory)
        results = np.fromfile(Path(directory, "results"))
    results = results.reshape(len(samples), 2, 2, -1)
    return {"mgcv": results[:, 0], "loess": results[:, 1]}


def _generate_peer_rows(truth, reps):
    """Yield the coverage and width of each peer, with its default settings."""
    rng = np.random.default_rng(SEED)
    samples = [draw_curve(rng, truth) for _ in range(reps)]
    peer_intervals = {"nprobust": list(map(_fit_nprobust, samples))}
    if shutil.which("Rscript"):
        peer_intervals |= _fit_r_smoothers(samples)
    for name, intervals in peer_intervals.items():
        centres, half_widths = np.swapaxes(intervals, 0, 1)
        scores = _score_intervals(
            centres - half_widths, centres + half_widths, samples[0].true_mean
        )
        coverage = scores["covers"].mean(axis=0)
        cells = format_percentages([coverage.mean(), coverage.min()])
        yield format_row(truth, name, *cells, "", "", f"{scores['width']:.3f}", "")


def generate_curve_table(reps=500, peer_reps=100):
    analyses = {
        name: make_smoother_analysis(smoother) for name, smoother in SMOOTHERS.items()
    }
    grid = {"truth": list(CURVES)}
    ds = es.replicate(draw_curve, grid, reps, SEED, analyses=analyses, progress=False)
    ds = ds.drop_vars(["warning", "failure"], errors="ignore").mean("rep")
    yield from format_header(
        "truth",
        "method",
        "average",
        "worst",
        "band",
        "prediction",
        "width",
        "over classical",
    )
    for truth in CURVES:
        for name in SMOOTHERS:
            means = ds.sel(truth=truth, analysis=name)
            covers = means.covers
            coverage = [covers.mean(), covers.min(), means.band, means.prediction.min()]
            cells = format_percentages(coverage)
            width = means.width.item()
            width_ratio = width / means.classical_width.item()
            yield format_row(truth, name, *cells, f"{width:.3f}", f"{width_ratio:.2f}")
        yield from _generate_peer_rows(truth, peer_reps)
