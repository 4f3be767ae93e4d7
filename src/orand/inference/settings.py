"""The thresholds of the engines that sum. Work is in the units of `runtime/engine.py`."""

from dataclasses import dataclass

from orand.runtime.settings import Settings


@dataclass(frozen=True)
class SumSettings(Settings):
    # Plans along a contraction tree.
    narrow_tables: int = 4000  # with fewer tables, a contraction tree takes only milliseconds
    first_planning: float = 2e6  # work of the first round of the search for a plan
    planning_growth: float = 1.6  # of each round over the last
    threaded_planning: float = 2e7  # work of a round that is worth threads
    case_work: float = 40_000  # of the interpreter, for each assignment of the sliced variables
    threaded_cases: float = 3e7  # work of a run that is worth threads
    threaded_entries: int = 1 << 18  # of a bucket's message that threads work out together
    processor_cache: float = 2e6  # entries
    large_table: int = 1024  # entries; smaller tables live apart, so as not to fragment the room
    few_assignments: int = 16  # of a step; with more, samples that are alike are drawn together
    small_component: int = 14  # bits, with its boundary, of one that marginal MAP sums unplanned

    # Elimination in whole numbers.
    word_bits: int = 62
    kernel_entries: int = 1024  # of a cluster, up to which a kernel beats NumPy
    decimal_bits: int = 100_000  # of a count that is worked out in decimals
    many_inputs: int = 32  # of a bucket, from which they are gathered together
    halving_work: float = 3000  # for each variable, of finding a balanced order

    # Join graphs and samplers.
    cheap_order: float = 1e4  # entries in all, below which no other order is worth looking for
    exact_passes: int = 20  # a graph with no split bucket needs one pass, so it may be this larger
    region_bits: tuple[float, ...] = (13.0, 17.0, 21.0)  # of local bounds, in each round
    threaded_draws: float = 3e6  # work that is worth handing to another thread

    # Component search and the sweep by totals.
    longest_clique: int = 200  # literals; a longer clause is soon satisfied, so orders ignore it
    first_slots: int = 1 << 10  # of the cache
    cache_block: int = 1 << 16  # the most words of it, or edges of a tape, that a thread claims
    split_work: float = 1  # between two splits of a search, for each byte that it holds
    cache_refills: float = 2  # of its caches by an AND/OR search, before threads get copies of them
    thread_bytes: int = 1 << 22  # of the clauses that one more thread learns
    report_work: float = 2e7  # before its first bounds; later ones come at up to 8 times that
    most_partial_worlds: int = 1 << 19  # that one step of the sweep makes
    longest_searched: int = 2000  # literals of a clause, which search may read at each of them

    # The schedule.
    head_start: float = 4e8  # work of planning, before bounds begin
    logic_head_start: float = 2e7  # the same, before tables of logic become clauses
    planning_a_table: float = 3000  # work that even the narrowest model may need
    brief: float = 3e9  # work of an exact run that needs no company
    large_model: int = 1500  # literals or entries, from which a narrow one is eliminated at once
    most_clusters: float = 1e9  # entries in all, of an elimination in whole numbers
    first_search: float = 1e7  # work of search by components, before its tables are made
    before_estimates: float = 5e8  # work, where search leads
    patience: float = 120.0  # seconds that exact samples may take when there is no time limit
    first_round: float = 5e7  # work of the first round of bounds
    pass_work: float = 3e7  # of the join graph that a named method gets without an i-bound
    quick_check: float = 5e7  # work of an elimination that is as quick as a SAT solver
    group_work: float = 3e6  # about what it costs to simplify and plan for some marginals
    prepared_work: float = 3e7  # of a prepared run; beside more, planning again costs little
    posterior_entries: float = 3e6  # of the clusters that are always worth a posterior
    circuit_products: int = 30_000  # of a small network that is written out as a circuit
    small_entries: int = 20_000  # of a network that is prepared at once


settings = SumSettings()
