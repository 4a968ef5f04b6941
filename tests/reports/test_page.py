import numpy as np
import pandas as pd
import pytest
import xarray as xr

import esl_stats as es
from tests.reports.pages import record_events

pytestmark = pytest.mark.filterwarnings("ignore::esl_stats.EslStatsWarning")

# Names that HTML, mathtext, Python or Jinja would interpret if they were not escaped.
HTML_NAME = "<img src=x onerror=alert(1)>"
MATH_NAME = "$a$ & \"b\" 'c'"
SPECIAL_NAMES = [HTML_NAME, MATH_NAME, "__import__('os')", "{{ 7*7 }} $\\frac$"]
PHONE_WIDTH_PIXELS = 375
KINDS_WITH_USER_LABELS = [
    "fit",
    "smoother",
    "regression comparison",
    "classification comparison",
    "simulation",
    "replications",
    "performance",
    "cross-validation",
]
ALL_KINDS = [*KINDS_WITH_USER_LABELS, "dimension"]


@pytest.fixture(scope="module")
def results():
    """Return one result of each kind, with special characters in all user labels."""
    a, b, y = np.random.default_rng(1).normal(size=(3, 60))
    data = pd.DataFrame(
        {HTML_NAME: a, MATH_NAME: b, "g": np.resize(SPECIAL_NAMES, 60), "y": y}
    )
    linear_scenario = es.RegressionScenario(
        f=lambda X: X[:, 0], inputs=lambda rng, n: rng.normal(size=n)
    )
    models = {name: es.KNN(k) for k, name in enumerate(SPECIAL_NAMES, start=1)}
    replications = es.replicate(
        lambda rng, kind, n: {MATH_NAME: rng.normal(), "se": 1},
        grid={"kind": SPECIAL_NAMES, "n": [1, 2]},
        reps=20,
    )
    return {
        "fit": es.ols("y ~ .", data),
        "smoother": es.smooth("y ~ .", data),
        "regression comparison": es.compare("y ~ .", data, models),
        "classification comparison": es.compare("g ~ .", data, models),
        "simulation": es.simulate(
            scenarios={HTML_NAME: es.scenario1(), MATH_NAME: linear_scenario},
            models=models | {"linear": es.LeastSquares()},
            n=[20, 40],
            reps=5,
        ),
        "replications": replications,
        "performance": es.performance(replications[MATH_NAME], 0, replications.se),
        "cross-validation": es.cross_validate(models, data[[HTML_NAME, MATH_NAME]], y),
        "dimension": es.dimension_study(p=[1, 3], n=50, reps=10),
    }


@pytest.fixture(scope="module")
def report_urls(results, tmp_path_factory):
    directory = tmp_path_factory.mktemp("reports")
    return {
        kind: es.report(result, to=directory / f"{i}.html", source=HTML_NAME).as_uri()
        for i, (kind, result) in enumerate(results.items())
    }


@pytest.fixture(scope="module")
def loaded_reports(report_urls, browser):
    """Return the browser page of each kind of report and the events that it emitted."""
    reports = {}
    for kind, url in report_urls.items():
        page = browser.new_page(viewport={"width": PHONE_WIDTH_PIXELS, "height": 800})
        events = record_events(page)
        page.goto(url)
        reports[kind] = page, events
    return reports


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_report_loads_without_requests_or_errors(loaded_reports, report_urls, kind):
    _, events = loaded_reports[kind]
    assert events == [report_urls[kind]]


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_html_in_names_is_escaped(loaded_reports, kind):
    page, _ = loaded_reports[kind]
    assert page.locator("img, script").count() == 0
    assert HTML_NAME in page.inner_text("body")


@pytest.mark.parametrize("kind", KINDS_WITH_USER_LABELS)
def test_figures_show_names_verbatim(loaded_reports, kind):
    page, _ = loaded_reports[kind]
    assert MATH_NAME in " ".join(page.locator("svg text").all_text_contents())


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_report_fits_phone_width(loaded_reports, kind):
    page, _ = loaded_reports[kind]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH_PIXELS


def test_comparison_has_figure_before_findings(loaded_reports):
    page, _ = loaded_reports["regression comparison"]
    assert page.locator("article > figure + .findings").count() == 1


def test_each_result_has_one_article(render_report):
    html = render_report(xr.Dataset({"a": 1}), xr.Dataset({"b": 2}))
    assert html.count("<article>") == 2


def test_default_path_overwrites_earlier_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    es.report(xr.Dataset({"a": 1}), title="First")
    es.report(xr.Dataset({"a": 1}), title="Second")
    assert "<title>Second</title>" in (tmp_path / "report.html").read_text("utf-8")


def test_default_path_does_not_overwrite_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "report.html"
    path.write_text("user content")
    with pytest.raises(es.InputError, match="to="):
        es.report(xr.Dataset({"a": 1}))
    assert path.read_text() == "user content"
