"""What a case runs under: lowered thresholds, a clock that counts work, and an interruption.

A model that brute force can check is easy, and would never meet the engines, slices and threads
that a hard one does. So a case lowers the thresholds at which they come in.
"""

import pickle
import sys
from concurrent.futures import Executor, Future
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

import orand
from orand.batch.settings import settings as batch
from orand.inference.costs.settings import settings as costs
from orand.inference.decisions.settings import settings as expectations
from orand.inference.exact import layout, matrix_steps, tree_plan
from orand.inference.series.settings import settings as series
from orand.inference.settings import settings as sums
from orand.learning.settings import settings as learning
from orand.linkage.settings import settings as linkage
from orand.model.batches import chunks
from orand.parallel.settings import settings as parallel
from orand.problem.settings import settings as problems
from orand.propagation.settings import settings as oracles
from orand.runtime import turns
from orand.runtime.clock import Clock
from orand.runtime.settings import settings as runtime
from orand.search.max_sum.settings import settings as max_sum
from orand.search.programs.settings import settings as programs
from orand.solvers.inquiry import Inquiry
from orand.solvers.settings import settings as inquiries
from orand.structure.settings import settings as structure

SETTINGS = {}  # by the name of their class


def lowered(settings, **values):
    """The entries of THRESHOLDS for some fields of a solver's settings."""
    SETTINGS[name := type(settings).__name__] = settings
    return {f"{name}.{field}": low for field, low in values.items()}


THRESHOLDS = {
    **lowered(
        sums,
        before_estimates=[0],
        first_search=[100],
        large_model=[0],
        logic_head_start=[1],
        longest_searched=[5],
        group_work=[1],
        pass_work=[1e3, 1e4],
        brief=[1],
        head_start=[1],
        planning_a_table=[0],
        prepared_work=[0],
        first_round=[1e4, 3e5],
        quick_check=[0],
        narrow_tables=[0],
        case_work=[1],
        threaded_cases=[1],
        processor_cache=[16],
        large_table=[8],
        few_assignments=[1],
        small_component=[0, 4],
        word_bits=[4],
        kernel_entries=[4],
        decimal_bits=[0],
        many_inputs=[1],
        halving_work=[0],
        cheap_order=[0],
        exact_passes=[1],
        threaded_draws=[1],
        longest_clique=[5],
        first_slots=[16],
        report_work=[0],
        most_partial_worlds=[3],
    ),
    **lowered(
        expectations, small=[0, 16], work_a_variable=[1e6], few=[0], largest_step=[0], many=[0]
    ),
    **lowered(
        linkage,
        haplotype_entries=[0, 2e6],
        haplotype_stretch=[20],
        hopeless=[-1, 1e13, 1e13],
        most_locations=[1],
        patience=[1e4],
        most_markers=[2],
        first_allowance=[10_000],
        slice=[300],
        gap_work=[-1e99],
        stride=[1],
        table_bits=[-1],
    ),
    **lowered(
        costs,
        easy=[-1e18],
        large=[0],
        trial=[1e4],
        few_bits=[0],
        many_bits=[2, 4],
        cheap_bits=[0, 3],
        first_effort=[20, 2000],
        anneal_above=[0],
        first_slots=[16],
        exact_entries=[0],
    ),
    **lowered(
        problems, slice=[1], piece=[4], tables_at_once=[1], total_entries=[0], longest_clause=[2]
    ),
    **lowered(learning, whole_work=[0], gate_entries=[4], ground_tables=[1], threaded_tables=[1]),
    **lowered(learning, ground_table_work=[0, 1e9]),
    **lowered(
        series, most_held=[1, 40], most_entries=[8], most_folded=[0], least_lanes=[1], part_work=[1]
    ),
    **lowered(chunks, entries=[3]),
    **lowered(problems, maximised=[1], small=[1, 8], least_gates=[2], chain_excess=[0, 0.002]),
    **lowered(
        oracles,
        backbone_effort=[1],
        resolution_effort=[1],
        vivifying_effort=[0],
        longest_tabulated=[5],
    ),
    **lowered(
        batch,
        most_rows=[2],
        row_work=[1e3],
        table_work=[0],
        worth_a_plan=[2],
        worth_threads=[1],
        most_waiting=[0],
        drawn_at_once=[999],
    ),
    **lowered(parallel, first_alone=[1e6, 5e6], first_shared=[1e6, 5e6]),
    **lowered(inquiries, work_between_looks=[0]),
    **lowered(runtime, piece=[3], slice=[300, 5000]),
    **lowered(turns.settings, alone=[0], least_turn=[2000]),
    **lowered(max_sum, bound_entries=[8], quick=[1], enumerated=[1, 8], cheap=[1]),
    **lowered(max_sum, head_start=[1e4], many_summed=[0], mini_bucket_work=[1e4]),
    **lowered(max_sum, relaxed_bits=[0, 3], first_bound=[1e4], nodes_of_a_sum=[0]),
    **lowered(programs, root_enumeration=[0], first_stretch=[300_000], node_enumeration=[1, 2000]),
    **lowered(structure, slice=[1], long_clique=[0]),
}
# A search splits only if all of these are low, so a case on threads lowers all of them or none.
ON_THREADS = {
    **lowered(turns.settings, alone=0, least_turn=300, threaded_pieces=2, wary=0),
    **lowered(costs, split_work=0),
    **lowered(expectations, threaded=0),
    **lowered(runtime, slice=300),
    **lowered(
        sums, cache_block=1, cache_refills=0, split_work=0, thread_bytes=0, threaded_entries=4
    ),
}
ENDLESS = 2e10  # work; some twenty seconds

