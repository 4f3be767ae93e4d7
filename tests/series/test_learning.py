"""Tied tables by EM, against the unrolled network."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import orand
from orand.batch.series.reading import read_series
from orand.inference.series.plan import Plan
from orand.inference.series.settings import settings
from orand.inference.series.sweeper import Sweeper
from orand.runtime.budget import Budget
from orand.runtime.engine import finish
from tests.cli.running import EXAMPLES, run
from tests.series.models import random_network, random_series, unrolled

PUMP = orand.load(EXAMPLES / "pump.xdsl")


@pytest.mark.parametrize("seed", range(20))
def test_expected_counts_are_the_posteriors_of_each_family_in_all_steps(seed, override):
    override(settings, least_lanes=2 + seed % 4)
    rng = np.random.default_rng(seed)
    model, steps = random_network(rng, extreme=seed % 3 == 0), int(rng.integers(1, 5))
    columns, given = random_series(rng, model, steps)
    series, tables = read_series(columns, model.variables).series, model.tables
    sizes = model.variables.sizes
    roles = series.roles(sizes, np.arange(len(sizes)))._replace(counts=True)
    sweeper = Sweeper(Plan(model, roles, Budget()), series, Budget())
    counts = finish(sweeper.sum(tables.values, np.zeros((sizes.sum(), steps))))
    truth, network = tables._replace(values=np.zeros(len(tables.values))), model.unroll(steps)
    for t in range(steps):
        for v, name in enumerate(model.variables.names):
            family = network.table(f"{name}[{t}]").scope
            joint = orand.marginals(network, family, True, given=unrolled(given)).joint_numbers[0]
            own = truth.array(v if t else model.initial_of[v])
            own += joint.reshape(own.shape)
    assert counts == approx(truth.values, abs=1e-9)


def test_a_fit_climbs_to_the_tables_that_made_the_data():
    drawn = orand.sample(PUMP, 20, series=pd.DataFrame({"noise": [None] * 500}))
    logs = [own for _, own in drawn.groupby("path")]
    fitted = orand.estimate(PUMP, logs, hidden="wear", start=PUMP, prior=0)
    seen = [own[["service", "noise"]] for own in logs]
    assert fitted.fit.converged and np.diff(fitted.fit.objectives).min() >= 0
    assert fitted.fit.log10 == approx(orand.partition(fitted, series=seen).log10)
    assert fitted.fit.log10 > orand.partition(PUMP, series=seen).log10
    assert fitted.table("noise").values == approx(PUMP.table("noise").values, abs=0.03)
    blind = orand.estimate(PUMP, seen, prior=0, tolerance=1e-6)
    assert blind.fit.log10 > fitted.fit.log10 - 1


def test_the_command_writes_the_fitted_network(tmp_path):
    pump, output = EXAMPLES / "pump.xdsl", tmp_path / "fitted.xdsl"
    run("estimate", pump, EXAMPLES / "pump.csv", "--prior", pump, "-o", output)
    expected = orand.estimate(PUMP, EXAMPLES / "pump.csv", prior=PUMP)
    assert orand.load(output).tables.values == approx(expected.tables.values)
    assert expected.tables.values != approx(PUMP.tables.values)
