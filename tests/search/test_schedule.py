"""One problem in each of three forms: every view by itself, and the schedule of them all."""

import numpy as np
import pytest

import orand
from benchmarks import forms
from orand.inference.costs.settings import settings
from orand.runtime import turns
from orand.runtime.budget import Budget
from orand.runtime.engine import finish
from orand.search import schedule
from orand.solvers.optima import optimisation

SMALL = {
    forms.latin_square: [3],
    forms.queens: [5],
    forms.warehouses: [3, 4],
    forms.frequencies: [5, 6],
    forms.spin_glass: [3],
    forms.auction: [12, 9],
    forms.side_chains: [7, 3],
}


def optimum(sizes, costs):
    states = np.indices(sizes, sparse=True)
    return sum(table[tuple(states[v] for v in scope)] for scope, table in costs).min()


def by_the_other_view(problem, incumbent, _):
    """In place of the schedule: only the view that the problem did not come in."""
    budget = Budget(memory_cap=1 << 28)
    if isinstance(problem, schedule.Constrained):
        yield finish(schedule.by_booleans(problem, budget, incumbent)) or 0
    elif choices := schedule.Choices.of(problem, budget):
        yield from choices.minimise(budget, incumbent)
    else:
        yield from schedule.by_chains(schedule.SoftInequalities.of(problem), budget, incumbent)


@pytest.mark.parametrize("family", SMALL, ids=lambda family: family.__name__)
@pytest.mark.parametrize("engine", [schedule.minimise, by_the_other_view])
@settings.override(easy=-1e18, trial=1e4)
@turns.settings.override(alone=0, wary=0)
def test_every_form_has_the_optimum_of_brute_force(family, engine, tmp_path, monkeypatch):
    monkeypatch.setattr(optimisation, "minimise", engine)
    problem = family(np.random.default_rng(1), *SMALL[family])
    for suffix, write in forms.WRITERS.items():
        write(*problem, path := tmp_path / f"model.{suffix}")
        for threads in (1, 2):
            answer = orand.solve(orand.load(path), threads=threads)
            assert (answer.status, answer.value) == ("exact", optimum(*problem)), suffix


def test_a_latin_square_of_pairwise_tables_is_proved_by_its_linear_bound():
    sizes, costs = forms.latin_square(np.random.default_rng(0))
    answer = orand.solve(orand.CostNetwork(dict(enumerate(sizes)), costs), threads=1)
    assert (answer.status, answer.value) == ("exact", 114) and answer.stats["nodes"] < 20_000
