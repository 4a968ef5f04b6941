"""The contract of `FittedModel`, for the package's results and for external models."""

import pickle
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import norm
from scipy.stats import t as t_distribution
from sklearn.linear_model import Ridge

import esl_stats as es
from tests.external_models import CellMeans, LogLinear
from tests.helpers import assert_close

FORMULA = "y ~ x + z + g"
REGRESSORS = {
    "ols": lambda data: es.ols(FORMULA, data),
    "ols, clustered": lambda data: es.ols(FORMULA, data, cluster="unit"),
    "ols, weighted": lambda data: es.ols(FORMULA, data, weights="w", cov="robust"),
    "ols, HAC": lambda data: es.ols(FORMULA, data, cov="HAC", time="t"),
    "ols, absorbed": lambda data: es.ols("y ~ x + z | g", data),
    "ols, arrays": lambda data: es.ols(
        X=data[["x", "z"]], y=data["y"], basis=es.Polynomial(2)
    ),
    "ols, statsmodels": lambda data: es.ols(smf.ols(FORMULA, data).fit()),
    "smooth": lambda data: es.smooth(FORMULA, data),
    "smooth, contrasts": lambda data: es.smooth("y ~ x + z + C(g, contr.sum)", data),
    "smooth, neighbours": lambda data: es.smooth(FORMULA, data, es.KNN()),
    "smooth, scikit-learn": lambda data: es.smooth(FORMULA, data, Ridge()),
    "compare": lambda data: es.compare(FORMULA, data, {"k": es.KNN(5)}).models["k"],
    "external": lambda data: CellMeans(es.encode_table(FORMULA, data)),
    "external, parametric": lambda data: LogLinear(es.encode_table(FORMULA, data)),
}
CLASSIFIERS = {
    "two classes": lambda data: es.smooth("binary ~ x + z", data),
    "three classes": lambda data: es.smooth("ternary ~ x + z", data, es.KNN(7)),
    "external, classes": lambda data: CellMeans(
        es.encode_table("ternary ~ x + z", data)
    ),
}
MODELS = REGRESSORS | CLASSIFIERS
PARAMETRIC = [name for name in MODELS if "ols" in name or "parametric" in name]
WITHOUT_INTERVALS = ["smooth, scikit-learn", "external", "external, classes"]
WITH_INTERVALS = [x for x in MODELS if x not in (*WITHOUT_INTERVALS, "three classes")]


@pytest.fixture(scope="module")
def data():
    """Return 120 rows with string index labels and no missing values."""
    rng = np.random.default_rng(0)
    x, z, noise = rng.uniform(-1, 1, (3, 120))
    g = np.resize(["a", "b", "c"], 120)
    y = np.exp(x + 0.5 * z + 0.3 * (g == "b") + 0.2 * noise)
    columns = {"x": x, "z": z, "g": g, "y": y, "w": rng.uniform(1, 2, 120)}
    return pd.DataFrame(columns, [f"r{i}" for i in range(120)]).assign(
        unit=np.arange(120) // 4,
        t=rng.permutation(120),
        binary=np.where(x + noise > 0, "yes", "no"),
        ternary=pd.qcut(y, 3, ["low", "middle", "high"]),
    )


@pytest.fixture(scope="module")
def models(data):
    return {name: fit_model(data) for name, fit_model in MODELS.items()}


@pytest.fixture
def model(models, name):
    yield models[name]
    plt.close("all")


def test_suite_covers_every_concrete_subclass(models):
    pending = [es.FittedModel]
    leaf_classes = set()
    while pending:
        cls = pending.pop()
        subclasses = [c for c in cls.__subclasses__() if "esl_stats" in c.__module__]
        pending += subclasses
        if not subclasses:
            leaf_classes.add(cls)
    assert leaf_classes
    assert leaf_classes <= {type(model) for model in models.values()}


