// Everything that depends on the compiler or the processor. The rest is standard C++17.
#pragma once

#include <cfenv>
#include <cstdint>

#if defined(__x86_64__) || defined(_M_X64)
#define FM_X86 1
#include <xmmintrin.h>
#endif

#if defined(__GNUC__) || defined(__clang__)
#define FM_ALWAYS_INLINE inline __attribute__((always_inline))
#define FM_PREFETCH(address) __builtin_prefetch(address)
#define FM_POPCOUNT(bits) __builtin_popcountll(bits)
#else
#include <bitset>
#define FM_ALWAYS_INLINE inline
#define FM_PREFETCH(address)
#define FM_POPCOUNT(bits) static_cast<int>(std::bitset<64>(bits).count())
#endif

// Each loop specialises by forced inlining. With a sanitizer, that takes too long to compile.
#ifndef FM_SANITIZE
#undef CYTHON_INLINE
#define CYTHON_INLINE FM_ALWAYS_INLINE
#endif

typedef double* __restrict unaliased_doubles;

#if defined(__clang__)
#define FM_COMPILER "Clang " __clang_version__
#elif defined(__GNUC__)
#define FM_COMPILER "GCC " __VERSION__
#else
#define FM_COMPILER "unknown"
#endif

// Makes Clang forget a vector's value. GCC has flags for the purpose: see CMakeLists.txt.
#if defined(__clang__) && defined(FM_X86)
#define FM_OPAQUE(vector) __asm__ volatile("" : "+v"((vector).data))
#elif defined(__clang__) && defined(__aarch64__)
#define FM_OPAQUE(vector) __asm__ volatile("" : "+w"((vector).data))
#else
#define FM_OPAQUE(vector)
#endif

// The current thread's floating-point mode. Some libraries set it to treat subnormal numbers as
// zero. `use_default` selects IEEE 754's mode, and the destructor puts the previous one back.
class FloatMode {
 public:
#ifdef FM_X86
  // Reading this one register is far quicker than fegetenv, which matters in a short call.
  void use_default() {
    const unsigned default_mode = 0x1F80, status_flags = 0x3F;
    previous = _mm_getcsr();
    changed = (previous & ~status_flags) != default_mode;
    if (changed) _mm_setcsr(default_mode);
  }
  void restore() {
    if (changed) _mm_setcsr(previous);
    changed = false;
  }
#else
  void use_default() {
    changed = std::fegetenv(&previous) == 0;
    std::fesetenv(FE_DFL_ENV);
  }
  void restore() {
    if (changed) std::fesetenv(&previous);
    changed = false;
  }
#endif
  ~FloatMode() { restore(); }

 private:
  bool changed = false;
#ifdef FM_X86
  unsigned previous = 0;
#else
  std::fenv_t previous;
#endif
};
