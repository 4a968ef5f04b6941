import pytest

import esl_stats as es


def test_fits_are_shown_side_by_side(data):
    simple_fit = es.ols("y ~ a", data)
    full_fit = es.ols("y ~ a + b", data, cov="robust")
    table = es.table(simple_fit, full_fit)
    expected = f"{full_fit.params['b']:#.3g} ({full_fit.bse['b']:#.3g})"
    assert table.loc["b"].tolist() == ["", expected]
    assert table.loc["Standard errors"].tolist() == ["classical", "robust"]
    assert table.loc["N"].tolist() == ["150", "150"]


def test_performance_is_shown_with_mcse(factorial_summary):
    cell = factorial_summary.sel(n=5, sd=2, shape="a", analysis="mean")
    expected = f"{cell.mse.item():#.3g} ({cell.mse_mcse.item():#.2g})"
    assert es.table(factorial_summary).loc[(5, 2, "a", "mean"), "mse"] == expected


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        ("tex", r"=1+\$x\_1\$ \& \textless{}b\textgreater{}\textbar{}5\%"),
        ("md", r"=1+\$x\_1\$ \& \<b\>\|5%"),
        ("html", "=1+$x_1$ &amp; &lt;b&gt;|5%"),
        ("csv", "'=1+$x_1$ & <b>|5%"),
    ],
)
def test_row_and_column_labels_are_escaped(data, suffix, expected, tmp_path):
    name = "=1+$x_1$ & <b>|5%"
    path = tmp_path / f"table.{suffix}"
    es.table(es.ols("y ~ .", data.rename(columns={"a": name})), names=[name], to=path)
    assert path.read_text("utf-8").count(expected) == 2


@pytest.mark.parametrize("names", [["a"], ["a", "a"], ["a", "b", "a"]])
def test_fits_require_one_distinct_name_each(data, names):
    fit = es.ols("y ~ a", data)
    with pytest.raises(es.InputError, match="Pass 2 distinct names"):
        es.table(fit, fit, names=names)


def test_mixed_result_types_are_rejected(data, factorial_summary):
    with pytest.raises(es.InputError, match=r"types \[OLSResult, Dataset\]"):
        es.table(es.ols("y ~ a", data), factorial_summary)
