import matplotlib.pyplot as plt
import numpy as np
import pytest

import esl_stats as es
from tests.plot.artists import get_legend_labels


@pytest.fixture(scope="module")
def classifier():
    return es.Classifier().fit(*es.scenario1().sample(20, seed=0))


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        (r"$\frac$", r"\$\frac\$"),
        ("a\nb", r"a\nb"),
        ("x" * 53, "x" * 51 + "\u2026"),
    ],
    ids=["math", "control-character", "long"],
)
def test_user_text_is_escaped_and_truncated(classifier, title, expected):
    ax = es.plot.decision_boundary(classifier, title=title)
    assert ax.get_title(loc="left") == expected


def test_label_with_leading_underscore_stays_in_legend():
    study = es.simulate(es.scenario1(), {"_line": es.LeastSquares()}, n=20, reps=2)
    assert get_legend_labels(es.plot.learning_curve(study))[0] == " _line"


def test_given_axes_are_used_and_returned(classifier):
    figure, ax = plt.subplots()
    assert es.plot.decision_boundary(classifier, ax=ax) is ax
    assert len(ax.images) == 1
    assert plt.get_fignums() == [figure.number]


def test_large_scatter_plot_shows_2000_training_rows(rng):
    x, y = rng.normal(size=(2, 2500))
    points = es.plot.fitted_curve(es.LeastSquares().fit(x[:, None], y)).collections[0]
    plotted_rows = set(map(tuple, np.asarray(points.get_offsets())))
    assert len(plotted_rows) == 2000
    assert plotted_rows <= set(zip(x, y))
    assert points.get_rasterized()
