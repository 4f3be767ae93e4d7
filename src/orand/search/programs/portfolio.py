"""The engines of the view as Booleans, under clauses or under inequalities.

Cores settle formulas whose optimum breaks little; linear bounds, programs whose relaxation is
tight; searches with quick bounds, small dense formulas and packings. None can tell beforehand, so
they take turns on one incumbent. The likeliest starts alone, and each of the others joins once as
much has been spent as its own start will cost.
"""

from functools import partial
from threading import get_ident

from orand.inference.linear.relaxation import bytes_of_search
from orand.model.tables import NO_TABLES
from orand.problem.cliques import PAIR_BYTES
from orand.problem.knapsacks import BooleanView, Program
from orand.problem.maxsat import MaxSat, program_of
from orand.problem.presolve import with_cliques, without_slacks
from orand.problem.soft_inequalities import SoftInequalities
from orand.propagation.knapsack_clauses import clauses_to_encode, split_clauses
from orand.records.incumbent import Incumbent, Reduced, View
from orand.runtime.arrays import TOP
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.runtime.turns import Turns
from orand.search.programs.core_guided import core_guided
from orand.search.programs.neighbourhoods import neighbourhood_search
from orand.search.programs.packing_search import bytes_to_pack, packing_search, packs
from orand.search.programs.program_root import search_program
from orand.search.programs.program_search import Strategy
from orand.search.programs.refutation_search import refutation_search
from orand.search.programs.weighting import TERM_BYTES, constraint_weighting

_MOST_PAIRS = 200_000  # of literals that exclude each other, besides those that are written out
_MOST_CLAUSES = 1_000_000  # that the other inequalities of a program are written as
_MOST_TERMS = 1_000_000  # of a problem that is worth restating
_CORE_BYTES = 300  # that the search for cores holds for each term of a program
_WITH_CUTS = 2  # times the bytes of a relaxation without them
_MOST_PACKED, _MOST_REFUTED = 2000, 500  # variables, for searches that read them all at each node
_LARGE = 100_000  # terms
_CLAUSAL = 0.75  # A program is as good as a formula if this share of its terms are in clauses.
_TRIAL = 2e7  # The engines that lead have this much work, and more for each term, to themselves.
_LONG = 1e9  # After so much work a proof may never come, and solutions matter more.


def minimise_booleans(
    problem: MaxSat | Program, incumbent: Incumbent, budget: Budget
) -> Engine[None]:
    """Prove the incumbent's list."""
    portfolio = _Portfolio(incumbent, budget, has_room(problem.terms, budget))
    if isinstance(problem, MaxSat):
        portfolio.enter_formula(problem, incumbent)
    else:
        portfolio.turns.enter(portfolio.enter_program(problem, incumbent))
    return portfolio.turns.run()


def has_room(terms: int, budget: Budget) -> bool:
    """Whether several engines fit beside the first."""
    return 4 * TERM_BYTES * terms < budget.memory


def pairs_to_look_at(terms: int, budget: Budget) -> float:
    """How large a graph of conflicts is worth making for a program."""
    return min(terms + _MOST_PAIRS, _MOST_TERMS, budget.memory / 8 / PAIR_BYTES)


def viewed(view: BooleanView, incumbent: Incumbent) -> tuple[Program, Incumbent]:
    """The program of a view, and its incumbent."""
    program, constant, lift = view
    return program, Reduced(incumbent, NO_TABLES, lift, constant, score=program.cost)


