"""The lack-of-fit test of a formula, which identifies the omitted terms."""

from .departures import LOCAL_STRUCTURE
from .scores import Finding, LackOfFit, compute_lack_of_fit

__all__ = ["LOCAL_STRUCTURE", "Finding", "LackOfFit", "compute_lack_of_fit"]
