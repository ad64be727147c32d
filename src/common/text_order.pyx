"""Putting strings in Python's order, which is also the order of their bytes in UTF-8."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.string_view cimport string_view
from libcpp.utility cimport pair
from libcpp.vector cimport vector

import numpy as np

ctypedef pair[string_view, size_t] NumberedText
# The number holds eight early bytes, which decide most comparisons without a visit to the text.
ctypedef pair[uint64_t, NumberedText] SortKey


cdef size_t shared_prefix_size(const vector[SortKey]& keys) noexcept:
    cdef string_view text, first = keys[0].second.first
    cdef size_t i, n_equal, size = first.size()
    for i in range(keys.size()):
        text, n_equal = keys[i].second.first, 0
        size = min(size, text.size())
        while n_equal < size and text[n_equal] == first[n_equal]:
            n_equal += 1
        size = n_equal
    return size


cdef inline uint64_t eight_bytes(string_view text, size_t start) noexcept:
    """As a big-endian number, with zeros beyond the end of the text."""
    cdef uint64_t number = 0
    cdef size_t i
    for i in range(start, start + 8):
        number = number << 8 | (<uint8_t> text[i] if i < text.size() else 0)
    return number


def rank_texts(list items not None):
    """Each item's place among the distinct ones in order, and the number of those.

    None unless there are items, and all are plain strings that UTF-8 can hold.
    """
    cdef vector[SortKey] keys
    cdef const char* data
    cdef Py_ssize_t size
    cdef size_t i
    cdef int64_t place = 0
    for item in items:
        if type(item) is not str:  # A subclass may have an order of its own.
            return None
        try:
            data = PyUnicode_AsUTF8AndSize(item, &size)
        except UnicodeEncodeError:
            return None
        keys.push_back(SortKey(0, NumberedText(string_view(data, size), keys.size())))
    if keys.empty():
        return None
    cdef size_t n_shared = shared_prefix_size(keys)
    for i in range(keys.size()):
        keys[i].first = eight_bytes(keys[i].second.first, n_shared)
    sort(keys.begin(), keys.end())
    result = np.zeros(keys.size(), np.int64)
    cdef int64_t[::1] places = result
    for i in range(1, keys.size()):
        if keys[i].first != keys[i - 1].first or keys[i].second.first != keys[i - 1].second.first:
            place += 1
        places[keys[i].second.second] = place
    return result, place + 1
