"""0-1 integer linear programs."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from orand.model.batches import batches
from orand.model.errors import InputError
from orand.model.networks import Model
from orand.model.variables import Name, Variables
from orand.model.written import LARGEST, Number, kept_exactly
from orand.runtime.arrays import Ints, Numbers, full, ints, starts
from orand.runtime.stopping import heed

Terms: TypeAlias = Mapping[Name, Number]


class LinearSystem(NamedTuple):
    """Inequality r holds the sum of its terms, `start[r]:start[r + 1]`, between its two bounds.

    No inequality has a column twice. A bound that is absent is infinite. The numbers are floats or,
    where those would lose digits, Python's own.
    """

    start: Ints
    column: Ints
    coefficient: Numbers
    lower: Numbers
    upper: Numbers

    def joined(self, other: "LinearSystem") -> "LinearSystem":
        """These inequalities, and then the other's."""
        start = np.concatenate([self.start[:-1], other.start + len(self.column)])
        return LinearSystem(start, *map(np.concatenate, zip(self[1:], other[1:])))

    def parts(self) -> Iterator["LinearSystem"]:
        """Yield the inequalities a batch at a time, as views."""
        for first, last in batches(self.start):
            heed()
            start, bounds = self.start[first : last + 1], slice(first, last)
            terms = self.column[start[0] : start[-1]], self.coefficient[start[0] : start[-1]]
            yield LinearSystem(start - start[0], *terms, self.lower[bounds], self.upper[bounds])


class ProgramParts(NamedTuple):
    """A program as a reader finds it, before it is checked."""

    names: Sequence[str] | None
    costs: Numbers
    inequalities: LinearSystem
    maximise: bool
    offset: Number = 0


