import pytest

import esl_stats as es

from .helpers import assert_within_four_mcse


@pytest.fixture(scope="module")
def dimension_study():
    return es.dimension_study(p=[2, 4, 6, 8, 10], reps=700, workers=1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bias2", [0.0001, 0.102, 0.596, 0.913, 0.988]),
        ("variance", [0.0001, 0.019, 0.019, 0.003, 0.0002]),
    ],
)
def test_1nn_bias_and_variance_match_reference(dimension_study, name, expected):
    bump = dimension_study.sel(model="1-NN", target="bump")
    # Four standard errors of the difference from a reference with 8,000 replications,
    # plus the rounding error of the reference.
    tolerance = 4.2 * bump[f"{name}_mcse"] + 0.0005
    assert (abs(bump[name] - expected) < tolerance).all()


def test_nearest_neighbour_distance_matches_theory(dimension_study):
    expected = dimension_study.distance_theory
    assert_within_four_mcse(dimension_study, "distance", expected)