@pytest.mark.parametrize("name", MODELS)
class TestEveryModel:
    def test_default_prediction_is_at_training_rows(self, model, data):
        pd.testing.assert_series_equal(model.predict(), model.predict(data))
        assert model.predict().index.equals(data.index)
        assert (model.nobs, model.n_dropped) == (len(data), 0)

    def test_prediction_ignores_other_rows_and_column_order(self, model, data):
        subset = data.iloc[[50, 3, 7], ::-1]
        expected = model.predict(data)[subset.index]
        pd.testing.assert_series_equal(model.predict(subset), expected)

    def test_missing_input_affects_only_its_row(self, model, data):
        new = data.head(3).assign(x=[0.1, np.nan, 0.2])
        with warnings.catch_warnings(record=True, action="always") as caught:
            predicted = model.predict(new)
        assert predicted.isna().tolist() == [False, True, False]
        assert len(caught) == (not isinstance(model, es.OLSResult))

    def test_missing_column_is_named(self, model, data):
        with pytest.raises(es.InputError, match=r"\bz\b"):
            model.predict(data.drop(columns="z"))

    def test_extrapolated_marks_rows_beyond_training_range(self, model, data):
        new = data.head(3).assign(x=[0.0, 5.0, np.nan])
        assert model.extrapolated(new).tolist() == [False, True, False]

    def test_refit_on_subset_equals_new_fit(self, model, name, data):
        rows = np.r_[5:40, 61:110]
        refitted = model.refit(model.model_data.select_rows(rows))
        expected = MODELS[name](data.iloc[rows])
        assert type(refitted) is type(model)
        pd.testing.assert_series_equal(refitted.predict(data), expected.predict(data))
        if name in WITH_INTERVALS:
            assert_close(
                refitted.predict_interval(data), expected.predict_interval(data)
            )

    def test_summary_counts_rows(self, model):
        assert "rows used: 120" in str(model)

    def test_report_has_a_figure_for_each_effect(self, model, tmp_path):
        page = es.report(model, to=tmp_path / "report.html").read_text("utf-8")
        effects = model.list_effects() if model.spec.class_count <= 2 else []
        assert page.count("Drawn only where there are data") == len(effects)
        assert "The fit uses 120 rows" in page


@pytest.mark.parametrize("name", [name for name in MODELS if "statsmodels" not in name])
def test_pickled_model_has_equal_predictions(model, data):
    """A converted statsmodels fit is excluded, as patsy cannot pickle its design."""
    restored = pickle.loads(pickle.dumps(model))
    pd.testing.assert_series_equal(restored.predict(data), model.predict(data))


