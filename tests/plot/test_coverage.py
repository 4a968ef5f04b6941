import numpy as np
import pytest
import xarray as xr
from scipy import stats

import esl_stats as es
from tests.helpers import assert_close
from tests.plot.artists import find_artist, get_horizontal_limits, get_vertical_limits


def count_intervals(ax):
    """Return the numbers of intervals that cover and do not cover the true value."""
    return [len(lines.get_segments()) for lines in ax.collections]


@pytest.mark.parametrize(("df", "distribution"), [(None, stats.norm), (4, stats.t(4))])
def test_intervals_are_ranked_and_split_by_coverage(rng, df, distribution):
    estimate = rng.normal(3, size=50)
    se = rng.uniform(0.5, 1, size=50)
    ax = es.plot.zip_plot(estimate, 3, se, df=df, alpha=0.2)

    limits = np.column_stack(distribution.interval(0.8)) * se[:, None]
    limits += estimate[:, None] - 3
    limits = limits[np.argsort(abs(estimate - 3) / se)]
    is_covered = limits.prod(axis=1) <= 0
    centiles = np.arange(1, 100, 2)
    for label, mask in {"covers": is_covered, "does not cover": ~is_covered}.items():
        lines = find_artist(ax, label)
        assert_close(get_horizontal_limits(lines), limits[mask])
        assert_close(get_vertical_limits(lines)[:, 0], centiles[mask])
    assert_close(find_artist(ax, "nominal").get_ydata(), [80, 80])
    assert ax.get_title(loc="left").startswith(f"Coverage {is_covered.mean():.1%}")


def test_at_most_400_intervals_are_drawn(rng):
    assert sum(count_intervals(es.plot.zip_plot(rng.normal(size=900), 0, 1))) == 400


def test_missing_estimates_are_omitted():
    assert count_intervals(es.plot.zip_plot(np.array([0.5, np.nan, 3]), 0, 1)) == [1, 1]


def test_zero_width_intervals_are_counted_and_drawn_as_points():
    scenario = es.scenario1(priors=[0.98, 0.02])
    study = es.simulate(scenario, es.LeastSquares(), n=50, reps=100, balanced=False)
    slope = study.isel(scenario=0, n=0, term=-1)
    ax = es.plot.zip_plot(slope.coef, slope.coef_true, slope.coef_se, df=slope.df_resid)
    covered_count = round(100 * slope.coef_coverage.item())
    assert count_intervals(ax) == [covered_count, 100 - covered_count]
    single_class_count = int((slope.coef == 0).sum())
    assert_close(
        ax.lines[0].get_xdata(), [-slope.coef_true.item()] * single_class_count
    )


def test_several_cells_are_rejected(rng):
    estimate = xr.DataArray(rng.normal(size=(2, 5)), {"n": [4, 9], "rep": range(5)})
    with pytest.raises(es.InputError, match=r"vary along \('n',\)"):
        es.plot.zip_plot(estimate, 0, 1)
