// Vectors of the width of the instruction set that is being compiled. Only for the sources of the
// variants: anywhere else, the linker would merge these functions across instruction sets.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_VECTOR_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_VECTOR_H_

#include <cstdint>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace backtape::internal {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <typename T>
struct VectorOf {
  using Type [[gnu::vector_size(kVectorBytes)]] = T;
  using Unaligned [[gnu::vector_size(kVectorBytes), gnu::aligned(alignof(T))]] = T;
};

// Has the built-in operators, lane by lane. Vec<float> and Vec<double> convert to and from Eigen's
// packets.
template <typename T>
using Vec = typename VectorOf<T>::Type;

template <typename T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

// No load or store needs more alignment than T's.
template <typename T>
[[gnu::always_inline]] inline Vec<T> Load(const T* from) {
  return *reinterpret_cast<const typename VectorOf<T>::Unaligned*>(from);
}

template <typename T>
[[gnu::always_inline]] inline void Store(T* to, Vec<T> value) {
  *reinterpret_cast<typename VectorOf<T>::Unaligned*>(to) = value;
}

template <typename T>
[[gnu::always_inline]] inline Vec<T> Broadcast(T value) {
  // Subtracting zero keeps the sign of a zero, and compiles to nothing.
  return value - Vec<T>{};
}

#if defined(__AVX512F__)
template <typename T>
[[gnu::always_inline]] inline __mmask64 MaskOfFirst(int64_t count) {
  const uint64_t bytes = count * sizeof(T);
  return bytes < 64 ? (uint64_t{1} << bytes) - 1 : ~uint64_t{0};
}
#elif defined(__AVX2__)
template <typename T>
[[gnu::always_inline]] inline __m256i MaskOfFirst(int64_t count) {
  const auto words = static_cast<int32_t>(count * sizeof(T) / 4);
  return reinterpret_cast<__m256i>(Vec<int32_t>{0, 1, 2, 3, 4, 5, 6, 7} < words);
}
#endif

// GCC's ASan does not check masked loads and stores, so this reads the two ends of one for it.
template <typename T>
[[gnu::always_inline]] inline void ShowLanesToSanitizer([[maybe_unused]] const T* first,
                                                        [[maybe_unused]] int64_t count) {
#if defined(__SANITIZE_ADDRESS__) && defined(__AVX2__)
  if (count <= 0) return;
  const auto* bytes = reinterpret_cast<const volatile char*>(first);
  [[maybe_unused]] const char start = bytes[0];
  [[maybe_unused]] const char end = bytes[(count < kLanes<T> ? count : kLanes<T>)*sizeof(T) - 1];
#endif
}

// Reads only the first `count` lanes, from 0 to all of them. The others are zero.
template <typename T>
[[gnu::always_inline]] inline Vec<T> LoadPartial(const T* from, int64_t count) {
  ShowLanesToSanitizer(from, count);
#if defined(__AVX512F__)
  return reinterpret_cast<Vec<T>>(_mm512_maskz_loadu_epi8(MaskOfFirst<T>(count), from));
#else
#ifdef __AVX2__
  if constexpr (sizeof(T) >= 4) {
    return reinterpret_cast<Vec<T>>(
        _mm256_maskload_ps(reinterpret_cast<const float*>(from), MaskOfFirst<T>(count)));
  }
#endif
  Vec<T> value{};
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i < count) value[i] = from[i];
  }
  return value;
#endif
}

// Writes only the first `count` lanes, from 0 to all of them.
template <typename T>
[[gnu::always_inline]] inline void StorePartial(T* to, Vec<T> value, int64_t count) {
  ShowLanesToSanitizer(to, count);
#if defined(__AVX512F__)
  _mm512_mask_storeu_epi8(to, MaskOfFirst<T>(count), reinterpret_cast<__m512i>(value));
#else
#ifdef __AVX2__
  if constexpr (sizeof(T) >= 4) {
    _mm256_maskstore_ps(reinterpret_cast<float*>(to), MaskOfFirst<T>(count),
                        reinterpret_cast<__m256>(value));
    return;
  }
#endif
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i < count) to[i] = value[i];
  }
#endif
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_VECTOR_H_
