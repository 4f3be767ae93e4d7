"""Seeded models of extreme shapes. Each shape is written as every kind of model, over one graph."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import orand
from benchmarks import logic_families
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.runtime.arrays import Ints, starts
from orand.runtime.lazy import cached_property


class Shape(NamedTuple):
    parents: Ints  # a row for each variable; the negative ones are left out
    states: int
    rows: int = 0  # of evidence


def band(count: int, parents: int, reach: int) -> Ints:
    """Parents lie among the variables just before, so the width is at most `reach`."""
    steps = np.random.default_rng(0).permuted(np.tile(np.arange(reach) + 1, (count, 1)), axis=1)
    return np.arange(count)[:, None] - steps[:, :parents]


def star(children: int) -> Ints:
    return np.append(-1, np.zeros(children, np.int64))[:, None]


# Each takes a scale, by which its size in bytes is multiplied.
SHAPES: dict[str, Callable[[float], Shape]] = {
    "tiny": lambda _: Shape(band(8, 2, 3), 2),
    "usual": lambda scale: Shape(band(int(1000 * scale), 3, 7), 3),
    "tenfold": lambda scale: Shape(band(int(10_000 * scale), 3, 7), 3),
    "hub": lambda scale: Shape(star(int(10_000 * scale)), 4),
    "states": lambda scale: Shape(band(4, 1, 1), int(1000 * scale**0.5)),
    "file": lambda scale: Shape(band(int(5000 * scale), 4, 4), 4),
    "chain": lambda scale: Shape(band(int(1_000_000 * scale), 1, 1), 2),
    "rows": lambda scale: Shape(band(40, 2, 4), 3, int(1_000_000 * scale)),
}


class Files:
    """The files of a shape, each written on first need and then left in the folder."""

    def __init__(self, shape: Shape, folder: Path) -> None:
        self.shape, self.folder, self.count = shape, folder, len(shape.parents)
        self._variables = Variables(np.full(self.count, shape.states))
        folder.mkdir(parents=True, exist_ok=True)

    def path(self, name: str) -> Path:
        if not (path := self.folder / name).exists():
            made = getattr(self, f"_{name.partition('.')[0]}")()
            path.write_text(made) if isinstance(made, str) else orand.save(made, path)
        return path

    @cached_property
    def _tables(self) -> Tables:
        families = np.column_stack([self.shape.parents, np.arange(self.count)])
        arities = (families >= 0).sum(axis=1)
        start = starts(self.shape.states**arities)
        values = np.random.default_rng(1).uniform(0.1, 1, start[-1])
        sizes = self._variables.sizes
        tables = Tables(sizes, starts(arities), families[families >= 0], start, values)
        rows = values.reshape(-1, self.shape.states)
        return tables._replace(values=(rows / rows.sum(axis=1, keepdims=True)).ravel())

    def _network(self) -> orand.Model:
        return orand.BayesianNetwork.from_conditionals(self._variables, self._tables)

    def _costs(self) -> orand.Model:
        costs = (-10 * np.log(self._tables.values)).astype(np.int64)
        return orand.CostNetwork.from_tables(self._variables, self._tables._replace(values=costs))

    def _with(self, *constraints: object) -> orand.Model:
        return orand.constrain(self._costs(), constraints)

    def _counted(self) -> orand.Model:
        """The costs, with at most three of all the variables in their first state."""
        return self._with(orand.Count(range(self.count), [0], most=3))

    def _linear(self) -> orand.Model:
        """The costs, with a price on each first state and a budget for a few of them."""
        terms = {v: {0: price} for v, price in enumerate(self._prices())}
        return self._with(orand.Linear(terms, "<=", 150))

    def _regular(self) -> orand.Model:
        """The costs, where no three variables running are in their first state."""
        steps = [(run, state, 0) for run in range(3) for state in range(1, self.shape.states)]
        steps += [(0, 0, 1), (1, 0, 2)]
        return self._with(orand.Automaton(range(self.count), steps, 0, [0, 1, 2]))

    def _different(self) -> orand.Model:
        """The costs, where the variables of each block differ and use all the states."""
        firsts = range(0, self.count, size := self.shape.states)
        return self._with(*(orand.AllDifferent(range(self.count)[v : v + size]) for v in firsts))

    def gates(self) -> orand.Model:
        """Every other variable is a gate, on if at least half of its parents are. No file holds
        them, so they are made anew."""
        tables = {}
        for v, row in enumerate(self.shape.parents.tolist()):
            if (parents := [p for p in row if p >= 0]) and v % 2:
                atoms = ", ".join(f"{p}=1" for p in parents)
                tables[str(v)] = orand.Gate(f"atleast({(len(parents) + 1) // 2}, {atoms})")
            else:
                tables[str(v)] = parents[:1], [[0.7, 0.3], [0.4, 0.6]] if parents else [0.5, 0.5]
        return orand.BayesianNetwork(dict.fromkeys(range(self.count), 2), tables)

    def _dynamic(self) -> orand.Model:
        """As many coupled chains as a variable has parents, and a sensor of the first."""
        chains, size = self.shape.parents.shape[1], self.shape.states
        random = np.random.default_rng(6)

        def table(*parents: str) -> tuple[tuple[str, ...], object]:
            return parents, random.dirichlet(np.ones(size), [size] * len(parents))

        names = [f"x{k}" for k in range(chains)]
        before = [f"{name}[t-1]" for name in names]
        steps = {name: table(*before[k : k + 2]) for k, name in enumerate(names)}
        return orand.DynamicNetwork(
            dict.fromkeys([*names, "y"], tuple(f"s{state}" for state in range(size))),
            initial={name: table() for name in names},
            transition=steps | {"y": table("x0")},
        )

    def _series(self) -> str:
        """A step for each variable of the shape, or for each of its rows."""
        seen = np.random.default_rng(7).integers(
            self.shape.states, size=self.shape.rows or self.count
        )
        return "y\n" + "".join(f"s{state}\n" for state in seen.tolist())

    def _data(self) -> str:
        """Cases of every variable, with gaps in a tenth of about 100,000 cells, or of two rows."""
        shape = self.shape.rows or min(max(100_000 // self.count, 2), 1000), self.count
        random = np.random.default_rng(8)
        cells = np.where(
            random.random(shape) < 0.1,
            "",
            random.integers(self.shape.states, size=shape).astype(str),
        )
        return "".join(
            ",".join(map(str, row)) + "\n" for row in [range(self.count), *cells.tolist()]
        )

    def _start(self) -> str:
        return json.dumps(
            {"assignment": {str(v): str(v % self.shape.states) for v in range(self.count)}}
        )

    def _diagram(self) -> orand.Model:
        """The first variable is a decision, and every tenth has a utility."""
        valued, sizes = np.arange(self.count - 1, 0, -10), self._variables.sizes
        start = starts(sizes[valued])
        values = np.random.default_rng(2).uniform(-1, 1, start[-1])
        utilities = Tables(sizes, np.arange(len(valued) + 1), valued, start, values)
        chance = self._tables.select(np.arange(1, self.count))
        return orand.InfluenceDiagram.from_tables(self._variables, chance, {0: []}, utilities)

    def _families(self) -> list[list[int]]:
        """A clause of random signs for each variable with its parents."""
        families = np.column_stack([self.shape.parents, np.arange(self.count)]).clip(-1) + 1
        signed = families * np.random.default_rng(3).choice([-1, 1], families.shape)
        return [list(filter(None, row)) for row in signed.tolist()]

    def _prices(self) -> list[int]:
        return np.random.default_rng(5).integers(1, 100, self.count).tolist()

    def _clauses(self) -> str:
        lines = (" ".join(map(str, clause)) + " 0\n" for clause in self._families())
        return f"p cnf {self.count} {self.count}\n" + "".join(lines)

    def _soft(self) -> str:
        """Those clauses, and a price on each variable that is true."""
        priced = ((price, [-v]) for v, price in enumerate(self._prices(), 1))
        return logic_families.clauses(self._families(), priced)

    def _program(self) -> str:
        """The same optimum, with each clause as a row."""
        rows = (
            ([abs(x) - 1 for x in c], [x // abs(x) for x in c], ">=", 1 - sum(x < 0 for x in c))
            for c in self._families()
        )
        return logic_families.program(self._prices(), rows)

    def _evidence(self) -> str:
        """On every other childless variable, so that most of the model matters."""
        seen = np.setdiff1d(np.arange(self.count), self.shape.parents)[::-2].tolist()
        return f"{len(seen)} " + " ".join(f"{v} {v % self.shape.states}" for v in seen)

    def _rows(self) -> str:
        """Of every other variable, so that hardly any row repeats."""
        seen = range(3, self.count - 1, 2)
        states = np.random.default_rng(4).integers(
            0, self.shape.states, (self.shape.rows, len(seen))
        )
        return "".join(",".join(map(str, row)) + "\n" for row in [seen, *states.tolist()])
