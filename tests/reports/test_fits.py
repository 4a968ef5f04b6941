import pytest

import esl_stats as es
from tests.helpers import assert_close, load_case
from tests.reports.pages import extract_texts

pytestmark = pytest.mark.filterwarnings("ignore::esl_stats.EslStatsWarning")


@pytest.mark.parametrize("output", ["notebook", "report"])
def test_coefficient_table_matches_reference_values(output, render_report):
    data, _, expected = load_case("html-labels-and-digits")
    fit = es.ols("y ~ band + income", data)
    html = fit._repr_html_() if output == "notebook" else render_report(fit)
    texts = [text.replace("[T.", "[") for text in extract_texts(html)]
    for term in expected["coef"]:
        start = texts.index(term) + 1
        estimate, se, _, p_value = map(float, texts[start : start + 4])
        expected_row = [expected[column][term] for column in ("coef", "se", "p")]
        assert_close([estimate, se, p_value], expected_row, rtol=5e-3)


@pytest.mark.parametrize(
    ("case_name", "formula"),
    [
        ("constant-y", "y ~ x"),
        ("more-columns-than-rows", "y ~ ."),
        ("leverage-one-hc3", "y ~ ."),
        ("dummy-trap", "y ~ ."),
        ("perfect-fit", "y ~ 1"),
    ],
)
def test_degenerate_fit_reports_its_notes(case_name, formula, render_report):
    data, _, _ = load_case(case_name)
    fit = es.ols(formula, data, cov="HC3")
    texts = extract_texts(render_report(fit))
    assert fit.notes
    assert set(fit.notes) <= set(texts)


def test_spline_fit_reports_effect_plot_and_significant_slope(data, render_report):
    html = render_report(es.ols("y ~ cr(a, df=4) + b", data))
    assert "Effect of a" in html
    assert "excludes zero for b." in html
