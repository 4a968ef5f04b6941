"""Resolution of names and operators in the Python code of a formula."""

import pytest

import esl_stats as es
from tests.helpers import assert_close

# Names that are formula functions, Python code or formula syntax.
SPECIAL_NAMES = [
    "C",
    "Intercept",
    "np",
    "my col",
    "a.b",
    "log",
    "1/0",
    "raise SystemExit",
    "a`b",
    "x:z",
    "lambda",
]


@pytest.mark.parametrize("name", SPECIAL_NAMES)
def test_column_name_is_not_evaluated_in_fit(data, name):
    fit = es.ols("y ~ . - k + C(k)", data.rename(columns={"z": name}))
    assert_close(fit.params, es.ols("y ~ x + z + g + C(k)", data).params)
    assert fit.params.index.is_unique


@pytest.mark.parametrize("name", SPECIAL_NAMES)
def test_column_name_is_not_evaluated_in_prediction(data, name):
    renamed = data.rename(columns={"z": name})
    fit = es.ols("y ~ . - k + C(k)", renamed)
    assert_close(fit.predict(renamed), fit.fittedvalues)


def test_quoted_dotted_and_differently_cased_names_resolve(data):
    renamed = data.rename(columns={"x": "my x", "z": "east.west", "y": "Y"})
    fit = es.ols("y ~ log(`my x`) + I(east.west**2) + Q('my x')", renamed)
    assert_close(fit.params, es.ols("y ~ log(x) + I(z**2) + x", data).params)


def test_coefficient_name_shows_unquoted_column_name(data):
    fit = es.ols("y ~ log(`my x`)", data.rename(columns={"x": "my x"}))
    assert fit.params.index[1] == "log(my x)"


def test_python_keyword_names_column_inside_call(data):
    fit = es.ols("log(yield) ~ x", data.rename(columns={"y": "yield"}))
    assert_close(fit.params, es.ols("log(y) ~ x", data).params)


def test_local_variable_of_caller_is_not_captured(data):
    power = 3  # noqa: F841 (the formula must not find this variable)
    with pytest.raises(es.InputError, match="no column 'power'"):
        es.ols("y ~ I(x**power)", data)


def test_context_supplies_variable(data):
    fit = es.ols("y ~ I(x**power)", data, context={"power": 3})
    assert_close(fit.params, es.ols("y ~ I(x**3)", data).params)


def test_comparisons_add_as_zero_and_one(data):
    true_count = (data.x > 2).astype(int) + (data.z > 2).astype(int)
    fit = es.ols("y ~ I((x > 2) + (z > 2))", data)
    assert_close(fit.params, es.ols(X=true_count, y=data.y).params)


@pytest.mark.parametrize(
    "code", ["smoker & ~male", "smoker and not male", "smoker | male", "smoker or male"]
)
def test_logical_operators_combine_boolean_columns(data, code):
    data = data.assign(smoker=data.x > 2, male=data.z > 2)
    expected = es.ols(X=data.eval(code).astype(float), y=data.y)
    assert_close(es.ols(f"y ~ I({code})", data).params, expected.params)


@pytest.mark.parametrize(
    ("term", "replacement"),
    [("offset(z)", r"I\("), ("factor(z > 2)", r"C\("), ("ns(z, 3)", r"cr\(")],
)
def test_r_function_is_rejected_with_replacement(data, term, replacement):
    with pytest.raises(es.InputError, match=f"R function.*{replacement}"):
        es.ols(f"y ~ x + {term}", data)


def test_extra_ufunc_argument_is_rejected(data):
    with pytest.raises(es.InputError, match=r"log takes 1 argument, not 2.*log10"):
        es.ols("y ~ log(x, z)", data)
