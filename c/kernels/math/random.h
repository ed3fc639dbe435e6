// Counter-based random numbers, for every device.
//
// Block i of a draw is Philox of the counter i under the draw's key. It gives the draw's next four
// floats or two doubles. Normal numbers come from neighbouring pairs of uniform ones.

#ifndef BACKTAPE_C_KERNELS_MATH_RANDOM_H_
#define BACKTAPE_C_KERNELS_MATH_RANDOM_H_

#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "c/kernels/math/host_device.h"

namespace backtape::internal {

// The finaliser of SplitMix64: a bijection in which each input bit affects every output bit.
BACKTAPE_HOST_DEVICE constexpr uint64_t MixBits(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Returns the key for `state`, which is a seed and a counter, and counts the draw. Under one seed,
// no two counters have the same key.
BACKTAPE_HOST_DEVICE constexpr int64_t TakeRandomKey(int64_t* state) {
  constexpr uint64_t kOddStep = 0x9e3779b97f4a7c15;
  const auto seed = static_cast<uint64_t>(state[0]);
  const auto counter = static_cast<uint64_t>(state[1]);
  state[1] = static_cast<int64_t>(counter + 1);
  return static_cast<int64_t>(MixBits(MixBits(seed + kOddStep) + counter * kOddStep));
}

// A word is the low half of a uint64_t, or of each lane of a vector of them. The high half means
// nothing.
template <typename Word>
struct PhiloxBlock {
  Word w0, w1, w2, w3;
};

// The full product of a word and a constant.
struct MultiplyWord {
  BACKTAPE_HOST_DEVICE constexpr uint64_t operator()(uint64_t word, uint32_t factor) const {
    return uint64_t{static_cast<uint32_t>(word)} * factor;
  }
};

// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011). The
// key's first word is the low half of `key`.
template <typename Word, typename Multiply = MultiplyWord>
BACKTAPE_HOST_DEVICE constexpr PhiloxBlock<Word> Philox(PhiloxBlock<Word> x, uint64_t key,
                                                        Multiply multiply = {}) {
  uint64_t key0 = key;
  uint64_t key1 = key >> 32;
  for (int round = 0; round < 10; ++round) {
    const Word product0 = multiply(x.w0, 0xd2511f53);
    const Word product1 = multiply(x.w2, 0xcd9e8d57);
    x = {(product1 >> 32) ^ x.w1 ^ key0, product1, (product0 >> 32) ^ x.w3 ^ key1, product0};
    key0 += 0x9e3779b9;
    key1 += 0xbb67ae85;
  }
  return x;
}

// The counter of the draw's block number `block`.
template <typename Word>
BACKTAPE_HOST_DEVICE constexpr PhiloxBlock<Word> BlockCounter(Word block) {
  return {block, block >> 32, Word{}, Word{}};
}

// Every multiple of 2^-24, or of 2^-53, in [0, 1) is equally likely. Conversions are from int32,
// which every vector instruction set has.
BACKTAPE_HOST_DEVICE constexpr float UniformFloat(uint32_t bits) {
  return static_cast<float>(static_cast<int32_t>(bits >> 8)) * 0x1p-24F;
}
BACKTAPE_HOST_DEVICE constexpr double UniformDouble(uint32_t high, uint32_t low) {
  return static_cast<int32_t>(high >> 5) * 0x1p-27 + static_cast<int32_t>(low >> 6) * 0x1p-53;
}

template <typename T>
inline constexpr int kNumbersPerBlock = 4 * sizeof(uint32_t) / sizeof(T);

// Number `i` of a run of blocks, whose words are in order in `words`.
template <typename T>
BACKTAPE_HOST_DEVICE constexpr T UniformAt(const uint32_t* words, int64_t i) {
  if constexpr (std::is_same_v<T, float>) {
    return UniformFloat(words[i]);
  } else {
    return UniformDouble(words[2 * i], words[2 * i + 1]);
  }
}

// Drops an element whose word gives a uniform float below the rate.
template <typename T>
class DropoutRule {
 public:
  explicit DropoutRule(double rate)
      : least_kept_(static_cast<int32_t>(std::ceil(rate * 0x1p24))),
        gain_(static_cast<T>(rate < 1 ? 1 / (1 - rate) : 0)) {}

  BACKTAPE_HOST_DEVICE T operator()(T x, uint32_t word) const {
    return (static_cast<int32_t>(word >> 8) < least_kept_ ? 0 : x) * gain_;
  }

 private:
  int32_t least_kept_;
  T gain_;
};

// The Box-Muller transform turns the uniform pair (u, v) into the normal pair
//
//   NormalPair(Sqrt(SquaredRadius(Log(RadiusArgument(u)))), v, pair)
//
// It comes in steps so that each device can bring its own logarithm and square root.

// In (0, 1], so that the radius is finite.
template <typename V>
BACKTAPE_HOST_DEVICE constexpr V RadiusArgument(V u) {
  return 1 - u;
}

template <typename V>
BACKTAPE_HOST_DEVICE constexpr V SquaredRadius(V logarithm) {
  return -2 * logarithm;
}

// Writes the point at `radius` and the angle 2 pi (v - 1/2).
template <typename T>
BACKTAPE_HOST_DEVICE constexpr void NormalPair(T radius, T v, T* pair) {
  // Half the angle is within pi / 2, where this many terms of Taylor's series are exact to
  // rounding.
  constexpr int kTerms = std::is_same_v<T, float> ? 6 : 11;
  const T half = std::numbers::pi_v<T> * (v - T{0.5});
  const T square = half * half;
  T sine = 1;
  T cosine = 1;
  for (int k = kTerms; k > 0; --k) {
    sine = 1 - sine * square * (1 / static_cast<T>(2 * k * (2 * k + 1)));
    cosine = 1 - cosine * square * (1 / static_cast<T>(2 * k * (2 * k - 1)));
  }
  sine *= half;
  pair[0] = radius * (cosine - sine) * (cosine + sine);
  pair[1] = radius * 2 * sine * cosine;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_RANDOM_H_
