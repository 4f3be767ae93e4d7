import numpy as np
import pytest
from hypothesis import given

from orand.inference.table_kernel import LOG_SUM, MAX_SUM, MIN_SUM, SUM_PRODUCT, Steps, run_steps
from orand.model.tables import pack
from orand.runtime.arrays import TOP, ints
from orand.runtime.engine import finish
from tests import models, naive


def check_step(rng, operator, sizes, threads=1):
    scopes = [rng.permutation(len(sizes))[: rng.integers(0, 7)] for _ in range(rng.integers(1, 5))]
    used = np.unique(np.concatenate(scopes))
    kept = rng.permutation(used)[: rng.integers(0, len(used) + 1)]
    shapes = [tuple(sizes[scope]) for scope in scopes]
    logs = [
        np.where(rng.random(shape) < 0.2, -np.inf, rng.integers(-9, 1, shape)) for shape in shapes
    ]
    total = naive.joint(pack(sizes, zip(scopes, logs), float))
    total = total[tuple(slice(None) if v in used else slice(1) for v in range(len(sizes)))]
    rows = np.moveaxis(total, kept, range(len(kept))).reshape(np.prod(sizes[kept]), -1)
    want = rows.max(1) if operator in (MIN_SUM, MAX_SUM) else naive.log_sum(rows, 1)
    convert = {MIN_SUM: lambda x: np.minimum(-x, TOP).astype(np.int64), SUM_PRODUCT: np.exp}.get(
        operator, np.asarray
    )
    arrays = [np.asarray(convert(table)) for table in [*logs, np.zeros(sizes[kept])]]
    tables = pack(sizes, zip([*scopes, kept], arrays), arrays[0].dtype)
    step = Steps(ints([len(scopes)]), ints([0, len(scopes)]), np.arange(len(scopes)))
    finish(run_steps(operator, tables, step, threads))
    np.testing.assert_allclose(tables.array(len(scopes)).ravel(), convert(want), 1e-12, 1e-14)


@pytest.mark.parametrize("operator", [MIN_SUM, SUM_PRODUCT, LOG_SUM, MAX_SUM])
@given(models.generators)
def test_a_step_equals_the_joint_table_reduced(operator, rng):
    sizes = rng.choice([1, 2, 3, 5, 9], 6) if rng.random() < 0.8 else ints([600, 2, 3, 7])
    check_step(rng, operator, sizes)


@pytest.mark.usefixtures("splits")
def test_threads_write_the_parts_of_an_output():
    for seed in range(40):
        check_step(np.random.default_rng(seed), MIN_SUM, ints([2, 3, 5, 7, 9, 11]), threads=3)


@pytest.mark.parametrize("operator", [MIN_SUM, SUM_PRODUCT, LOG_SUM, MAX_SUM])
def test_interpreted(operator, interpreted):
    for seed in range(10):
        check_step(np.random.default_rng(seed), operator, ints([2, 3, 4, 5, 6]))
