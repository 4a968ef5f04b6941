import re

import pytest

import esl_stats as es


@pytest.fixture(scope="module")
def html(scenario_report_path):
    return scenario_report_path.read_text("utf-8")


def test_element_ids_are_unique(html):
    ids = re.findall(r' id="([^"]+)"', html)
    assert len(ids) == len(set(ids))


def test_id_references_resolve(html):
    references = set(re.findall(r'(?:href="|url\()#([^")]+)', html))
    assert references
    assert references <= set(re.findall(r' id="([^"]+)"', html))


def test_report_is_smaller_than_3_megabytes(scenario_report_path):
    assert scenario_report_path.stat().st_size < 3e6


def test_error_tables_are_collapsed(html):
    assert html.count("<details><summary>Errors with 200 training rows") == 2


@pytest.mark.filterwarnings("ignore::esl_stats.EslStatsWarning")
def test_study_with_one_replication_is_reported(render_report):
    study = es.simulate(es.scenario1(), es.LeastSquares(), reps=1)
    assert "an average over 1 training set." in render_report(study)
