"""The commands that fit a model to a table."""

from typing import Annotated, Any, Literal

from typer import Option

import esl_stats as es

from .table_job import TableJob, add_table_arguments

GroupsOption = Annotated[
    str | None, Option(description="The column that groups dependent rows.")
]
TimeOption = Annotated[
    str | None, Option(description="The column that gives the rows' time order.")
]
# The classes are looked up by name, so that only that of --model is imported.
_SMOOTHER_CLASS_NAMES = {
    "additive": "Additive",
    "knn": "KNN",
    "kernel": "KernelSmoother",
    "local": "LocalRegression",
}
# These attributes of the results are also the JSON keys.
_COMPARISON_FIELDS = (
    "verdict",
    "budget",
    "lack_of_fit",
    "repair",
    "repair_error",
    "task",
    "errors",
    "differences",
    "nobs",
    "n_dropped",
    "left_out",
    "notes",
)
_SMOOTHER_FIELDS = ("name", "terms", "df", "nobs", "n_dropped", "notes")


def _get_ols_fields(fit: es.OLSResult) -> dict[str, Any]:
    """Return the JSON fields of ``fit``, starting with its diagnostic checks."""
    check_report = fit.check_report
    fields = {"checks": fit.checks, "conclusion": check_report.format_conclusion()}
    if corrected_fit := check_report.corrected_fit:
        fields["surviving"] = {
            "cov_type": corrected_fit.covariance_choice.description,
            **corrected_fit.conf_int(),
        }
    return {
        **fields,
        **fit.get_coefficient_columns(),
        **fit.get_statistics(),
        "cov_type": fit.cov_type,
        "notes": fit.notes,
        "singularity": vars(fit.singularity),
    }


@add_table_arguments
def fit_ols(
    job: TableJob,
    cov: Annotated[
        str,
        Option(
            description="The covariance estimator: classical, robust, HC0 to HC3, HAC, "
            "CR1 or CR2."
        ),
    ] = "classical",
    cluster: Annotated[
        list[str] | None,
        Option(description="The column of cluster labels. May be given twice."),
    ] = None,
    weights: Annotated[str | None, Option(description="The column of weights.")] = None,
    time: TimeOption = None,
    maxlags: Annotated[
        int | None, Option(description="The maximum lag of the HAC estimator.")
    ] = None,
    on_singular: Annotated[
        str,
        Option(description="The action for collinear columns: warn, drop or raise."),
    ] = "warn",
) -> None:
    """Fit least squares to a table and check the model's assumptions."""
    fit = es.ols(
        job.formula,
        job.read_training_data(),
        weights=weights,
        cov=cov,
        cluster=cluster or None,
        time=time,
        maxlags=maxlags,
        on_singular=on_singular,
    )
    job.write_outputs(fit, model=fit, get_json_fields=lambda: _get_ols_fields(fit))


@add_table_arguments
def compare_models(
    job: TableJob,
    groups: GroupsOption = None,
    time: TimeOption = None,
    task: Annotated[
        str | None,
        Option(description="regression or classification. Inferred by default."),
    ] = None,
    folds: Annotated[
        int, Option(description="The number of cross-validation folds.")
    ] = 10,
    seed: Annotated[int, Option(description="The random seed.")] = 0,
) -> None:
    """Compare a formula with flexible models to separate lack of fit from noise."""
    comparison = es.compare(
        job.formula,
        job.read_training_data(),
        groups=groups,
        seed=seed,
        time=time,
        task=task,
        folds=folds,
    )
    fields = {name: getattr(comparison, name) for name in _COMPARISON_FIELDS}
    fields["best"] = comparison.best.name
    job.write_outputs(comparison, model=comparison.best, get_json_fields=lambda: fields)


@add_table_arguments
def fit_smoother(
    job: TableJob,
    model: Annotated[
        Literal["additive", "spline", "local", "kernel", "knn"],
        Option(description="The smoother."),
    ] = "additive",
    groups: GroupsOption = None,
) -> None:
    """Fit a smoother, with confidence bands that allow for smoothing bias."""
    if model == "spline":
        smoother = es.LeastSquares(es.Spline())
    else:
        smoother = getattr(es, _SMOOTHER_CLASS_NAMES[model])()
    fit = es.smooth(job.formula, job.read_training_data(), smoother, groups=groups)
    job.write_outputs(
        fit,
        model=fit,
        get_json_fields=lambda: {name: getattr(fit, name) for name in _SMOOTHER_FIELDS},
    )
