"""Whole numbers of millions of digits, which are held as decimals.

Python's integers take quadratic time to print and to read, and Karatsuba's to multiply. `decimal`
prints in linear time and multiplies by a transform.
"""

import decimal
import functools
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal

EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX)

_ROUNDED = decimal.Context(prec=20, Emax=decimal.MAX_EMAX)
_FEW_BITS, _FEW_DIGITS = 4096, 600  # that are converted in one step


def as_decimal(number: int | Decimal) -> Decimal:
    """Return the same whole number as a Decimal. A long one is converted in halves."""
    if isinstance(number, Decimal) or number.bit_length() <= _FEW_BITS:
        return Decimal(number)
    half = 1 << (number.bit_length() - 1).bit_length() - 1
    high, low = as_decimal(number >> half), as_decimal(number & (1 << half) - 1)
    return EXACT.fma(high, _power_of_two(half), low)


@functools.cache
def _power_of_two(exponent: int) -> Decimal:
    return EXACT.power(2, exponent)


def product(numbers: Sequence[int | Decimal]) -> Decimal:
    """Return the exact product. It multiplies halves, so that the factors have like lengths."""
    if (half := len(numbers) // 2) == 0:
        return as_decimal(numbers[0] if numbers else 1)
    return EXACT.multiply(product(numbers[:half]), product(numbers[half:]))


def as_int(digits: str) -> int:
    """Return the integer with these digits, past Python's limit on their number."""
    if len(digits) <= _FEW_DIGITS:
        return int(digits)
    half = len(digits) // 2
    return int(as_int(digits[:-half]) * 10**half + as_int(digits[-half:]))


def primes() -> Iterator[int]:
    """Yield primes from 2^31 down, so that a product of two residues fits a machine word.

    They are all 3 modulo 4, for which this is the test of Miller and Rabin; and no composite of
    that size passes it to the bases 2, 7 and 61.
    """
    return (
        n
        for n in range(2**31 - 1, 2**30, -4)
        if all(pow(base, n // 2, n) in (1, n - 1) for base in (2, 7, 61))
    )


class Remainders:
    """A whole number that is put together from its residues (the Chinese remainder theorem)."""

    def __init__(self) -> None:
        self.number, self._modulus = 0, 1

    def add(self, residue: int, prime: int) -> None:
        inverse = pow(self._modulus % prime, -1, prime)
        self.number += self._modulus * ((residue - self.number) * inverse % prime)
        self._modulus *= prime

    def settle(self, log_number: float) -> bool:
        """Return whether the residues so far determine a number of about this logarithm."""
        return math.log(self._modulus) >= log_number + 1


def log_of(number: Decimal) -> float:
    """Return the natural logarithm, which is -inf for zero."""
    return float(_ROUNDED.ln(_ROUNDED.plus(number)))
