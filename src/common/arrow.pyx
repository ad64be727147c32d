"""Arrow memory from any producer, through the C stream interface, without a copy.

The structs are those of https://arrow.apache.org/docs/format/CDataInterface.html.
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    DICTIONARY_ORDERED = 1  # a bit of a schema's flags


cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept nogil
    void* private_data


cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept nogil
    void* private_data


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept nogil
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
    const char* (*get_last_error)(ArrowArrayStream*) noexcept nogil
    void (*release)(ArrowArrayStream*) noexcept nogil
    void* private_data


@cython.final
cdef class Owner:
    """Releases what the producer handed over, once nothing looks at it."""

    cdef ArrowSchema schema
    cdef ArrowArray array

    def __dealloc__(self):
        if self.schema.release:
            self.schema.release(&self.schema)
        if self.array.release:
            self.array.release(&self.array)


@cython.final
cdef class Memory:
    cdef object owner
    cdef const void* data
    cdef Py_ssize_t size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, <void*> self.data, self.size, 1, flags)


@cython.final
cdef class Array:
    """One chunk: rows offset:offset + length of its buffers. One of numbers is a buffer itself."""

    cdef readonly str format
    cdef readonly str extension  # the name of its extension type, or None
    cdef readonly Py_ssize_t length, offset, n_buffers
    cdef readonly bint has_nulls, is_ordered
    cdef readonly list children
    cdef readonly Array dictionary
    cdef object owner
    cdef const void** buffers
    cdef bytes item_code
    cdef Py_ssize_t itemsize

    @property
    def holds_numbers(self):
        return self.itemsize > 0 and self.dictionary is None and self.extension is None

    def __getbuffer__(self, Py_buffer* view, int flags):
        if self.itemsize == 0:
            raise BufferError(f"Arrow's format {self.format!r} is not one of numbers.")
        cdef const char* data = <const char*> self.buffers[1]
        PyBuffer_FillInfo(
            view, self, <void*> (data + self.offset * self.itemsize if self.length else data),
            self.length * self.itemsize, 1, flags,
        )
        view.format, view.itemsize = self.item_code, self.itemsize
        view.shape, view.strides = &self.length, &self.itemsize

    def buffer(self, Py_ssize_t index, dtype, Py_ssize_t count):
        """The first `count` items of a buffer, which the format must guarantee, as an ndarray."""
        if not 0 <= index < self.n_buffers:
            raise IndexError(index)
        if count == 0:
            return np.empty(0, dtype)
        cdef Memory memory = Memory.__new__(Memory)
        memory.owner, memory.data = self.owner, self.buffers[index]
        memory.size = count * np.dtype(dtype).itemsize
        return np.frombuffer(memory, dtype)


# From Arrow's format codes to those of the buffer protocol, and their sizes.
cdef dict NUMBERS = {
    "c": (b"b", 1), "s": (b"h", 2), "i": (b"i", 4), "l": (b"q", 8),
    "C": (b"B", 1), "S": (b"H", 2), "I": (b"I", 4), "L": (b"Q", 8),
    "e": (b"e", 2), "f": (b"f", 4), "g": (b"d", 8),
}
cdef tuple NO_NUMBER = (b"", 0)


cdef int32_t next_integer(const char** cursor) noexcept:
    cdef int32_t value = 0
    memcpy(&value, cursor[0], sizeof(value))
    cursor[0] += sizeof(value)
    return value


cdef bytes next_text(const char** cursor):
    cdef int32_t size = next_integer(cursor)
    cursor[0] += size
    return (cursor[0] - size)[:size]


cdef str extension_name(const char* metadata):
    """Metadata is a count of entries, and then each key and each value after its size."""
    if metadata == NULL:
        return None
    for _ in range(next_integer(&metadata)):
        key = next_text(&metadata)
        value = next_text(&metadata)
        if key == b"ARROW:extension:name":
            return value.decode(errors="replace")
    return None


cdef Array wrap(object owner, const ArrowSchema* schema, const ArrowArray* array):
    cdef Array chunk = Array.__new__(Array)
    cdef Array child
    cdef Py_ssize_t i
    chunk.owner, chunk.buffers, chunk.n_buffers = owner, array.buffers, array.n_buffers
    chunk.format, chunk.length, chunk.offset = schema.format.decode(), array.length, array.offset
    chunk.has_nulls = array.null_count != 0 and array.n_buffers > 0 and array.buffers[0] != NULL
    chunk.item_code, chunk.itemsize = NUMBERS.get(chunk.format, NO_NUMBER)
    chunk.extension = extension_name(schema.metadata)
    chunk.is_ordered = schema.flags & DICTIONARY_ORDERED
    chunk.children = []
    if chunk.format == "+s":
        for i in range(array.n_children):
            child = wrap(owner, schema.children[i], array.children[i])
            child.offset, child.length = child.offset + array.offset, array.length
            chunk.children.append(child)
    if array.dictionary:
        chunk.dictionary = wrap(owner, schema.dictionary, array.dictionary)
    return chunk


cdef int check(ArrowArrayStream* stream, int status) except -1:
    cdef const char* message = stream.get_last_error(stream) if status else NULL
    if status:
        raise ValueError(message.decode(errors="replace") if message else "Arrow stream failed.")
    return 0


def read_chunks(source):
    """The chunks of an object that has __arrow_c_array__ or __arrow_c_stream__."""
    if hasattr(type(source), "__arrow_c_array__"):
        capsules = source.__arrow_c_array__()
        return [
            wrap(
                capsules,
                <ArrowSchema*> PyCapsule_GetPointer(capsules[0], "arrow_schema"),
                <ArrowArray*> PyCapsule_GetPointer(capsules[1], "arrow_array"),
            )
        ]
    capsule = source.__arrow_c_stream__()
    cdef ArrowArrayStream* stream = <ArrowArrayStream*> PyCapsule_GetPointer(
        capsule, "arrow_array_stream"
    )
    cdef Owner description = Owner(), owner
    cdef int status
    check(stream, stream.get_schema(stream, &description.schema))
    chunks = []
    while True:
        owner = Owner()
        with nogil:
            status = stream.get_next(stream, &owner.array)
        check(stream, status)
        if owner.array.release == NULL:
            return chunks
        chunks.append(wrap(owner, &description.schema, &owner.array))
