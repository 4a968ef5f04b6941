"""ProgressMonitor rejects work whose projected runtime exceeds the limit."""

from itertools import count
from types import SimpleNamespace

import pytest

import esl_stats as es
from esl_stats import progress


def install_fake_clock(monkeypatch, tick_seconds):
    """Make the clock in `progress` advance by ``tick_seconds`` on every reading."""
    times = count(0, tick_seconds)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=times.__next__))


def test_many_fast_steps_raise_after_initial_delay(monkeypatch):
    install_fake_clock(monkeypatch, tick_seconds=0.25)
    monitor = progress.ProgressMonitor(step_count=144_000)
    for step in range(1, 9):
        monitor.update(step)
    with pytest.raises(es.InputError, match="10 hours or more"):
        monitor.update(9)


def test_slow_steps_raise_within_nine_updates(monkeypatch):
    install_fake_clock(monkeypatch, tick_seconds=3)
    monitor = progress.ProgressMonitor(step_count=12_000)
    with pytest.raises(es.InputError, match="10 hours or more"):
        for step in range(1, 10):
            monitor.update(step)
