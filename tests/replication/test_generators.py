"""Studies that draw from global generators, or from generators that they capture."""

import random

import numpy as np
import pytest
from scipy import stats

import esl_stats as es


@pytest.mark.parametrize("make_generator", [np.random.default_rng, random.Random])
def test_rare_draw_from_a_captured_generator_is_rejected(make_generator):
    generator = make_generator(1)

    def draw(rng):
        return {"x": generator.random() if rng.random() < 0.01 else 0.0}

    with pytest.raises(es.StudyError, match="created outside the function"):
        es.replicate(draw, reps=1000, workers=1)


def test_captured_generator_seeded_from_rng_is_accepted():
    generator = np.random.RandomState()

    def draw_from_captured(rng):
        generator.seed(rng.integers(2**32))
        return {"x": generator.normal()}

    def draw_from_local(rng):
        return {"x": np.random.RandomState(rng.integers(2**32)).normal()}

    expected = es.replicate(draw_from_local, reps=50)
    assert es.replicate(draw_from_captured, reps=50, workers=1).equals(expected)


def draw_from_globals(rng):
    return {
        "numpy": np.random.normal(),
        "python": random.random() if rng.random() < 0.2 else 0,
    }


def get_global_states():
    _, numpy_key, *numpy_position = np.random.get_state()
    return numpy_key.tolist(), numpy_position, random.getstate()


def test_global_generators_are_restored():
    expected = get_global_states()
    es.replicate(draw_from_globals, reps=40, workers=1)
    assert get_global_states() == expected


def test_global_generators_are_seeded_for_each_replication():
    ds = es.replicate(draw_from_globals, reps=40, workers=1)
    for rep in range(40):
        expected = {"numpy": ds["numpy"][rep], "python": ds["python"][rep]}
        assert es.replay(draw_from_globals, rep=rep) == expected


def test_unseeded_scipy_distribution_gives_distinct_reproducible_draws():
    distribution = stats.norm()

    def draw_without_random_state(rng):
        return {"x": distribution.rvs(20).mean()}

    parallel = es.replicate(draw_without_random_state, reps=1000, workers=2)
    assert len(np.unique(parallel.x)) == 1000
    assert parallel.equals(
        es.replicate(draw_without_random_state, reps=1000, workers=1)
    )
