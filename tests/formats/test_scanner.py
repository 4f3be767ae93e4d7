import math
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orand.formats import scanner
from orand.formats.scanner import COMPILE_FROM, LARGEST, culprit, scan_batch, scan_floats

PADDINGS = [b"", b" " * COMPILE_FROM]  # through Python, and through the kernel
near_numbers = st.text("0123456789.eE+-", min_size=1, max_size=8) | st.from_regex(
    r"[-+]?[0-9]{0,22}\.?[0-9]{1,22}([eE][-+]?[0-9]{1,21})?|inf|nan|1_0|é", fullmatch=True
)


def prefix(words, convert):
    values = []
    for word in words:
        try:
            values.append(convert(word))
        except ValueError:
            break
    return values


@pytest.mark.parametrize("padding", PADDINGS, ids=["short", "long"])
@given(st.lists(st.lists(near_numbers, max_size=4), max_size=4))
def test_words_are_read_as_python_reads_them(padding, pieces):
    texts = [",\r\n".join(piece).encode() for piece in pieces] + [padding]
    words = [word for piece in pieces for word in piece]
    floats, integers = scan_floats(texts, b","), scan_batch(texts, b",", whole=True)
    assert list(map(repr, floats.values.tolist())) == list(map(repr, prefix(words, float)))
    assert integers.values.tolist() == [max(-LARGEST, min(n, LARGEST)) for n in prefix(words, int)]
    assert np.diff(floats.start).tolist() == np.diff(integers.start).tolist()
    assert np.diff(floats.start).tolist() == [*map(len, pieces), 0]
    if not floats.whole:
        assert culprit(floats, texts, b",")[1].decode() == words[len(floats.values)]


@pytest.mark.parametrize("padding", PADDINGS, ids=["short", "long"])
def test_every_whole_number_can_be_negated(padding):
    assert scan_batch([b"%d" % -(2**63), padding], whole=True).values.tolist() == [-LARGEST]


def hard_decimals(rng, count):
    """Doubles of every size, and decimals at or next to the midpoint of two doubles."""
    doubles = np.abs(rng.integers(0, 2**63, count).view(np.float64))
    doubles = np.append(doubles[doubles < 1e308], rng.random(count)).tolist()
    middles = [(Decimal(x) + Decimal(math.nextafter(x, math.inf))) / 2 for x in doubles]
    ties = [str(2**53 + 1 + 2 * n) for n in range(50)] + [f"{2**52 + n}.5" for n in range(50)]
    return [*map(repr, doubles), *(f"{m:.17e}" for m in middles), *ties, "1e23", "5e-324"]


def test_the_kernel_rounds_correctly():
    words = hard_decimals(np.random.default_rng(0), 10_000)
    assert scan_floats([" ".join(words).encode()]).values.tolist() == list(map(float, words))


def test_the_kernels_stay_inside_their_arrays(interpreted, monkeypatch):
    monkeypatch.setattr(scanner, "COMPILE_FROM", 0)
    words = [*hard_decimals(np.random.default_rng(1), 20), "1", "2"]
    assert scan_floats([" ".join(words).encode()]).values.tolist() == list(map(float, words))
    for last in (b"-", b"1e", b"1e+", b".", b"x"):
        assert scan_floats([b"1 2", b"", last]).values.tolist() == [1, 2]
        assert scan_batch([b"1 2", b"", last], whole=True).values.tolist() == [1, 2]
