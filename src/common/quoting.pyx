"""Where CSV text may be cut, by pyarrow's rule: a quote opens a cell only as its first byte."""

from libc.stdint cimport uint8_t
from libc.string cimport memchr


cdef inline Py_ssize_t find(
    const uint8_t* text, Py_ssize_t start, Py_ssize_t stop, uint8_t byte
) noexcept nogil:
    """`stop` if there is none."""
    cdef const uint8_t* found = <const uint8_t*> memchr(text + start, byte, stop - start)
    return found - text if found else stop


def scan_rows(const uint8_t[::1] text not None, uint8_t separator, uint8_t newline):
    """For text that begins with a row: (end of its last whole row, open quote, stray quote).

    The last two are where a quoted cell begins, or -1: one that is still open at the end, and one
    that swallows line breaks and then ends in the middle of a cell.
    """
    cdef Py_ssize_t n = text.shape[0], at = 0, end = 0, still_open = -1, stray = -1, quote, i
    cdef const uint8_t* data = &text[0]
    with nogil:
        while at < n and stray < 0:
            quote = find(data, at, n, c'"')
            for i in range(quote, at, -1):
                if data[i - 1] == newline:
                    end = i
                    break
            at = quote + 1
            if quote == n or (quote and data[quote - 1] not in (separator, c"\n", c"\r")):
                continue
            while (at := find(data, at, n, c'"') + 1) < n and data[at] == c'"':
                at += 1
            if at > n:
                still_open = quote
            elif at < n and data[at] not in (separator, c"\n", c"\r", c" "):
                if find(data, quote, at, newline) < at:
                    stray = quote
    return end, still_open, stray
