"""SVG geometry and text for the interactive panel of a simulation report.

The page contains every combination of model and training set, and radio buttons select
the visible one through CSS. The markup is in templates/panel.html.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple, SupportsFloat

import contourpy
import numpy as np
import xarray as xr
from matplotlib.ticker import MaxNLocator

from .._numerics import Floats
from ..display import format_number
from ..plot import style
from ..plot.cells import (
    get_component_names,
    get_error_label,
    is_classification,
    list_families,
)

# Coordinates in SVG user units, which must match those in templates/panel.html.
_BOUNDARY_PLOT_SIZE = 400
_CURVE_LEFT = 56
_CURVE_RIGHT = 385
_CURVE_TOP = 12
_CURVE_BOTTOM = 300

_TARGET_MODEL_COUNT = 48
_MAX_TRAINING_POINTS = 400
_MIN_ERROR_RATE_LIMIT = 0.001  # Keeps the tick labels short if all errors are near 0.


class BoundaryPlot(NamedTuple):
    """The SVG paths of a training set, the Bayes boundary and a fitted region."""

    class_paths: list[str]  # The training points of class 0 and of class 1.
    bayes_path: str
    region_path: str = ""
    title: str = ""
    caption: str = ""


class ModelView(NamedTuple):
    """The content of the panel while one model is selected."""

    model_index: int
    name: str
    parameter_name: str
    parameter_value: str
    x: int  # x, test_y and train_y are SVG coordinates on the error curve.
    test_y: int
    train_y: int
    statistics: dict[str, str]
    bar_segments: list[tuple[str, float]]  # Color and percent width of each component.
    region_paths: list[str]  # One per example training set.
    example_errors: list[tuple[str, str]]  # Training and test error of each example.


class FamilyView(NamedTuple):
    """The selectable models of one family."""

    name: str
    models: list[ModelView]
    best_model_index: int  # The model that is selected initially.


class InteractivePanel(NamedTuple):
    """The content of the panel for one scenario and sample size."""

    families: list[FamilyView]
    initial_family: str
    examples: list[BoundaryPlot]
    error_label: str
    bayes_y: int
    x_ticks: list[tuple[int, str]]
    y_ticks: list[tuple[int, str]]


def format_error(error: SupportsFloat, is_rate: bool) -> str:
    """Format an error rate as a percentage, or a squared error to three digits."""
    value = float(error)
    if is_rate and not np.isnan(value):
        return f"{value:z.1%}"
    return format_number(value, digits=3)


def _format_svg_path(lines: Iterable[Floats]) -> str:
    """Convert polylines in the unit square to an SVG path with integer coordinates."""
    subpaths = []
    for line in lines:
        x, y = line.T
        vertices = np.rint(np.c_[x, 1 - y] * _BOUNDARY_PLOT_SIZE).astype(int)
        steps = np.diff(vertices, axis=0)
        offsets = " ".join(map(str, steps[steps.any(axis=1)].flat))
        # The zero-length segment makes a single vertex visible as a line cap.
        subpaths.append(f"M{vertices[0, 0]} {vertices[0, 1]}l0 0 {offsets}")
    return "".join(subpaths)


def compute_region_path(margin: Floats) -> str:
    """Return the SVG path of the region where the square array ``margin`` is positive.

    The array is padded so that the contour closes outside the visible area.
    """
    step = 1 / (len(margin) - 1)
    coordinates = np.linspace(-2 * step, 1 + 2 * step, len(margin) + 4)
    padded = np.pad(np.nan_to_num(margin, nan=-1), 1, mode="edge")
    padded = np.pad(padded, 1, constant_values=-1e-9)
    contours = contourpy.contour_generator(coordinates, coordinates, padded)
    return _format_svg_path(contours.lines(0.0))  # type: ignore[arg-type]


def list_examples(cell: xr.Dataset) -> list[int]:
    """Return the replications whose training data and fits are stored in ``cell``."""
    if "example_margin" not in cell or "example_rows" not in cell:
        return []
    counts = cell["example_margin"].count(["model", "lattice_1", "lattice_2"])
    return np.intersect1d(np.flatnonzero(counts), cell["rep"]).tolist()


def build_boundary_plot(cell: xr.Dataset, example: int) -> BoundaryPlot:
    """Compute the paths of the training set ``example`` and of the Bayes boundary."""
    rows = cell["example_rows"].values[example, :_MAX_TRAINING_POINTS]
    low, high = cell["lattice"].values.T[[0, -1]]
    points = (rows[:, :2] - low) / (high - low)
    labels = rows[:, 2]
    class_paths = [_format_svg_path(points[labels == label, None]) for label in (0, 1)]
    bayes_path = ""
    if "lattice_posterior" in cell:
        bayes_path = compute_region_path(cell["lattice_posterior"].values - 0.5)
    return BoundaryPlot(class_paths, bayes_path)


class _ErrorCurveScales:
    """The mapping from degrees of freedom and errors to SVG coordinates."""

    def __init__(self, cell: xr.Dataset) -> None:
        df = cell["df"].values
        df = df[df > 0]
        self._log_df_limits = np.log(
            [df.min() / 1.3, df.max() * 1.3] if df.size else [1, 10]
        )
        self.is_rate = is_classification(cell)
        max_error = max(
            float(cell["test_error_mean"].max()),
            float(cell["train_error_mean"].max()),
            _MIN_ERROR_RATE_LIMIT if self.is_rate else 0,
        )
        self._error_ticks = MaxNLocator(5).tick_values(0, max_error or 1)

    def to_x(self, df: float) -> int:
        """Return the x coordinate of ``df``, or the right edge if it is undefined."""
        if df > 0:
            edges = _CURVE_LEFT, _CURVE_RIGHT
            return round(np.interp(np.log(df), self._log_df_limits, edges))
        return _CURVE_RIGHT

    def to_y(self, error: float) -> int:
        edges = _CURVE_BOTTOM, _CURVE_TOP
        return round(np.interp(error, [0, self._error_ticks[-1]], edges))

    def list_x_ticks(self) -> list[tuple[int, str]]:
        low, high = np.exp(self._log_df_limits)
        ticks = style.create_log_locator(low, high).tick_values(low, high)
        return [(self.to_x(df), f"{df:g}") for df in ticks if low <= df <= high]

    def list_y_ticks(self) -> list[tuple[int, str]]:
        return [
            (self.to_y(error), f"{100 * error:g}%" if self.is_rate else f"{error:g}")
            for error in self._error_ticks
        ]


def _build_model_view(
    cell: xr.Dataset, model_index: int, scales: _ErrorCurveScales, examples: list[int]
) -> ModelView:
    result = cell.isel(model=model_index)
    name = str(result["model"].item())
    parameter = re.fullmatch(r".*\((\w+)=([^=]*)\)", name)  # Such as "knn(k=15)".
    df = float(result["df"])
    test_error = float(result["test_error_mean"])
    train_error = float(result["train_error_mean"])
    inevitable = float(result["bayes_error"])
    wrong_model, sampling = (float(result[key]) for key in get_component_names(cell))
    errors = {
        "inevitable": inevitable,
        "wrong model": wrong_model,
        "sampling": sampling,
        "test error": test_error,
        "training error": train_error,
    }
    is_rate = scales.is_rate
    statistics = {key: format_error(error, is_rate) for key, error in errors.items()}
    statistics["df"] = format_number(df, digits=3)

    # A negative sampling component shortens the wrong-model segment of the bar.
    sampling_width = np.nan_to_num(sampling).clip(0)
    wrong_model_width = max(test_error - inevitable - sampling_width, 0)
    widths = np.array([inevitable, wrong_model_width, sampling_width])
    widths *= 100 / (float(cell["test_error_mean"].max()) or 1)
    return ModelView(
        model_index=model_index,
        name=name,
        parameter_name=parameter[1] if parameter else "model",
        parameter_value=parameter[2] if parameter else name,
        x=scales.to_x(df),
        test_y=scales.to_y(test_error),
        train_y=scales.to_y(train_error),
        statistics=statistics,
        bar_segments=list(zip(style.ERROR_COMPONENT_COLORS.values(), widths.round(1))),
        region_paths=[
            compute_region_path(result["example_margin"].values[example])
            for example in examples
        ],
        example_errors=[
            (
                format_error(result["train_error"].loc[example], is_rate),
                format_error(result["test_error"].loc[example], is_rate),
            )
            for example in examples
        ],
    )


def build_panel(cell: xr.Dataset) -> InteractivePanel:
    """Build the panel for a cell in which every model has a defined test error.

    With more than `_TARGET_MODEL_COUNT` models, each family is subsampled to evenly
    spaced models plus its best model.
    """
    scales = _ErrorCurveScales(cell)
    examples = list_examples(cell)
    errors = cell["test_error_mean"].values
    stride = 1 + (len(errors) - 1) // _TARGET_MODEL_COUNT
    families = []
    for family in list_families(cell):
        indices = np.flatnonzero(cell["family"] == family)
        best_index = indices[errors[indices].argmin()]
        models = [
            _build_model_view(cell, index, scales, examples)
            for index in np.union1d(indices[::stride], best_index)
        ]
        families.append(FamilyView(family, models, best_index))
    return InteractivePanel(
        families=families,
        initial_family=max(families, key=lambda view: len(view.models)).name,
        examples=[build_boundary_plot(cell, example) for example in examples],
        error_label=get_error_label(cell),
        bayes_y=scales.to_y(float(cell["bayes_error"])),
        x_ticks=scales.list_x_ticks(),
        y_ticks=scales.list_y_ticks(),
    )
