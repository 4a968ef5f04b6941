"""The BLAS thread limit during and after parallel work."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from threadpoolctl import ThreadpoolController

import esl_stats as es
from esl_stats._numerics.threads import map_blocks, run_serially


def get_thread_counts(blas):
    return [library["num_threads"] for library in blas.info()]


@pytest.fixture
def blas():
    es.ols(X=[1, 2, 4], y=[1, 3, 2])  # loads every BLAS library that the package uses
    controller = ThreadpoolController().select(user_api="blas")
    if not any(count > 1 for count in get_thread_counts(controller)):
        pytest.skip("requires a multithreaded BLAS")
    return controller


@pytest.fixture(params=[False, True], ids=["default", "user_limit"])
def initial_counts(request, blas):
    """The BLAS thread counts, with or without a limit that the user has set."""
    with blas.limit(limits=2) if request.param else nullcontext():
        yield get_thread_counts(blas)


def test_limit_is_released_by_last_thread_to_exit(blas):
    initial_counts = get_thread_counts(blas)
    with ThreadPoolExecutor(1) as executor:
        for _ in range(2):
            worker_context = run_serially()
            executor.submit(worker_context.__enter__).result()
            with run_serially():
                executor.submit(worker_context.__exit__, None, None, None).result()
                assert set(get_thread_counts(blas)) == {1}
            assert get_thread_counts(blas) == initial_counts
        with blas.limit(limits=1):  # no other thread still owns the limit
            assert set(get_thread_counts(blas)) == {1}


def test_map_blocks_limits_blas_only_while_running(blas, initial_counts):
    for _ in range(50):
        counts = map_blocks(
            lambda _: max(get_thread_counts(blas)), length=8, block_size=1
        )
        assert set(counts) == {1}
        assert get_thread_counts(blas) == initial_counts


def test_parallel_simulation_restores_blas_limit(blas, initial_counts):
    es.simulate(reps=20, workers=2, progress=False)
    assert get_thread_counts(blas) == initial_counts
