"""Input samplers and assertions that the simulation tests share."""

from esl_stats.replication.grid import Grid, create_rng


def draw_uniform_inputs(rng, n):
    return rng.uniform(-1, 1, (n, 1))


def redraw_training_set(scenario, *, name, n, rep):
    """Return the training set that `simulate` uses, with seed 1, in one replication."""
    (cell,) = Grid({"scenario": [name], "n": [n]}).list_cells()
    return scenario.sample(n, create_rng(1, cell.key, rep))


def assert_within_four_mcse(ds, name, expected):
    tolerance = 4 * ds[f"{name}_mcse"] + 1e-12  # for rounding where the MCSE is zero
    assert (abs(ds[name] - expected) <= tolerance).all(), ds[name].values