class _Portfolio:
    """The engine of the form in which a problem came can prove it. Any other may give up."""

    def __init__(self, incumbent: Incumbent, budget: Budget, has_company: bool) -> None:
        self._budget, self._has_company = budget, has_company and incumbent.top < TOP
        # Cores may trail in the lower bound until they end, so only solutions win more work.
        finds = incumbent.finds
        self.turns = Turns(
            lambda: incumbent.proved, budget.threads, lambda: (0, finds[get_ident()]), wary=True
        )

    def enter_formula(self, problem: MaxSat, incumbent: Incumbent) -> None:
        turns, budget, terms = self.turns, self._budget, problem.terms
        learning = budget.memory / (5 if self._has_company else 2)
        turns.enter(partial(core_guided, problem, incumbent, budget.seed, learning))
        if not self._has_company:
            return
        loading = 500 * max(terms - _LARGE, 0)  # of CaDiCaL, which often ends soon after it
        weighting = partial(_by_weighting, problem, incumbent, budget.seed)
        turns.enter(weighting, 0.2, after=3_000_000 + 3 * (150 * terms + loading))
        if problem.soft.number and incumbent.count == 1 and terms < _MOST_TERMS:
            is_soft = problem.soft.number > max(problem.hard.number, problem.variables)
            if is_soft and problem.variables <= _MOST_REFUTED:
                refuting = partial(refutation_search, problem, incumbent, budget.threads)
                turns.enter(refuting, 3, after=8_000_000)
            turns.enter(
                lambda: self.enter_program(*viewed(program_of(problem), incumbent), restated=True),
                after=5_000_000 + 600 * terms + loading,
            )

    def enter_program(
        self, program: Program, incumbent: Incumbent, restated: bool = False
    ) -> Engine[None]:
        """Presolve a program, and enter its engines.

        One that is a formula `restated` needs its own cores and local search only if it changes,
        and is worth a relaxation from the start only if its pairs were cliques.
        """
        turns, budget, is_single = self.turns, self._budget, incumbent.count == 1
        is_new = is_tight = not restated
        if self._has_company and program.terms < _MOST_TERMS:
            written = program.inequalities.number
            program = with_cliques(program, pairs_to_look_at(program.terms, budget), is_single)
            is_tight |= 2 * program.inequalities.number < written
            if view := without_slacks(program):
                is_packing = not restated and _is_clausal(view.program)
                if is_packing and has_room(2 * program.terms, budget):
                    # Cores over whole choices and over cliques each stall where the other ends.
                    start = _TRIAL + 2500 * program.terms
                    turns.enter(self._enter_cores(program, incumbent, 1, start / 5), after=start)
                (program, incumbent), is_new = viewed(view, incumbent), True
            yield 500_000 + 200 * program.terms
        terms, lengths = program.terms, program.inequalities.lengths()
        is_clausal = is_new and self._has_company and _is_clausal(program)
        trial = _TRIAL + 2500 * terms
        if not restated or bytes_of_search(len(program.costs), lengths) < budget.memory / 4:
            relaxing = partial(_by_relaxations, program, incumbent, budget)
            if is_new or is_tight:
                turns.enter(relaxing, 2 if restated else 1, after=500 * terms * is_clausal)
                self._enter_neighbourhoods(program, incumbent)
            else:
                turns.enter(relaxing, 0.3, after=20_000_000 + 3000 * terms)
        if not self._has_company:
            return
        if is_single and len(program.costs) <= _MOST_PACKED:
            turns.enter(partial(_by_packing, program, incumbent, budget), 1, after=10_000_000)
        if not is_new:
            return
        weighting = partial(_by_weighting, program, incumbent, budget.seed)
        if is_clausal:
            turns.enter(self._enter_cores(program, incumbent, 1, trial))
            turns.enter(weighting, lambda: 0.2 if turns.total < _LONG else 1, after=trial / 2)
        else:
            turns.enter(self._enter_cores(program, incumbent, 0.1, trial), after=trial)
            turns.enter(weighting, lambda: 0.08 if incumbent.best else 0.2, after=trial)

    def _enter_neighbourhoods(self, program: Program, incumbent: Incumbent) -> None:
        """Enter the search of neighbourhoods late, if there is room for a second relaxation."""
        turns, budget, lengths = self.turns, self._budget, program.inequalities.lengths()
        fits = bytes_of_search(len(program.costs), lengths) < budget.memory / 8
        if fits and incumbent.count == 1 and len(lengths) and program.costs.any():
            strategy = Strategy(budget.memory // 16, budget.seed)
            search = partial(neighbourhood_search, program, incumbent, strategy)
            turns.enter(search, lambda: 0.3 if turns.total < 2 * _LONG else 1, after=_LONG / 3)

    def _enter_cores(
        self, program: Program, incumbent: Incumbent, prior: float, trial: float
    ) -> Engine[None]:
        """Write a program as clauses and enter the search for its cores, if they fit.

        Cores mostly end soon or never. So after a trial their share falls, unless their own bound
        is near the best or there is no solution.
        """
        turns, budget, view = self.turns, self._budget, View(incumbent)
        if _CORE_BYTES * program.terms > budget.memory / 4:
            return
        hard, rest = split_clauses(program.inequalities, min(_MOST_PAIRS, budget.memory // 2000))
        yield 60 * program.terms + 30 * len(hard.literals)
        clauses = clauses_to_encode(rest)
        if clauses > min(_MOST_CLAUSES, budget.memory / 8 / _CORE_BYTES):
            return
        problem = MaxSat.of_costs(program.costs, hard)
        loading = 2500 * clauses + 300 * len(hard.literals)
        after = loading * (1 / prior - 1) + 2500 * clauses
        until = turns.total + after + 5 * trial

        def share() -> float:
            fading = max(until / max(turns.total, until), 0.04) ** 0.5
            lead = max(incumbent.cutoff - incumbent.lower, 1) / max(view.cutoff - view.lower, 1)
            return max(prior * max(fading, lead**2), 0 if incumbent.best else 0.2)

        cores = partial(core_guided, problem, view, budget.seed, budget.memory / 10, rest)
        turns.enter(cores, share, after=after)


def _is_clausal(program: Program) -> bool:
    """Whether clauses say nearly all that the program does, or it only asks for a solution."""
    knapsacks = program.inequalities
    lengths = knapsacks.lengths()
    is_simple = (knapsacks.capacity == 1) | (knapsacks.capacity == lengths - 1)
    is_simple &= knapsacks.are_counts() & ~knapsacks.exact
    return bool(lengths[is_simple].sum() >= _CLAUSAL * lengths.sum() or not program.costs.any())


def _by_weighting(problem: MaxSat | Program, incumbent: Incumbent, seed: int) -> Engine[None]:
    return constraint_weighting(SoftInequalities.of(problem), incumbent, seed)


def _by_relaxations(program: Program, incumbent: Incumbent, budget: Budget) -> Engine[None]:
    each = bytes_of_search(len(program.costs), program.inequalities.lengths())
    helpers = min(budget.threads - 1, budget.memory // 16 // max(_WITH_CUTS * each, 1))
    memory = budget.memory // 4 - helpers * _WITH_CUTS * each
    return search_program(program, incumbent, Strategy(memory, budget.seed, threads=1 + helpers))


def _by_packing(program: Program, incumbent: Incumbent, budget: Budget) -> Engine[None]:
    if packs(program) and (most := budget.memory // 8 // bytes_to_pack(len(program.costs))):
        yield from packing_search(program, incumbent, min(budget.threads, most))
