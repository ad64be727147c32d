"""Lists of plain Python numbers as arrays, several times faster than NumPy's general conversion."""

from cpython.ref cimport PyObject

import numpy as np

cdef extern from "Python.h":
    # On borrowed references: counting them would write to every object.
    bint is_float "PyFloat_Check"(PyObject*)
    bint is_int "PyLong_Check"(PyObject*)
    bint is_list "PyList_CheckExact"(PyObject*)
    double float_value "PyFloat_AsDouble"(PyObject*)
    long long int_value "PyLong_AsLongLongAndOverflow"(PyObject*, int*)
    Py_ssize_t list_size "PyList_Size"(PyObject*)
    PyObject* list_item "PyList_GetItem"(PyObject*, Py_ssize_t)
    bint is_exact_int "PyLong_CheckExact"(PyObject*)


cdef bint read_row(PyObject* items, Py_ssize_t n, double* out) noexcept:
    cdef Py_ssize_t i
    cdef PyObject* item
    cdef long long whole
    cdef int overflow = 0
    if not is_list(items) or list_size(items) != n:
        return False
    for i in range(n):
        item = list_item(items, i)
        if not is_exact_int(item) and is_float(item):
            out[i] = float_value(item)
            continue
        if not is_int(item):
            return False
        whole = int_value(item, &overflow)
        if overflow or not -(1LL << 53) <= whole <= 1LL << 53:
            return False
        out[i] = whole
    return True


def read_list(list items not None):
    """A list, or a list of equal lists, as float64. None unless that holds every item exactly."""
    cdef Py_ssize_t i, n = len(items)
    cdef bint nested = n > 0 and type(items[0]) is list
    cdef Py_ssize_t width = len(items[0]) if nested else 1
    result = np.empty(n * width)
    cdef double[::1] out = result
    if n * width == 0 or len(items) != n:
        return None
    if not nested:
        return result if read_row(<PyObject*> items, n, &out[0]) else None
    for i in range(n):
        if not read_row(list_item(<PyObject*> items, i), width, &out[i * width]):
            return None
    return result.reshape(n, width)
