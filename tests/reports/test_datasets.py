def test_each_performance_measure_has_one_figure(factorial_summary, render_report):
    assert render_report(factorial_summary).count("<svg") == 3


def test_subset_of_simulation_gets_generic_report(scenario_study, render_report):
    subset = scenario_study.sel(n=200).isel(model=[0, 1])[["test_error"]]
    assert "The mean of test_error ranges from" in render_report(subset)
