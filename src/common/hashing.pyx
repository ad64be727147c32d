"""A hash table that gives distinct keys consecutive codes."""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

import numpy as np

cdef enum:
    MAX_SPARSE_SLOTS = 1 << 15  # A smaller table is kept sparse, for fewer collisions.

ctypedef fused Offset:
    int32_t
    int64_t


# A key of up to 16 bytes is identified by its two ends and its size, without a second lookup.
cdef struct Slot:
    uint64_t head, tail
    uint32_t size
    uint32_t number  # the key's code plus 1; 0 marks an empty slot


cdef inline uint64_t word(const uint8_t* data, int size) noexcept nogil:
    cdef uint64_t value = 0
    memcpy(&value, data, size)
    return value


cdef inline Slot slot_for(const uint8_t* key, uint32_t size) noexcept nogil:
    if size >= 8:
        return Slot(word(key, 8), word(key + size - 8, 8), size, 0)
    if size >= 4:
        return Slot(word(key, 4), word(key + size - 4, 4), size, 0)
    if size:
        return Slot(key[0] | key[size // 2] << 8, key[size - 1], size, 0)
    return Slot(0, 0, 0, 0)


cdef inline uint64_t mix(uint64_t state, uint64_t value) noexcept nogil:
    state = (state ^ value) * 0x9E3779B97F4A7C15ULL
    return state ^ (state >> 32)


cdef inline uint64_t hash_of(Slot slot, const uint8_t* key) noexcept nogil:
    cdef uint64_t state = mix(mix(slot.size, slot.head), slot.tail)
    cdef uint32_t at = 8
    while at + 8 < slot.size:
        state = mix(state, word(key + at, 8))
        at += 8
    return mix(state, 0)


@cython.final
cdef class KeyIndex:
    """Numbers byte strings in order of first appearance. One thread may add at a time."""

    cdef vector[Slot] slots
    cdef vector[uint8_t] text  # every key, end to end
    cdef vector[int64_t] offsets
    cdef size_t last_slot

    def __cinit__(self):
        self.slots.resize(1024)
        self.last_slot = 1023
        self.offsets.push_back(0)

    def __len__(self):
        return self.offsets.size() - 1

    cdef inline Slot* find(self, const uint8_t* key, uint32_t size) noexcept nogil:
        """The key's slot, or the empty one where it belongs."""
        cdef Slot wanted = slot_for(key, size)
        cdef size_t at = hash_of(wanted, key)
        cdef Slot* slot
        while True:
            slot = &self.slots[at & self.last_slot]
            if slot.number == 0:
                return slot
            if slot.head == wanted.head and slot.tail == wanted.tail and slot.size == size:
                if size <= 16 or memcmp(&self.text[self.offsets[slot.number - 1]], key, size) == 0:
                    return slot
            at += 1

    cdef void occupy(self, size_t code) noexcept nogil:
        cdef const uint8_t* key = self.text.data() + self.offsets[code]
        cdef uint32_t size = self.offsets[code + 1] - self.offsets[code]
        cdef Slot* slot = self.find(key, size)
        slot[0] = slot_for(key, size)
        slot.number = code + 1

    cdef int32_t insert(self, const uint8_t* key, uint32_t size) except -1 nogil:
        cdef size_t code = self.offsets.size() - 1, earlier
        cdef size_t slots_per_key = 16 if self.slots.size() < MAX_SPARSE_SLOTS else 2
        cdef vector[Slot] larger
        if code == INT32_MAX:
            with gil:
                raise MemoryError("Too many distinct keys.")
        if slots_per_key * code > self.last_slot:
            larger.resize(2 * self.slots.size())
            self.slots.swap(larger)
            self.last_slot = self.slots.size() - 1
            for earlier in range(code):
                self.occupy(earlier)
        self.text.resize(self.offsets[code])  # An earlier insertion may have run out of memory.
        self.text.insert(self.text.end(), key, key + size)
        self.offsets.push_back(self.text.size())
        self.occupy(code)
        return code

    cdef inline int32_t code_of(self, const uint8_t* key, uint32_t size) except -1 nogil:
        cdef uint32_t number = self.find(key, size).number
        return <int32_t> (number - 1) if number else self.insert(key, size)

    def add_fixed(self, const uint8_t[:, ::1] keys not None, int32_t[::1] codes not None):
        """Write the code of each row of bytes."""
        cdef Py_ssize_t i
        check_length(keys.shape[0], codes.shape[0])
        with nogil:
            for i in range(keys.shape[0]):
                if keys.shape[1] == 8:  # As a constant, the usual size takes far less work.
                    codes[i] = self.code_of(&keys[i, 0], 8)
                else:
                    codes[i] = self.code_of(&keys[i, 0], keys.shape[1])

    def add_strings(
        self, const Offset[::1] offsets not None, const uint8_t[::1] text not None,
        int32_t[::1] codes not None,
    ):
        """Write the code of each text[offsets[i]:offsets[i + 1]]."""
        cdef Py_ssize_t i
        check_length(offsets.shape[0] - 1, codes.shape[0])
        with nogil:
            for i in range(codes.shape[0]):
                if not 0 <= offsets[i] <= offsets[i + 1] <= text.shape[0]:
                    with gil:
                        raise ValueError("A string lies outside its buffer.")
                codes[i] = self.code_of(&text[offsets[i]], offsets[i + 1] - offsets[i])

    def add_views(self, const uint32_t[:, ::1] views not None, texts, int32_t[::1] codes not None):
        """Write the code of each Arrow string view; -1 if it points nowhere, as a null's may."""
        cdef vector[const uint8_t*] starts
        cdef vector[size_t] sizes
        cdef const uint8_t[::1] text
        cdef const uint32_t* view  # size, then the text itself or (prefix, buffer, offset)
        cdef Py_ssize_t i
        check_length(views.shape[0], codes.shape[0])
        check_length(views.shape[1], 4)
        for text in texts:
            starts.push_back(&text[0])
            sizes.push_back(text.shape[0])
        with nogil:
            for i in range(codes.shape[0]):
                view = &views[i, 0]
                if view[0] <= 12:
                    codes[i] = self.code_of(<const uint8_t*> (view + 1), view[0])
                elif view[2] < sizes.size() and <size_t> view[3] + view[0] <= sizes[view[2]]:
                    codes[i] = self.code_of(starts[view[2]] + view[3], view[0])
                else:
                    codes[i] = -1

    def keys(self):
        """The keys in order of code, as (offsets, bytes)."""
        return (
            copy_of(self.offsets.data(), 8 * self.offsets.size()).view(np.int64),
            copy_of(self.text.data(), self.text.size()),
        )


def rename_codes(int32_t[::1] codes not None, const int32_t[::1] new_codes not None):
    """Replace each code by new_codes[code], in place; by -1 if there is none."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            codes[i] = new_codes[codes[i]] if 0 <= codes[i] < new_codes.shape[0] else -1


def mark_codes(const int32_t[::1] codes not None, uint8_t[::1] is_used not None):
    """Set is_used[code] for each code that has a place there."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            if 0 <= codes[i] < is_used.shape[0]:
                is_used[codes[i]] = True


cdef int check_length(Py_ssize_t length, Py_ssize_t expected) except -1:
    if length != expected:
        raise ValueError(f"Expected {expected} items, got {length}.")
    return 0


cdef object copy_of(const void* data, size_t size):
    result = np.empty(size, np.uint8)
    cdef uint8_t[::1] out = result
    if size:
        memcpy(&out[0], data, size)
    return result