@pytest.mark.parametrize("name", REGRESSORS)
class TestRegressors:
    def test_residuals_are_response_minus_prediction(self, model, data):
        assert_close(model.fittedvalues, model.predict(data))
        assert_close(model.resid, data["y"] - model.predict(data), atol=1e-12)

    def test_probabilities_are_rejected_for_numeric_response(self, model, data):
        with pytest.raises(es.InputError, match="categorical response"):
            model.predict_proba(data)

    def test_effect_plot_draws_prediction_at_typical_values(self, model, data):
        x, y = es.plot.effect(model, "x").lines[0].get_xydata().T
        median = np.sort(data["z"])[len(data) // 2]
        expected = np.asarray(model.predict({"x": x, "z": median, "g": "a"}))
        is_drawn = ~np.isnan(y)
        assert is_drawn.mean() > 0.8
        assert_close(y[is_drawn], expected[is_drawn])

    def test_residual_plot_draws_every_row(self, model):
        points = es.plot.residuals(model).collections[0].get_offsets()
        assert_close(points[:, 0], model.fittedvalues)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_predicted_class_has_highest_probability(model, data):
    probabilities = model.predict_proba(data)
    assert_close(probabilities.sum(axis=1), 1.0)
    predicted_probabilities = [
        probabilities.at[row, label] for row, label in model.predict(data).items()
    ]
    assert_close(predicted_probabilities, probabilities.max(axis=1))


@pytest.mark.parametrize("name", WITH_INTERVALS)
def test_intervals_contain_fit_and_widen_with_level(model, data):
    assert model.has_intervals
    narrow = model.predict_interval(data, alpha=0.2)
    wide = model.predict_interval(data, alpha=0.01)
    is_numeric = model.classes is None
    fit = model.predict(data) if is_numeric else model.predict_proba(data).iloc[:, 1]
    assert_close(narrow["fit"], fit)
    limits = [wide.lower, narrow.lower, fit, narrow.upper, wide.upper]
    assert (np.diff(limits, axis=0) >= 0).all()
    assert (wide.upper - wide.lower).mean() > 1.3 * (narrow.upper - narrow.lower).mean()


@pytest.mark.parametrize("name", WITHOUT_INTERVALS[:2])
def test_model_without_intervals_rejects_predict_interval(model, data):
    assert not model.has_intervals
    with pytest.raises(es.InputError, match="(?i)intervals"):
        model.predict_interval(data)


@pytest.mark.parametrize("name", PARAMETRIC)
class TestParametricModels:
    def test_standard_errors_match_covariance(self, model):
        assert_close(model.bse**2, np.diag(model.cov_params()))

    def test_tests_and_intervals_follow_t_distribution(self, model):
        distribution = t_distribution(np.asarray(model.df))
        assert_close(model.pvalues, 2 * distribution.sf(abs(model.params / model.bse)))
        upper = model.params + distribution.ppf(0.95) * model.bse
        assert_close(model.conf_int(alpha=0.1)["upper"], upper)

    def test_coefficient_plot_draws_the_slopes(self, model):
        points = es.plot.coefficients(model).collections[1].get_offsets()
        assert_close(points[:, 0], model.params.drop("Intercept", errors="ignore"))


@pytest.mark.parametrize("name", [x for x in PARAMETRIC if "absorbed" not in x])
def test_jacobian_reproduces_prediction_standard_errors(model, data):
    jacobian = model.compute_jacobian(model.encode_rows(data))
    variances = np.diag(jacobian @ model.cov_params().to_numpy() @ jacobian.T)
    assert_close(model.predict_interval(data)["se"] ** 2, variances)


def test_external_parametric_model_matches_statsmodels(models, data):
    model = models["external, parametric"]
    expected = smf.ols("np.log(y) ~ x + z + g", data).fit(use_t=False)
    names = model.params.index
    assert_close(model.tvalues, expected.tvalues[names])
    assert_close(model.pvalues, 2 * norm.sf(expected.tvalues[names].abs()))
    assert_close(model.conf_int(), expected.conf_int().loc[names])
    log_prediction = expected.get_prediction(data)
    delta_method_se = np.exp(log_prediction.predicted_mean) * log_prediction.se_mean
    assert_close(model.predict_interval(data)["se"], delta_method_se)


def test_external_model_report_has_effects_and_coefficients(models, tmp_path):
    model = models["external, parametric"]
    page = es.report(model, to=tmp_path / "report.html").read_text("utf-8")
    for text in ("LogLinear: y ~ x + z + g", "Effect of x", "Effect of g", "g[T.b]"):
        assert text in page
    assert page.count("<figure") == 4


@pytest.mark.parametrize("formula", ["y ~ x | unit", "y ~ x | unit + g"])
@pytest.mark.parametrize("omitted_unit", [0, 7, 29])
def test_refit_without_an_absorbed_level_equals_new_fit(data, formula, omitted_unit):
    fit = es.ols(formula, data)
    is_kept = (data["unit"] != omitted_unit).to_numpy()
    refitted = fit.refit(fit.model_data.select_rows(is_kept))
    expected = es.ols(formula, data[is_kept])
    assert refitted.df_resid == expected.df_resid
    assert_close(refitted.bse, expected.bse)
    assert_close(refitted.predict(data[is_kept]), expected.predict())
    with pytest.raises(es.InputError, match="absent from the training data"):
        refitted.predict(data)


def test_refit_on_bootstrap_sample_equals_new_fit(data, rng):
    rows = rng.integers(len(data), size=200)
    fit = es.ols(FORMULA, data)
    refitted = fit.refit(fit.model_data.select_rows(rows))
    assert_close(refitted.params, es.ols(FORMULA, data.iloc[rows]).params)
    assert refitted.n_dropped == len(data) - len(set(rows))


def test_refit_keeps_on_singular(data):
    fit = es.ols(FORMULA, data, on_singular="raise")
    without_level = fit.model_data.select_rows((data["g"] != "b").to_numpy())
    with pytest.raises(es.SingularDesignError):
        fit.refit(without_level)
    with pytest.warns(es.EslStatsWarning, match="singular"):
        es.ols(FORMULA, data).refit(without_level)


@pytest.mark.parametrize(
    ("member", "value"),
    [
        ("predict_encoded", lambda self, rows: np.zeros((len(rows), 2))),
        ("params", np.zeros(5)),
        ("cov_params", lambda self: np.eye(4)),
        ("compute_jacobian", lambda self, rows: rows.X),
    ],
)
def test_invalid_result_of_a_subclass_names_the_member(data, member, value):
    model = type("Invalid", (LogLinear,), {member: value})(
        es.encode_table(FORMULA, data)
    )
    with pytest.raises(es.InputError, match=member):
        (model.predict if member == "predict_encoded" else model.predict_interval)(data)


@pytest.mark.parametrize(
    ("plot", "name", "message"),
    [
        (es.plot.residuals, "three classes", "binary"),
        (es.plot.qq, "smooth", "ols"),
        (es.plot.influence, "external", "ols"),
    ],
)
def test_plot_rejects_a_model_that_it_does_not_support(plot, model, message):
    with pytest.raises(es.InputError, match=message):
        plot(model)
