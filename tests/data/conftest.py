import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def data(rng):
    """Return 40 rows of positive x, z and y, a text column g and integer codes k."""
    frame = pd.DataFrame(rng.uniform(1, 3, size=(40, 3)), columns=["x", "z", "y"])
    return frame.assign(g=np.resize(["a", "b", "c"], 40), k=np.resize([1, 2, 3, 4], 40))
