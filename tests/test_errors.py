import functools

import pytest

import esl_stats as es
from esl_stats import errors


def test_warning_skips_package_and_functools_frames():
    # singledispatch calls through a Python frame in functools, as cached_property does.
    warn_through_functools = functools.singledispatch(errors.warn)
    with pytest.warns(es.EslStatsWarning, match="undefined") as caught:
        warn_through_functools("The statistic is undefined.")
    assert caught[0].filename == __file__
