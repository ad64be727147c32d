"""The order of text labels is Python's own."""

import numpy as np
import pytest

from fastmetrics._data.labels import Labels

pytestmark = pytest.mark.kernel


class Reversed(str):
    __slots__ = ()

    def __lt__(self, other):
        return str.__gt__(self, other)


def assert_ranked_as_by_python(items):
    values = np.fromiter(items, object, len(items))
    ranks, distinct = Labels(values, np.zeros(len(items), bool)).ranks()
    assert distinct.values.tolist() == sorted(set(items))
    assert distinct.values[ranks].tolist() == items


@pytest.mark.parametrize("prefix", ["", "store ", "é" * 20])
@pytest.mark.parametrize("letters", ["a\0", "ab", "z\x7fé\uffff\U0001f600", "a\ud800\ue000"])
def test_texts_of_any_length_and_alphabet(rng, prefix, letters):
    choices = (rng.integers(0, len(letters), size) for size in rng.integers(0, 14, 2000))
    assert_ranked_as_by_python([prefix + "".join(letters[i] for i in own) for own in choices])


@pytest.mark.parametrize("items", [[], [""], ["a", "a"], list(map(Reversed, "bca"))])
def test_few_texts_and_those_with_an_order_of_their_own(items):
    assert_ranked_as_by_python(items)
