"""Random dynamic networks and series, and the same as an unrolled network with evidence."""

import numpy as np

import orand


def random_network(rng, extreme=False):
    sizes = {name: int(rng.integers(1, 4)) for name in "abcd"[: rng.integers(1, 5)]}

    has_ties = rng.random() < 0.3

    def tables(names, looking_back):
        order, made = list(rng.permutation(list(sizes))), {}
        for name in names:
            near = list(sizes)[: list(sizes).index(name)]
            candidates = near + [f"{other}[t-1]" for other in order] * looking_back
            parents = [str(each) for each in rng.permutation(candidates) if rng.random() < 0.4]
            table = rng.random([sizes[each[0]] for each in (*parents, name)])
            table = np.ceil(2 * table) if has_ties else table
            table[rng.random(table.shape) < 0.15] = 0
            table *= 10.0 ** -(rng.choice([0, 0, 100, 250], table.shape) * extreme)
            table[..., 0] += table.sum(axis=-1) == 0
            made[name] = parents, table / table.sum(axis=-1, keepdims=True)
        return made

    later = tables(sizes, True)
    own = [name for name in sizes if "[" in "".join(later[name][0]) or rng.random() < 0.3]
    return orand.DynamicNetwork(sizes, initial=tables(own, False), transition=later)


def random_series(rng, model, steps):
    """Columns of states, some with gaps, and of likelihoods; and the evidence of each step."""
    world = orand.sample(model.unroll(steps), seed=int(rng.integers(99)))[0]
    columns, given = {}, [{} for _ in range(steps)]
    for name, states in model.variables:
        kind, gaps = rng.integers(4), rng.random(steps) < rng.choice([0, 0.4])
        if kind < 2 or not columns:
            columns[name] = [None if gaps[t] else world[f"{name}[{t}]"] for t in range(steps)]
            cells = columns[name]
        elif kind == 2:
            cells = np.where(gaps[:, None], np.nan, 5 * rng.random((steps, len(states))) ** 9)
            columns |= {f"{name}={state}": own for state, own in zip(states, cells.T)}
        for t in np.flatnonzero(~gaps) if kind < 3 or name in columns else ():
            given[t][name] = cells[t]
    return columns, given


def unrolled(given):
    return {f"{name}[{t}]": value for t, step in enumerate(given) for name, value in step.items()}


def coupled_chains(count, seed=0):
    """A ring of binary chains, each with a sensor."""
    rng, names = np.random.default_rng(seed), [f"x{k}" for k in range(count)]
    later = {
        name: ([f"{names[k - 1]}[t-1]", f"{name}[t-1]"], rng.dirichlet([2, 2], (2, 2)))
        for k, name in enumerate(names)
    }
    later |= {f"y{k}": ([name], [[0.8, 0.2], [0.3, 0.7]]) for k, name in enumerate(names)}
    first = dict.fromkeys(names, ([], [0.5, 0.5]))
    return orand.DynamicNetwork(dict.fromkeys(later, 2), initial=first, transition=later)


def hidden_markov(rng, states, extreme=False):
    def table(*shape):
        entries = rng.integers(3, size=shape) * 10.0 ** -(rng.choice([0, 0, 90], shape) * extreme)
        entries[..., 0] += entries.sum(axis=-1) == 0
        return entries / entries.sum(axis=-1, keepdims=True)

    later = {"x": (["x[t-1]"], table(states, states)), "y": (["x"], table(states, 3))}
    first = {"x": ([], table(states))}
    return orand.DynamicNetwork({"x": states, "y": 3}, initial=first, transition=later)
