"""Monte Carlo evaluation of models on scenarios with a known distribution."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from .. import options
from .._numerics.lstsq.solver import check_design_size
from ..errors import InputError, format_list, warn
from ..io.files import PathLike
from ..memory import check_memory
from ..models import sweeps
from ..models.groups import GroupMember, ModelGroup
from ..models.knn import KNN
from ..models.least_squares import LeastSquares
from ..provenance import build_provenance
from ..replication.assembly import assemble_dataset, report_failures_and_warnings
from ..replication.engine import JACKKNIFE_GROUP_COUNT, CellState, StudyRun
from ..replication.execution import Study
from ..replication.generators import GLOBAL_GENERATOR_INDICES
from ..replication.grid import Grid
from ..replication.serialization import find_captured_generators
from ..replication.storage.fingerprint import compute_digest
from ..replication.storage.manifest import StudyIdentity
from ..replication.storage.store import Store
from ..replication.workers import WorkerPool
from ..scenarios.esl_scenarios import scenario1, scenario2
from ..scenarios.gaussian_mixture import GaussianMixture
from ..scenarios.scenario import Scenario, Truth
from .dataset import add_examples, build_dataset
from .migration import migrate_store
from .summary import summarise_group
from .trial import Condition, Conditions, GroupScorer, TrialSampler

STANDARD_K = (1, 3, 5, 7, 9, 11, 15, 21, 31, 51, 69, 101, 151)
_MAX_TEST_POINTS = 2**20


def create_standard_models(n: int) -> dict[str, Any]:
    """Return least squares, and k-NN for each standard k that is at most ``n``."""
    return {
        "linear": LeastSquares(),
        "knn": sweeps.sweep(KNN(), k=[k for k in STANDARD_K if k <= n]),
    }


def simulate(
    scenarios: Any = None,
    models: Any = None,
    n: Any = 200,
    reps: int = 1000,
    seed: int = 1,
    *,
    balanced: bool = True,
    test_points: int | None = None,
    store: PathLike | None = None,
    workers: int | None = None,
    client: Any = None,
    assume_unchanged: bool = False,
    progress: bool | None = None,
) -> xr.Dataset:
    """Fit every model to many training sets of every scenario, and decompose its error.

    With no arguments this runs the standard study: least squares and 13 values of k, in
    both scenarios. A model that fails does not affect the results of the others. With a
    store, only new or changed models are run.

    Parameters
    ----------
    scenarios : Scenario, or dict of them
    models : estimator, sweep, or dict of them
        In a classification scenario a regressor is fitted to the 0/1 labels, and its
        predictions are thresholded at 0.5.
    n : int or list of int
        The number of training rows.
    reps, seed : int
    balanced : bool
        Fix the class counts, as ESL does. Use False to evaluate standard errors, which
        assume independent rows.
    test_points : int, optional
        The number of points over which errors are averaged. The default is 3,072 for
        classification (16,384 with more than two inputs) and 4,096 for regression.
    store, workers, client, assume_unchanged, progress
        As in `replicate`.

    Returns
    -------
    xarray.Dataset
        Dimensions ``scenario``, ``n``, ``model``, ``rep`` and ``term``.
        docs/reference.md lists the variables.

    Examples
    --------
    >>> import esl_stats as es
    >>> ds = es.simulate(es.scenario1(), {"linear": es.LeastSquares()}, reps=20)
    >>> bool((ds.test_error >= ds.bayes_error).all())
    True
    """
    scenarios = _validate_scenarios(scenarios)
    if isinstance(n, str) or not np.iterable(n):
        n = [n]
    training_sizes = [options.validate_integer("n", row_count, 2) for row_count in n]
    grid = Grid({"scenario": list(scenarios), "n": training_sizes})
    cells = grid.list_cells()
    reps = options.validate_integer("reps", reps)
    seed = options.validate_integer("seed", seed, 0)
    options.validate_choice("balanced", balanced, (True, False))
    balanced = bool(balanced)
    if models is None:
        models = create_standard_models(min(training_sizes))
    groups = sweeps.build_model_groups(models)
    named_groups = _assign_group_names(groups)
    members = [member for group in groups for member in group.members]
    check_memory(
        64.0 * reps * len(cells) * len(members), "Use fewer replications or models."
    )
    conditions = _build_conditions(scenarios, training_sizes, test_points, groups)

    data_function = TrialSampler(conditions, balanced)
    is_builtin = _uses_only_builtin_code(scenarios, members)
    study = Study(
        data_function,
        seed,
        {name: GroupScorer(group) for name, group in named_groups.items()},
        is_user_defined=False,
        captured_generators=find_captured_generators(
            scenarios, [member.model for member in members]
        ),
        seedable_globals=set() if is_builtin else set(GLOBAL_GENERATOR_INDICES),
    )
    pool = WorkerPool(study, cells, workers, client, allow_threads=is_builtin)
    settings: dict[str, Any] = {
        "seed": seed,
        "balanced": balanced,
        "test_points": test_points,
    }
    result_store = None
    if store is not None:
        identity = _build_identity(settings, grid, scenarios, named_groups)
        result_store = Store(store, identity, assume_unchanged=assume_unchanged)
    summaries = {}

    def summarise_cell(state: CellState) -> None:
        condition = conditions[state.cell.labels["scenario"], state.cell.labels["n"]]
        for name, group in named_groups.items():
            summary = summarise_group(state.results[name], condition, group)
            summaries[name, state.cell.key] = summary

    with StudyRun(
        cells, pool, result_store, progress=progress, fixed_chunks=True
    ) as run:
        if result_store is not None:
            run.verify_store(migrate_store(result_store, cells, named_groups))
        run.run_until(reps, summarise_cell)

    ds = build_dataset(
        list(named_groups.values()),
        raw_datasets=[
            assemble_dataset(grid, run.cell_states, reps, [name], by_analysis=False)
            for name in named_groups
        ],
        summaries=[
            [summaries[name, cell.key] for cell in cells] for name in named_groups
        ],
        conditions=conditions,
    )
    if "example_margin" in ds:
        add_examples(ds, cells, data_function, seed)
    settings.update(
        models=[member.label for member in members],
        n=training_sizes,
        reps=reps,
        scenarios={name: _describe_scenario(scenarios[name]) for name in scenarios},
        estimators=[" ".join(repr(member.model).split()) for member in members],
    )
    if result_store is not None and result_store.manifest.assumptions:
        settings["assumed_unchanged"] = result_store.manifest.assumptions
    ds.attrs |= build_provenance("simulate", settings)
    report_failures_and_warnings(ds)
    affected_models = ds.model.values[ds.n_undefined.any(("scenario", "n"))]
    if affected_models.size:
        warn(
            f"Some predictions of {format_list(affected_models)} were undefined and "
            "scored with the training mean; see 'n_undefined'."
        )
    return ds


def _validate_scenarios(scenarios: Any) -> dict[str, Scenario]:
    """Return the scenarios by name; by default `scenario1` and `scenario2`."""
    if scenarios is None:
        return {"one": scenario1(), "two": scenario2()}
    if not isinstance(scenarios, Mapping):
        scenarios = {"scenario": scenarios}
    validated = {}
    for name, scenario in scenarios.items():
        if not isinstance(scenario, Scenario):
            raise InputError(
                f"{name!r} is {scenario!r:.60}, which is not a Scenario. Pass "
                "scenario1(), scenario2(), a RegressionScenario, a subclass of "
                "Scenario, or a dict of them."
            )
        validated[str(name)] = scenario
    return validated


def _assign_group_names(groups: list[ModelGroup]) -> dict[str, ModelGroup]:
    """Key each group by its name, or by its first label if the name is not unique."""
    names = [group.name for group in groups]
    return {
        group.name if names.count(group.name) == 1 else group.labels[0]: group
        for group in groups
    }


def _describe_scenario(scenario: Scenario) -> dict[str, Any]:
    kind = "mixture" if scenario.classifies else "regression"
    return {**scenario.describe(), "kind": kind}


def _uses_only_builtin_code(
    scenarios: dict[str, Scenario], members: list[GroupMember]
) -> bool:
    """Return whether only this package's code runs, so that workers can be threads."""
    has_builtin_models = all(
        type(member.estimator).__module__.startswith("esl_stats.")
        and not callable(getattr(member.estimator, "basis", None))
        for member in members
    )
    return has_builtin_models and set(map(type, scenarios.values())) == {
        GaussianMixture
    }


def _build_conditions(
    scenarios: dict[str, Scenario],
    training_sizes: list[int],
    test_points: int | None,
    groups: list[ModelGroup],
) -> Conditions:
    """Compute each cell's truth, and validate the models and the memory requirement."""
    if (
        test_points is not None
        and options.validate_integer("test_points", test_points) > _MAX_TEST_POINTS
    ):
        raise InputError(
            f"test_points={test_points:,} exceeds the limit of {_MAX_TEST_POINTS:,}. "
            "Use fewer test points."
        )
    check_design_size(max(training_sizes), 1, "Use a smaller n.")
    model_count = sum(len(group.members) for group in groups)
    conditions = {}
    for name, scenario in scenarios.items():
        bayes_error = float(scenario.bayes_error())
        for n in training_sizes:
            truth = _validate_truth(scenario.truth(n, test_points), name)
            point_count, input_count = truth.points.shape
            for group in groups:
                group.validate(
                    n, input_count, class_count=2 if scenario.classifies else 0
                )
            sum_bytes = 40.0 * JACKKNIFE_GROUP_COUNT * model_count * point_count
            check_memory(sum_bytes, "Use fewer test points or models.")
            check_memory(32.0 * n * (input_count + model_count), "Use a smaller n.")
            conditions[name, n] = Condition(scenario, truth, bayes_error)
    return conditions


def _validate_truth(truth: Truth, scenario_name: str) -> Truth:
    """Convert ``truth`` to float arrays, with one noise variance per point."""
    points, mean, noise = (np.asarray(values, float) for values in truth[:3])
    if (
        points.ndim != 2
        or mean.shape != (len(points),)
        or noise.shape not in ((), mean.shape)
    ):
        raise InputError(
            f"The truth of scenario {scenario_name!r} has points of shape "
            f"{points.shape}, mean {mean.shape} and noise {noise.shape}. Return points "
            "shaped (points, inputs), with one mean and one noise variance for each."
        )
    return Truth(points, mean, np.broadcast_to(noise, mean.shape), origin=truth[3])


def _build_identity(
    settings: dict[str, Any],
    grid: Grid,
    scenarios: dict[str, Scenario],
    groups: dict[str, ModelGroup],
) -> StudyIdentity:
    """Return the settings and digests by which a store detects a changed study."""
    analyses = {}
    for name, group in groups.items():
        models = [member.model for member in group.members]
        analyses[name] = {"parameters": compute_digest(models)}
    return StudyIdentity(
        settings={"kind": "simulate", **settings},
        grid=grid.get_labels(),
        data_function={
            f"scenario:{name}": compute_digest(scenario)
            for name, scenario in scenarios.items()
        },
        analyses=analyses,
    )
