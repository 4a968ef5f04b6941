import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import esl_stats as es


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="package")
def data():
    """Return 81 rows. The count is odd so that each median is an observed value."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, 81))
    group = np.resize(["p", "q", "p", "r"], 81)
    return pd.DataFrame({"a": a, "b": b, "group": group, "y": a**2 - 2 * b + noise})


@pytest.fixture(scope="package")
def comparison(data):
    return es.compare("y ~ a + b", data, {"knn": es.KNN(5)})
