"""Decimal, negative and maximised costs as the whole numbers from 0 that engines minimise.

Doubles tell apart all decimals of 15 digits, so costs that have no more are scaled in bulk.
Otherwise each becomes a ratio of Python's integers. Where their totals need more than 61 bits, the
tables are only a rounded copy, and the true costs are kept beside them.
"""

import math
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from orand.model.batches import chunked, parts
from orand.model.errors import InputError
from orand.model.tables import Tables
from orand.model.written import is_short
from orand.runtime.arrays import TOP, Floats, Ints, Numbers, ints, owners

EXACT_BELOW = 10**15  # as doubles


class TrueCosts(NamedTuple):
    """Costs that do not fit 61 bits, as Python's integers to be minimised; infinity forbids."""

    values: Numbers
    top: int | None  # the least total that is infeasible, if any total reaches it
    unit: Fraction
    are_doubles: bool  # whether some have more digits than anyone chose, as random floats do
    are_even: bool  # whether they are doubles of one scale, so that the copy keeps 15 digits


class WholeCosts(NamedTuple):
    """Whole costs from 0, and the way back to the user's numbers, as a `CostNetwork` holds them."""

    tables: Tables
    top: int | None
    unit: Fraction
    offset: Fraction
    floors: Numbers
    limit: Fraction | None = None
    true: TrueCosts | None = None


def whole_costs(tables: Tables, top: object, maximise: bool, spare: int = 0) -> WholeCosts:
    """Convert Python's numbers, or doubles that are below EXACT_BELOW and are overwritten.

    A rounded copy leaves room for totals that are `spare` higher, in the user's units.
    """
    sense = -1 if maximise else 1
    limit = None if top is None or not (ratio := _ratio(top, sense)) else Fraction(*ratio)
    if tables.values.dtype != object and (scale := decimal_scale(tables)):
        whole = _in_bulk(tables, limit, sense, scale)
    else:
        whole = _one_by_one(tables, limit, sense, spare)
    return whole._replace(limit=limit and sense * limit)


def decimal_scale(tables: Tables) -> int | None:
    """The least power of ten that makes all finite costs whole numbers, if those are small."""
    scale, largest = 1, 0.0
    for chunk in chunked(tables.values):
        costs = chunk[np.isfinite(chunk)]
        largest = max(largest, float(np.abs(costs).max(initial=0)))
        while largest * scale < EXACT_BELOW and (np.rint(costs * scale) / scale != costs).any():
            if (scale := 10 * scale) > EXACT_BELOW:
                return None
    fits = scale == 1 or 2 * tables.number * largest * scale < TOP
    return scale if fits and largest * scale < EXACT_BELOW else None


def _ratio(cost: object, sense: int) -> tuple[int, int] | None:
    """A cost to minimise, as it prints; None where it forbids."""
    if cost == sense * math.inf:
        return None
    try:
        text = str(int(cost) if isinstance(cost, bool | np.bool_) else cost)
        above, below = (Decimal if type(cost) is float else Fraction)(text).as_integer_ratio()
    except (ValueError, ArithmeticError):
        forbidding = "inf" if sense > 0 else "-inf"
        raise InputError(f"a cost must be a number or {forbidding}, not {cost!r}") from None
    return sense * above, below


def _in_bulk(tables: Tables, limit: Fraction | None, sense: int, scale: int) -> WholeCosts:
    def whole(doubles: Floats) -> Ints:
        return ints(np.rint(np.where(np.isfinite(doubles), doubles, 0) * (sense * scale)))

    floors = np.zeros(tables.number, np.int64)  # each table's least cost, if it is negative
    for first, part in parts(tables):
        for doubles in chunked(part.values):
            for cost in doubles[~(sense * doubles > -np.inf)][:1].tolist():
                _ratio(cost, sense)
            own = floors[first : first + part.number]
            np.minimum(own, np.minimum.reduceat(whole(doubles), part.start[:-1]), out=own)
    floor = sum(floors.tolist())
    top = None if limit is None else math.ceil(limit * scale) - floor
    most = TOP if top is None else max(min(top, TOP), 0)
    for first, part in parts(tables):
        table = first + (owners(part.start) if part.number > 1 else 0)
        for doubles in chunked(part.values):
            costs = whole(doubles) - floors[table]
            doubles.view(np.int64)[:] = np.where(np.isfinite(doubles) & (costs < most), costs, TOP)
    unit = Fraction(sense, scale)
    tables = tables._replace(values=tables.values.view(np.int64))
    return WholeCosts(tables, top, unit, unit * floor, floors)


