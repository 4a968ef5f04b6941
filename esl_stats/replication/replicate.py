"""The public functions `replicate` and `replay`."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import xarray as xr

from .. import options
from ..errors import InputError, format_list, warn
from ..io.files import PathLike
from ..memory import check_memory
from ..provenance import build_provenance
from .assembly import assemble_dataset, report_failures_and_warnings
from .engine import StudyRun
from .execution import UNNAMED_ANALYSIS, Study, run_replication
from .grid import Grid
from .monte_carlo import compute_mean_and_mcse
from .serialization import find_captured_generators
from .storage.fingerprint import compute_digest, compute_fingerprint
from .storage.manifest import StudyIdentity
from .storage.store import Store
from .workers import WorkerPool

# With target_mcse, the study runs in rounds. Each round raises the replication count to
# the projected requirement times a safety factor, subject to a maximum growth factor.
_FIRST_ROUND_REPS = 200
_REPS_SAFETY_FACTOR = 1.1
_MAX_REPS_GROWTH = 8
# One float64 result, its int64 replication index, and the "failed" flag.
_MIN_BYTES_PER_REP = 17.0
_DIAGNOSTIC_VARIABLES = ("failed", "failure", "warning", "seconds")

type Analyses = Mapping[str, Callable[..., Mapping[str, Any]]]
type Monitor = str | Callable[[xr.Dataset], Any] | None


def replicate(
    fn: Callable[..., Any],
    grid: Mapping[str, Any] | None = None,
    reps: int = 1000,
    seed: int = 1,
    store: PathLike | None = None,
    workers: int | None = None,
    client: Any = None,
    *,
    analyses: Analyses | None = None,
    target_mcse: float | None = None,
    monitor: Monitor = None,
    volatile: Collection[str] = (),
    assume_unchanged: bool = False,
    progress: bool | None = None,
) -> xr.Dataset:
    """Call ``fn(rng, **cell)`` repeatedly for every cell of a parameter grid.

    Each replication has an independent random stream, determined by ``seed``, the
    cell's labels and the replication index.

    Parameters
    ----------
    fn : callable
        Returns a dict of numbers, arrays, Series or DataArrays. With ``analyses``, it
        returns their input data instead, which may have any type.
    grid : dict
        A list of values for each parameter. To use arbitrary objects as values, give a
        dict from labels to objects instead of a list.
    reps : int
        The number of replications per cell; with ``target_mcse``, the maximum.
    seed : int
        The seed from which all random streams are derived.
    store : path, optional
        A directory for completed replications, so that the same call resumes or
        extends the study.
    workers : int, optional
        The number of processes. By default the study starts serially, and uses all
        cores if its estimated run time justifies starting them.
    client : dask.distributed.Client, optional
        A cluster to use instead of local processes.
    analyses : dict of callables, optional
        Each receives its own copy of the data and returns a dict of results. It may
        also declare ``rng``, for an independent stream, and any grid parameter.
    target_mcse : float, optional
        Stop once every monitored Monte Carlo standard error is at most this value.
    monitor : str or callable, optional
        The name of the result whose mean is monitored, or a function from the Dataset
        to standard errors. By default, the mean of every result that is not volatile.
    volatile : list of str
        The names of results that may differ when a replication is repeated, such as a
        run time. A difference in any other result raises `StudyError`.
    assume_unchanged : bool
        Reuse stored results after a code edit that does not affect them. The store
        records this assumption.
    progress : bool, optional
        Whether to show a progress bar. By default, only in a terminal or a notebook.

    Returns
    -------
    xarray.Dataset
        The dimensions are the grid's parameters, ``analysis`` if given, ``rep``, and
        the dimensions of each result. If a call raises an exception, its results are
        NaN, ``failed`` is true and ``failure`` contains the message. ``warning``
        contains warning messages, and ``seconds`` the run time of each analysis.

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> def generate_sample(rng, n):
    ...     return rng.normal(size=n)
    >>> analyses = {
    ...     "mean": lambda x: {"estimate": x.mean()},
    ...     "median": lambda x: {"estimate": np.median(x)},
    ... }
    >>> ds = es.replicate(generate_sample, {"n": [15]}, reps=50, analyses=analyses)
    >>> ds["estimate"].dims
    ('n', 'analysis', 'rep')
    """
    reps = options.validate_integer("reps", reps)
    parameter_grid = Grid(grid)
    _validate_stopping_rule(target_mcse, monitor)
    study = _create_study(fn, seed, analyses, parameter_grid)
    study.volatile = _validate_volatile(volatile)
    names = study.analysis_names
    check_memory(
        _MIN_BYTES_PER_REP * reps * parameter_grid.cell_count * len(names),
        "Use fewer replications or grid values.",
    )
    cells = parameter_grid.list_cells()
    pool = WorkerPool(study, cells, workers, client, allow_threads=False)
    result_store = None
    if store is not None:
        identity = _compute_identity(study, parameter_grid)
        result_store = Store(store, identity, assume_unchanged=assume_unchanged)

    rep_count = reps if target_mcse is None else min(reps, _FIRST_ROUND_REPS)
    with StudyRun(cells, pool, result_store, progress=progress) as run:
        run.verify_store()
        while True:
            run.run_until(rep_count)
            ds = assemble_dataset(
                parameter_grid,
                run.cell_states,
                rep_count,
                names,
                by_analysis=bool(analyses),
            )
            if target_mcse is None:
                break
            mcse = _compute_max_mcse(ds, monitor, study)
            if mcse <= target_mcse or rep_count == reps:
                break
            growth = _REPS_SAFETY_FACTOR * (mcse / target_mcse) ** 2
            rep_count = min(reps, math.ceil(rep_count * min(growth, _MAX_REPS_GROWTH)))

    settings: dict[str, Any] = {
        "function": getattr(fn, "__name__", type(fn).__name__),
        "grid": parameter_grid.get_labels(),
        "reps": rep_count,
        "seed": study.seed,
    }
    if target_mcse is not None:
        settings.update(target_mcse=target_mcse, reached_mcse=mcse, cap=reps)
        if mcse > target_mcse:
            warn(
                f"The maximum of reps={reps:,} gave a Monte Carlo standard error of "
                f"{mcse:.3g}, above target_mcse={target_mcse:g}. Increase reps."
            )
    if study.volatile:
        settings["volatile"] = study.volatile
    if result_store and result_store.manifest.assumptions:
        settings["assumed_unchanged"] = result_store.manifest.assumptions
    ds.attrs |= build_provenance("replicate", settings)
    if unknown_names := [repr(name) for name in study.volatile if name not in ds]:
        warn(
            f"volatile lists {format_list(unknown_names)}, but no result has that name."
        )
    report_failures_and_warnings(ds)
    return ds


def _create_study(
    fn: Callable[..., Any], seed: int, analyses: Analyses | None, grid: Grid
) -> Study:
    """Validate the arguments that `replicate` and `replay` share, and build a study."""
    if not callable(fn):
        raise InputError(
            f"fn={fn!r} is not callable. Pass a function fn(rng, **cell) that returns "
            "a dict."
        )
    if analyses is not None:
        if not (
            isinstance(analyses, Mapping)
            and analyses
            and all(isinstance(name, str) and name for name in analyses)
            and all(map(callable, analyses.values()))
        ):
            raise InputError(
                f"analyses={analyses!r:.60} is not valid. Pass a non-empty dict from "
                "names to functions of the data."
            )
        if "analysis" in grid.coordinates:
            raise InputError(
                "A grid parameter cannot be named 'analysis' when analyses is given. "
                "Rename the parameter."
            )
    generators = find_captured_generators(
        fn, *grid.objects.values(), *(analyses or {}).values()
    )
    seed = options.validate_integer("seed", seed, 0)
    return Study(fn, seed, analyses and dict(analyses), captured_generators=generators)


def _validate_stopping_rule(target_mcse: float | None, monitor: Monitor) -> None:
    if target_mcse is not None:
        options.validate_number("target_mcse", target_mcse, 0)
    elif monitor is not None:
        raise InputError("monitor requires target_mcse. Pass both, or omit monitor.")


def _validate_volatile(volatile: object) -> list[str]:
    names = [volatile] if isinstance(volatile, str) else volatile
    if isinstance(names, Collection) and all(isinstance(name, str) for name in names):
        return sorted(names)
    raise InputError(
        f"volatile={volatile!r} is not valid. Pass a list of result names, as in "
        "['elapsed']."
    )


def _compute_identity(study: Study, grid: Grid) -> StudyIdentity:
    data_fingerprint = compute_fingerprint(study.fn)
    for label, value in grid.objects.items():
        data_fingerprint[f"grid:{label}"] = compute_digest(value)
    analyses = {
        name: compute_fingerprint(fn) for name, fn in (study.analyses or {}).items()
    }
    return StudyIdentity(
        settings={
            "kind": "replicate with analyses" if analyses else "replicate",
            "seed": study.seed,
        },
        grid=grid.get_labels(),
        data_function=data_fingerprint,
        analyses=analyses or {UNNAMED_ANALYSIS: {}},
    )


def _compute_max_mcse(ds: xr.Dataset, monitor: Monitor, study: Study) -> float:
    """Return the largest monitored standard error, or infinity if all are NaN."""
    if callable(monitor):
        standard_errors = [monitor(ds)]
    else:
        options.validate_choice("monitor", monitor, (None, *ds.data_vars))
        ignored_names = {*_DIAGNOSTIC_VARIABLES, *study.volatile}
        names = {monitor} if monitor else ds.keys() - ignored_names
        if not names:
            raise InputError(
                "target_mcse has no result to monitor, because all are volatile or "
                "diagnostic. Name one with monitor=."
            )
        standard_errors = [compute_mean_and_mcse(ds[name])[1] for name in names]
    mcse = np.concatenate(standard_errors, axis=None)
    # Zero variance may mean that a rare event has not yet occurred, so substitute the
    # standard error that one occurrence would give.
    mcse = np.where(mcse == 0, 1 / ds.sizes["rep"], mcse)
    return math.inf if np.isnan(mcse).all() else float(np.nanmax(mcse))


def replay(
    fn: Callable[..., Any],
    cell: Mapping[str, Any] | None = None,
    *,
    rep: int,
    seed: int = 1,
    analyses: Analyses | None = None,
) -> Any:
    """Repeat one replication of `replicate` in this process, propagating exceptions.

    Parameters
    ----------
    fn : callable
        The function that was given to `replicate`.
    cell : dict
        One value for each grid parameter. Pass a labelled object as ``{label: value}``.
    rep : int
        The replication index.
    seed : int
        The seed that was given to `replicate`.
    analyses : dict of callables, optional
        The analyses to run on the data.

    Returns
    -------
    object
        The return value of ``fn``; with ``analyses``, a dict of their results by name.

    Examples
    --------
    >>> import esl_stats as es
    >>> draw = lambda rng, n: {"x": rng.normal() * n}
    >>> ds = es.replicate(draw, {"n": [1, 2]}, reps=5, seed=3)
    >>> es.replay(draw, {"n": 2}, rep=4, seed=3)["x"] == ds.x.sel(n=2, rep=4).item()
    True
    """
    grid = Grid(
        {
            name: value if isinstance(value, Mapping) else [value]
            for name, value in (cell or {}).items()
        }
    )
    study = _create_study(fn, seed, analyses, grid)
    rep = options.validate_integer("rep", rep, 0)
    results = {
        name: run_replication(study, grid.list_cells()[0], rep, name)
        for name in study.analysis_names
    }
    return results if analyses else results[UNNAMED_ANALYSIS]
