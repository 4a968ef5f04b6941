"""Read the plotted data back from matplotlib artists."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from tests.helpers import assert_close


def find_artist(ax, label):
    """Return the only artist of ``ax`` that has the legend label ``label``."""
    [artist] = [child for child in ax.get_children() if child.get_label() == label]
    return artist


def get_labels(ax):
    """Return the x label, the y label and the title."""
    return ax.get_xlabel(), ax.get_ylabel(), ax.get_title(loc="left")


def get_texts(artists):
    return [artist.get_text() for artist in artists]


def get_legend_labels(ax):
    return get_texts(ax.get_legend().get_texts())


def get_band_limits(band):
    """Return the lower and upper limit of a filled band at each distinct x."""
    x, y = np.concatenate([path.vertices for path in band.get_paths()]).T
    return pd.Series(y).groupby(x).agg(["min", "max"]).to_numpy()


def get_horizontal_limits(lines):
    """Return the left and right end of each segment of a line collection."""
    return np.array(lines.get_segments())[:, :, 0]


def get_vertical_limits(lines):
    """Return the bottom and top end of each segment of a line collection."""
    return np.array(lines.get_segments())[:, :, 1]


def get_image_grid(image):
    """Return the x and y coordinates of the values of an image, in row-major order."""
    left, right, bottom, top = image.get_extent()
    row_count, column_count = image.get_array().shape
    x, y = np.meshgrid(
        np.linspace(left, right, column_count), np.linspace(bottom, top, row_count)
    )
    return np.column_stack([x.ravel(), y.ravel()])


def assert_points(coordinates, x, y):
    """Assert that an array of shape (points, 2) has the columns ``x`` and ``y``."""
    assert_close(coordinates, np.column_stack([x, y]), atol=1e-12)


def assert_normal_limits(limits, estimate, se):
    """Assert that ``limits`` are the 95% normal intervals of ``estimate``."""
    half_width = norm.ppf(0.975) * se
    expected = np.column_stack([estimate - half_width, estimate + half_width])
    # The plots use the normal quantile rounded to seven digits.
    assert_close(limits, expected, atol=1e-7 * float(np.max(half_width)))
