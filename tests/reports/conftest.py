import os
import shutil

import pandas as pd
import pytest

import esl_stats as es


@pytest.fixture(scope="module")
def browser():
    """Launch Chromium. If ESL_STATS_BROWSER is set, as in CI, fail rather than skip."""
    executable = (
        os.environ.get("ESL_STATS_BROWSER")
        or shutil.which("chromium")
        or shutil.which("google-chrome")
    )
    if not executable:
        pytest.skip("Chromium is not on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def render_report(tmp_path):
    """Return a function that reports its arguments and returns the HTML."""

    def render(*results):
        return es.report(*results, to=tmp_path / "output.html").read_text("utf-8")

    return render


@pytest.fixture
def data(rng):
    a, b, noise = rng.normal(size=(3, 150))
    return pd.DataFrame({"a": a, "b": b, "y": a**2 - b + noise})


@pytest.fixture(scope="package")
def scenario_study():
    return es.scenario_study(reps=200)


@pytest.fixture(scope="package")
def scenario_report_path(scenario_study, tmp_path_factory):
    return es.report(scenario_study, to=tmp_path_factory.mktemp("study") / "study.html")


@pytest.fixture(scope="package")
def factorial_summary():
    """Return the performance of two analyses over a 3 x 3 x 2 design."""
    replications = es.replicate(
        lambda rng, n, sd, shape: rng.normal(0, sd, n),
        grid={"n": [5, 10, 20], "sd": [1, 2, 4], "shape": ["a", "b"]},
        reps=10,
        analyses={"mean": lambda x: {"b": x.mean()}, "max": lambda x: {"b": x.max()}},
    )
    return es.performance(replications.b, truth=0)
