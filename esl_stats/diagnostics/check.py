"""The outcome of one check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..inference.covariance.choice import CovarianceChoice

MAX_TEST_ROWS = 4000  # enough to detect any practically significant effect


@dataclass(frozen=True, kw_only=True)
class Check:
    """A check fails if and only if it has a remedy."""

    p_value: float = math.nan
    finding: str
    remedy: str = ""
    covariance: CovarianceChoice | None = None  # the covariance robust to the finding
    unreliable_columns: Sequence[str] = ()  # no covariance makes their tests valid
    is_skipped: bool = False

    @property
    def passed(self) -> bool:
        return not self.remedy


def skip_check(reason: str) -> Check:
    return Check(finding=f"Not checked: {reason}.", is_skipped=True)
