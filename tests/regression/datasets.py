"""Data sets that several test packages share."""

import pandas as pd
import statsmodels.api as sm


def generate_regression_data(rng):
    """Return 90 heteroskedastic rows.

    The predictors a and b are numeric, and g has three levels. Column w holds weights,
    and c the codes of 12 clusters.
    """
    data = pd.DataFrame(rng.normal(size=(90, 2)), columns=["a", "b"])
    data["g"] = rng.choice(["u", "v", "w"], 90)
    data["w"] = rng.uniform(0.2, 3, 90)
    data["c"] = rng.integers(12, size=90)
    noise = rng.normal(size=90) * (1 + data.b**2)
    return data.assign(y=1 + data.a + (data.g == "v") + noise)


def load_statsmodels_dataset(name):
    return getattr(sm.datasets, name).load_pandas().data
