"""The interactive panel, in a browser with JavaScript disabled."""

import re

import pytest

from tests.reports.pages import record_events

STATISTIC_NAMES = [
    "bayes_error",
    "wrong_model_error",
    "sampling_error",
    "test_error_mean",
    "train_error_mean",
]


@pytest.fixture
def page(browser):
    with browser.new_page(java_script_enabled=False) as page:
        yield page


def select_model(panel, cell, model, example):
    for value in (cell.family.sel(model=model).item(), example):
        panel.locator(f"input[value='{value}'] + label").first.click(force=True)
    panel.locator(f".parameters input[value='{model}']").press("Space")


def assert_model_is_shown(panel, cell, model, example):
    result = cell.sel(model=model)
    for selector in (".statistics", ".marker", ".region"):
        assert panel.locator(f"{selector}:visible").get_attribute("data-model") == model
    expected = [f"{result[name].item():z.1%}" for name in STATISTIC_NAMES]
    assert panel.locator("dd:visible").all_inner_texts()[:5] == expected

    replication = result.sel(rep=example)
    sentence = panel.locator(".example-errors:visible").inner_text()
    assert re.findall(r"[\d.]+%", sentence) == [
        f"{replication.train_error.item():.1%}",
        f"{replication.test_error.item():.1%}",
    ]


@pytest.mark.parametrize("scenario_index", [0, 1])
def test_controls_show_each_model_without_requests(
    scenario_study, scenario_report_path, page, scenario_index
):
    events = record_events(page)
    page.goto(scenario_report_path.as_uri())
    panel = page.locator(".panel").nth(scenario_index)
    cell = scenario_study.isel(scenario=scenario_index, n=0)
    for model_index, model in enumerate(cell.model.values):
        example = model_index % 3
        select_model(panel, cell, model, example)
        assert_model_is_shown(panel, cell, model, example)
    assert events == [scenario_report_path.as_uri()]


@pytest.mark.parametrize("scenario_index", [0, 1])
def test_arrow_key_selects_previous_model(
    scenario_study, scenario_report_path, page, scenario_index
):
    page.goto(scenario_report_path.as_uri())
    panel = page.locator(".panel").nth(scenario_index)
    cell = scenario_study.isel(scenario=scenario_index, n=0)
    previous_model, last_model = cell.model.values[-2:]
    select_model(panel, cell, last_model, example=1)
    panel.locator(".parameters input:checked").last.press("ArrowLeft")
    assert_model_is_shown(panel, cell, previous_model, example=1)