def _one_by_one(tables: Tables, limit: Fraction | None, sense: int, spare: int) -> WholeCosts:
    entries = tables.values.tolist()
    try:
        ratios = {cost: _ratio(cost, sense) for cost in set(entries)}
    except TypeError:
        raise InputError("a table of costs is not a rectangular array of numbers") from None
    scale = math.lcm(*{below for _, below in filter(None, ratios.values())})
    whole = {key: math.inf if r is None else r[0] * (scale // r[1]) for key, r in ratios.items()}
    costs = np.array([whole[cost] for cost in entries], object)
    top = None if limit is None else math.ceil(limit * scale)
    # Each table's least cost, if it is negative.
    floors = np.minimum(np.minimum.reduceat(costs, tables.start[:-1]), 0)
    if top is not None:
        costs[costs >= np.repeat(top - floors.sum() + floors, np.diff(tables.start))] = math.inf
    highest = np.maximum.reduceat(_finite(tables, costs, floors), tables.start[:-1])
    top = None if top is None or top > highest.sum() + spare * scale else top
    unit = Fraction(sense, scale)
    if (highest.sum() + spare * scale + 1 if top is None else top) - floors.sum() <= TOP:
        return _shifted(tables, costs, floors, top, unit)
    are_doubles = any(ratio and _is_long(cost, ratio[1]) for cost, ratio in ratios.items())
    true = TrueCosts(costs, top, unit, are_doubles, are_doubles and _are_even(costs))
    # The copy is rounded to the finest power of ten at which its totals fit.
    reach = 2 * tables.number * max(highest.max(), -floors.min()) + 2 * spare * scale
    room = TOP * scale // reach
    digits = len(str(room)) - 1 if room else -len(str(reach // (TOP * scale)))
    above, below = (Fraction(10) ** digits / scale).as_integer_ratio()
    rounded = np.frompyfunc(
        lambda c: c if c == math.inf else (2 * c * above + below) // (2 * below), 1, 1
    )
    top = None if top is None else -(-top * above // below)
    copy = _shifted(tables, rounded(costs), rounded(floors), top, sense / Fraction(10) ** digits)
    return copy._replace(true=true)


def _is_long(cost: object, denominator: int) -> bool:
    """Return whether a cost is a double of over 15 digits, or a fraction that is no decimal."""
    return not is_short(cost) if isinstance(cost, float) else decimal_places(denominator) is None


def _are_even(costs: Numbers) -> bool:
    """Return whether hardly any costs are far smaller than the largest, and none is lost by it."""
    sizes = np.abs(costs[(costs < math.inf) & (costs != 0)])
    largest = sizes.max()
    return bool(1000 * (sizes < largest >> 16).sum() < len(sizes) and sizes.min() > largest >> 36)


def _finite(tables: Tables, costs: Numbers, floors: Numbers) -> Numbers:
    """Return the costs with its table's floor in place of each that forbids."""
    return np.where(costs < math.inf, costs, np.repeat(floors, np.diff(tables.start)))


def _shifted(
    tables: Tables, costs: Numbers, floors: Numbers, top: int | None, unit: Fraction
) -> WholeCosts:
    shifted = _finite(tables, costs, floors) - np.repeat(floors, np.diff(tables.start))
    values, floor = np.where(costs < math.inf, shifted, TOP).astype(np.int64), floors.sum()
    top = None if top is None else top - floor
    return WholeCosts(tables._replace(values=values), top, unit, unit * floor, floors)


def as_given(costs: Numbers, unit: Fraction) -> Numbers:
    """Return whole costs, with infinity for what forbids, in the user's units and sense.

    They are 64-bit integers or doubles if those print as the same numbers, and else fractions.
    """
    forbids, sense = costs == math.inf, 1 if unit > 0 else -1
    whole = np.where(forbids, 0, costs) * unit.numerator
    largest, below = int(np.abs(whole).max(initial=0)), unit.denominator
    if below == 1 and largest < 2**63 and not forbids.any():
        return whole.astype(np.int64)
    digits = decimal_places(below)
    if digits is not None and digits <= 15 and largest * 10**digits < EXACT_BELOW * below:
        return np.where(forbids, sense * math.inf, whole.astype(np.float64) / below)
    numbers = [Fraction(each, below) for each in whole.tolist()]
    if all(abs(each) < 1e308 and Fraction(repr(float(each))) == each for each in numbers):
        return np.where(forbids, sense * math.inf, np.array(numbers, np.float64))
    return np.where(forbids, sense * math.inf, np.array(numbers, object))


def decimal_places(denominator: int) -> int | None:
    """Return how many digits follow the point in fractions over this; None if they never end."""
    places = range(denominator.bit_length() + 1)
    return next((digits for digits in places if 10**digits % denominator == 0), None)


def as_double(number: Fraction) -> float:
    """Return the nearest double, or an infinity if the number is beyond them all."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf
