import pytest

from tests.regression.datasets import generate_regression_data


@pytest.fixture
def data(rng):
    return generate_regression_data(rng)