_SOURCE = str(Path(orand.__file__).parent)
_LOADING = ("kernels.py", "kernel_cache.py", "clock.py", "compilers.py", "dispatch.py")


class Workers(Executor):
    """Runs each job at once, so that a case repeats, on a copy such as a process would get."""

    _max_workers = 3

    def submit(self, *job):
        future, (function, *arguments) = Future(), pickle.loads(pickle.dumps(job))
        future.set_result(pickle.loads(pickle.dumps(function(*arguments))))
        return future


class Watch:
    """Stands between a question and its engine, and keeps the time by the work that is done.

    `stop` is empty, or a way and a number: "time" runs out after that many slices, "slice" raises
    KeyboardInterrupt after them, and "call" raises it at that call or return, as a signal would.
    With "deadline" time runs out at that call or return.
    """

    def __init__(self, stop):
        self._way, self._left = stop or (None, 0)
        self._work = self._lost = 0

    def now(self):
        return self._lost + self._work / 1e9

    def over(self, engine):
        with closing(engine):
            while (work := self._slice(engine)) is not None:
                self._work += max(work, 100)
                assert self._work < ENDLESS, "the question does not end"
                self._left -= self._way in ("time", "slice")
                if self._left < 0 and self._way == "time":
                    self._lost += 1e6
                elif self._left < 0 and self._way == "slice":
                    self._way = None
                    raise KeyboardInterrupt
                yield work

    def _slice(self, engine):
        if self._way not in ("call", "deadline") or sys.getprofile() is not None:
            return next(engine, None)
        sys.setprofile(self._signal)
        try:
            return next(engine, None)
        finally:
            sys.setprofile(None)

    def _signal(self, frame, event, _):
        code = frame.f_code
        # A generator that is being finalised would swallow it, as would an import.
        is_place = event == "c_return" or (event == "call" and not code.co_flags & 0x20)
        if is_place and code.co_filename.startswith(_SOURCE):
            self._left -= 1
            if self._left < 0 and not _is_loading(frame):
                way, self._way = self._way, None
                if way == "call":
                    raise KeyboardInterrupt
                self._lost += 1e6


def _is_loading(frame):
    while frame and frame.f_code is not Watch.over.__code__:
        code = frame.f_code
        if code.co_name in ("<module>", "__del__") or code.co_filename.endswith(_LOADING):
            return True
        frame = frame.f_back
    return False


def _with_blas(*arguments):
    laid = layout.lay_out(*arguments)
    laid.kind[laid.kind == layout.TILES] = layout.BLAS
    return laid


def _is_hampered(options):
    return options.get("method") in ("cutset", "and-or") or "KB" in str(options.get("memory"))


@contextmanager
def conditions(case):
    watch, run, enter = Watch(case.get("stop")), Inquiry.run, turns.Turns.enter
    with pytest.MonkeyPatch.context() as patch, ExitStack() as overrides:
        thresholds = case.get("thresholds", {})
        if thresholds and case["options"].get("threads", 1) > 1:
            thresholds = ON_THREADS | thresholds
        for threshold, value in thresholds.items():
            # Adders have so many variables that a search without room or propagation would not end.
            if threshold.endswith("chain_excess") and _is_hampered(case["options"]):
                continue
            owner, name = threshold.split(".")
            overrides.enter_context(SETTINGS[owner].override(**{name: value}))
        overrides.enter_context(max_sum.override(patience=1e6))  # which no small model repays
        if case.get("all at once"):  # no engine waits for its first turn
            patch.setattr(
                turns.Turns,
                "enter",
                lambda self, engine, share=1, after=0: enter(self, engine, 1),
            )
        if case.get("all by BLAS"):  # a kernel reads the threshold, so its choice is overruled
            patch.setattr(tree_plan, "lay_out", _with_blas)
            patch.setattr(tree_plan, "MATRIX_ROOM", 0)
            patch.setattr(matrix_steps, "_SIDE", 5)
        patch.setattr(Clock, "read", lambda _: watch.now())
        patch.setattr(Inquiry, "run", lambda self, engine, *r: run(self, watch.over(engine), *r))
        yield