class ZeroOneProgram(Model):
    """A linear objective and linear constraints, over variables whose states are "0" and "1".

    Variables are in the order in which they first appear. A float means the decimal that it prints
    as; an `int`, a `Fraction` or a `Decimal` is exact at any size up to 1e300.

    Parameters
    ----------
    objective
        The cost of each variable when it is 1.
    rows
        The constraints, each as `(terms, "<=", limit)`, or with `">="` or `"="`.
    maximise
        Whether the objective is to be greatest, and not least.
    offset
        A constant that is added to the objective.

    Examples
    --------
    >>> walk = orand.ZeroOneProgram(
    ...     {"tent": 9, "stove": 6, "fuel": 2},
    ...     [({"tent": 5, "stove": 2, "fuel": 1}, "<=", 6), ({"stove": 1, "fuel": -1}, "=", 0)],
    ...     maximise=True,
    ... )
    >>> orand.solve(walk).value
    9
    """

    costs: Numbers
    offset: Number
    maximise: bool
    rows: LinearSystem

    def __init__(
        self,
        objective: Terms,
        rows: Iterable[tuple[Terms, str, Number]] = (),
        *,
        maximise: bool = False,
        offset: Number = 0,
    ) -> None:
        index: dict[str, int] = {}
        priced = _indexed(objective, index)
        listed = [_inequality(inequality, index) for inequality in rows]
        costs = _numbers([priced.get(column, 0) for column in range(len(index))], "costs")
        matrix = LinearSystem(
            starts([len(terms) for terms, _, _ in listed]),
            ints([column for terms, _, _ in listed for column in terms]),
            _numbers([value for terms, _, _ in listed for value in terms.values()], "coefficients"),
            _numbers([lower for _, lower, _ in listed], "bounds"),
            _numbers([upper for _, _, upper in listed], "bounds"),
        )
        self._adopt(ProgramParts(list(index), costs, matrix, maximise, offset))

    @property
    def nbytes(self) -> int:
        """The bytes that the model holds, with about what its names take."""
        return 150 * len(self.costs) + sum(array.nbytes for array in self.rows)

    @classmethod
    def from_matrix(
        cls,
        costs: ArrayLike,
        matrix: Any,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
        *,
        maximise: bool = False,
        names: Sequence[str] | None = None,
    ) -> Self:
        """Make the program whose constraints are `lower <= matrix @ x <= upper`.

        Parameters
        ----------
        costs
            The cost of each variable when it is 1.
        matrix
            Nested lists, an array or a SciPy sparse matrix, with a column for each variable.
        lower, upper
            One bound for all the constraints, or one for each.
        maximise
            Whether the objective is to be greatest, and not least.
        names
            The variables' names. Without them they are numbered from 0.

        Examples
        --------
        >>> cover = orand.ZeroOneProgram.from_matrix([3, 2, 2], [[1, 1, 0], [1, 0, 1]], lower=1)
        >>> orand.solve(cover).value
        3
        """
        from scipy.sparse import csr_array, issparse

        prices = _numbers(costs, "costs")
        entries = matrix if issparse(matrix) else _numbers(matrix, "coefficients")
        if entries.ndim != 2 or prices.shape != entries.shape[1:]:
            raise InputError(f"a matrix of shape {entries.shape} does not fit {prices.shape} costs")
        if issparse(matrix):
            sparse = csr_array(entries, copy=True)
            sparse.sum_duplicates()
            coefficients = _numbers(sparse.data, "coefficients")
        else:
            sparse, coefficients = csr_array(entries != 0), entries[entries != 0]
        bounds = [_numbers(bound, "bounds") for bound in (lower, upper)]
        if any(bound.shape not in ((), sparse.shape[:1]) for bound in bounds):
            raise InputError(
                f"a bound is one number, or one for each of {sparse.shape[0]} inequalities"
            )
        bounds = [np.full(sparse.shape[0], bound) for bound in bounds]
        system = LinearSystem(ints(sparse.indptr), ints(sparse.indices), coefficients, *bounds)
        return cls.from_parts(ProgramParts(names, prices, system, maximise))

    @classmethod
    def from_parts(cls, parts: ProgramParts) -> Self:
        model = cls.__new__(cls)
        model._adopt(parts)
        return model

    def _adopt(self, parts: ProgramParts) -> None:
        names, costs, inequalities, self.maximise, offset = parts
        if names is not None and len(names) != len(costs):
            raise InputError(f"there are {len(names)} names for {len(costs)} variables")
        self.variables = Variables(full(len(costs), 2), names and [str(name) for name in names])
        self.costs, self.rows = costs, inequalities
        self.offset = _numbers(offset, "constants").item()
        for numbers in (costs, inequalities.coefficient, np.array([self.offset])):
            if not (good := np.abs(numbers.astype(float, copy=False)) <= LARGEST).all():
                found = numbers[good.argmin()]
                raise InputError(
                    f"costs and coefficients must lie within 1e300 of 0, not at {float(found)}"
                )
        if np.isnan(np.concatenate([inequalities.lower, inequalities.upper]).astype(float)).any():
            raise InputError("the bound of an inequality is not a number")


def _numbers(values: Any, what: str) -> Numbers:
    try:
        return kept_exactly(values)
    except OverflowError:
        raise InputError(f"the {what} of a program must lie within 1e300 of 0") from None
    except (TypeError, ValueError):
        raise InputError(f"the {what} of a program must be numbers") from None


def _indexed(terms: Terms, index: dict[str, int]) -> dict[int, Number]:
    if not isinstance(terms, Mapping):
        raise InputError(f"terms are a dict such as {{'x': 2, 'y': -1}}, not {terms!r}")
    result = {index.setdefault(str(name), len(index)): value for name, value in terms.items()}
    if len(result) < len(terms):
        raise InputError(f"a variable is named twice in {terms!r}")
    return result


def _inequality(
    inequality: tuple[Terms, str, Number], index: dict[str, int]
) -> tuple[dict[int, Number], Number, Number]:
    match inequality:
        case (terms, "<=", bound):
            return _indexed(terms, index), -math.inf, bound
        case (terms, ">=", bound):
            return _indexed(terms, index), bound, math.inf
        case (terms, "=" | "==", bound):
            return _indexed(terms, index), bound, bound
    raise InputError(f"an inequality is (terms, '<=' or '>=' or '=', number), not {inequality!r}")
