"""A small table as CSV text and as the DataFrame that reading it should return."""

import numpy as np
import pandas as pd

from tests.helpers import ROOT

TABLE_DIRECTORY = ROOT / "tests" / "fixtures" / "tables"
CLEAN_CSV = """dose,site,when,y
1.5,north,2024-01-30,10
2.25,south,2024-02-01,
1250.5,north,2024-03-04,7
4,east,2024-03-05,9
"""
ISO_DATES = ["2024-01-30", "2024-02-01", "2024-03-04", "2024-03-05"]
EXPECTED_FRAME = pd.DataFrame(
    {
        "dose": [1.5, 2.25, 1250.5, 4],
        "site": ["north", "south", "north", "east"],
        "when": pd.to_datetime(ISO_DATES).as_unit("us"),
        "y": [10, np.nan, 7, 9],
    }
)
