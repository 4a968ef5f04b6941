from unittest.mock import patch

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from esl_stats.inference.covariance.registry import COVARIANCES

matplotlib.use("Agg")

HYPOTHESIS_SETTINGS = {
    "deadline": None,
    "database": None,
    "derandomize": True,
    "suppress_health_check": list(HealthCheck),
}
settings.register_profile("quick", max_examples=60, **HYPOTHESIS_SETTINGS)
settings.register_profile("thorough", max_examples=2000, **HYPOTHESIS_SETTINGS)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(20240229)


@pytest.fixture(autouse=True)
def restore_covariance_registry():
    """Remove the covariances that a test registers, so that no other test sees them."""
    with patch.dict(COVARIANCES):
        yield
