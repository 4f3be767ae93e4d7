"""Time series, from a data frame to a data frame, against hmmlearn and pgmpy.

python -m benchmarks.series [--states 2 4 10 30 100] [--chains 3 5] [--tracker] [--threads 2]
"""

import argparse
import copy
import math
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd

import orand

SYMBOLS = 8


def best_of(work, repeats=15, clock=time.process_time):
    """Seconds of processor, after a first call that may compile."""
    work()
    times = []
    for _ in range(repeats):
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)


def report(job, model, steps, mine, peers):
    times = f"{1e3 * mine:8.1f} ms {1e3 * peers:8.1f} ms {peers / mine:7.1f}x"
    print(f"{job:10} {model:>10} {steps:8,} steps {times}")


def hidden_markov(states, rng):
    start, moves = rng.dirichlet(np.ones(states)), rng.dirichlet(np.ones(states), states)
    emits = rng.dirichlet(np.ones(SYMBOLS), states)
    model = orand.DynamicNetwork(
        {"x": range(states), "y": range(SYMBOLS)},
        initial={"x": ([], start)},
        transition={"x": (["x[t-1]"], moves), "y": (["x"], emits)},
    )
    return model, (start, moves, emits)


def against_hmmlearn(states, rng):
    from hmmlearn.hmm import CategoricalHMM

    (model, tables), steps = hidden_markov(states, rng), min(100_000, 30_000_000 // states**2)
    frame = pd.DataFrame({"y": rng.integers(SYMBOLS, size=steps)})

    def peer(rounds=1):
        hmm = CategoricalHMM(
            states,
            n_features=SYMBOLS,
            implementation="scaling",
            init_params="",
            n_iter=rounds,
            tol=-math.inf,
        )
        hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = tables
        return hmm

    jobs = {
        "smoothing": (
            lambda: orand.marginals(model, "x", series=frame, threads=1),
            lambda: pd.DataFrame(peer().predict_proba(frame.to_numpy()), frame.index),
        ),
        "Viterbi": (
            lambda: orand.mpe(model, series=frame, threads=1),
            lambda: pd.DataFrame({"x": peer().predict(frame.to_numpy())}, frame.index),
        ),
    }
    ours, theirs = (job() for job in jobs["smoothing"])
    assert np.allclose(ours.iloc[:, 1:], theirs)
    for name, (own, other) in jobs.items():
        mine, peers = best_of(own), best_of(other)
        report(name, f"{states} states", steps, mine, peers)
        yield name, peers / mine

    def fit():
        return orand.estimate(model, frame, start=model, prior=0, tolerance=1e9, threads=1).fit

    rounds = fit().rounds
    mine = best_of(fit, 2) / rounds
    peers = best_of(lambda: peer(rounds).fit(frame.to_numpy()), 2) / rounds
    report("EM round", f"{states} states", steps, mine, peers)
    yield "EM round", peers / mine


def against_pgmpy(chains, rng, steps=30):
    """A ring of binary chains, each with a sensor."""
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import DBNInference
    from pgmpy.models import DynamicBayesianNetwork

    theirs = DynamicBayesianNetwork()
    for k in range(chains):
        own, sensor, parents = f"x{k}", f"y{k}", [(f"x{k}", 0), (f"x{(k - 1) % chains}", 0)]
        theirs.add_edges_from([((own, 0), (sensor, 0)), *((p, (own, 1)) for p in parents)])
        theirs.add_cpds(
            TabularCPD((own, 0), 2, [[0.5], [0.5]]),
            TabularCPD((own, 1), 2, rng.dirichlet([2, 2], 4).T, parents, [2, 2]),
            *(
                TabularCPD((sensor, t), 2, [[0.8, 0.3], [0.2, 0.7]], [(own, t)], [2])
                for t in (0, 1)
            ),
        )
    frame = pd.DataFrame({f"y{k}": rng.integers(2, size=steps) for k in range(chains)})
    seen = {(name, t): int(cell) for name in frame for t, cell in enumerate(frame[name])}
    model, wanted = orand.from_pgmpy(theirs), [("x0", t) for t in range(steps)]
    # A copy has no plan yet.
    mine = best_of(lambda: orand.marginals(copy.copy(model), "x0", series=frame, threads=1))
    peers = best_of(lambda: DBNInference(theirs).backward_inference(wanted, seen), 2)
    report("smoothing", f"{chains} chains", steps, mine, peers)


def tracker(rng):
    live, findings = (
        orand.Tracker(hidden_markov(4, rng)[0]),
        [{"y": k % SYMBOLS} for k in range(1000)],
    )

    def thousand():
        for each in findings:
            live.update(each)

    for _ in range(10):
        thousand()
    print(f"a tracker's step: {1e3 * best_of(thousand):.1f} microseconds")
    tracemalloc.start()
    for rounds in (1, 999):
        for _ in range(rounds):
            thousand()
        print(
            f"after {rounds} thousand more: a peak of {tracemalloc.get_traced_memory()[1]:,} bytes"
        )


def on_threads(threads, rng, states=30):
    """Wall seconds for 100 series, on one thread and on several."""
    model = hidden_markov(states, rng)[0]
    logs = [pd.DataFrame({"y": rng.integers(SYMBOLS, size=3000)}) for _ in range(100)]
    jobs = {
        "smoothing": lambda n: orand.marginals(model, "x", series=logs, threads=n),
        "Viterbi": lambda n: orand.mpe(model, series=logs, threads=n),
        "EM": lambda n: orand.estimate(model, logs, start=model, tolerance=1e9, threads=n),
    }
    for name, job in jobs.items():
        one, many = (best_of(partial(job, n), 3, time.perf_counter) for n in (1, threads))
        report(name, f"{threads} threads", 3000 * len(logs), many, one)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, nargs="*", default=[2, 4, 10, 30, 100])
    parser.add_argument("--chains", type=int, nargs="*", default=[3, 5])
    parser.add_argument("--tracker", action="store_true")
    parser.add_argument("--threads", type=int)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    ratios = [pair for states in options.states for pair in against_hmmlearn(states, rng)]
    for name in dict(ratios):
        own = [math.log(ratio) for job, ratio in ratios if job == name]
        print(f"{name}: {math.exp(np.mean(own)):.1f}x as a geometric mean")
    for chains in options.chains:
        against_pgmpy(chains, rng)
    if options.tracker:
        tracker(rng)
    if options.threads:
        on_threads(options.threads, rng)


if __name__ == "__main__":
    main()
