#include "c/kernels/cpu/simd/random_loops.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/cpu/simd/vector_math.h"
#include "c/kernels/math/random.h"

// GCC 12 warns about the deliberately undefined operands in its own AVX-512 intrinsics.
#if defined(__AVX512F__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

namespace backtape::internal {
namespace {

// Numbers are made in whole batches, so that the last of a draw take the same path as the others.
constexpr int kBatchBlocks = 32;

template <typename T>
constexpr int kBatchSize = kBatchBlocks * kNumbersPerBlock<T>;

using Words = Vec<uint64_t>;

// `MultiplyWord` in each lane. GCC does not find the instruction by itself.
Words MultiplyWords(Words words, uint32_t factor) {
  const Words factors = Broadcast(uint64_t{factor});
#if defined(__AVX512F__)
  return Words(_mm512_mul_epu32(__m512i(words), __m512i(factors)));
#elif defined(__AVX2__)
  return Words(_mm256_mul_epu32(__m256i(words), __m256i(factors)));
#elif defined(__SSE2__)
  return Words(_mm_mul_epu32(__m128i(words), __m128i(factors)));
#else
  return (words & 0xffffffff) * factors;
#endif
}

// Writes the four words of each block of a batch.
void BitsBatch(uint64_t key, uint64_t first_block, uint32_t* words) {
  Words blocks{};
  for (int lane = 0; lane < kLanes<uint64_t>; ++lane) blocks[lane] = first_block + lane;
  // The first and the second half of each block.
  uint64_t halves[2][kBatchBlocks];
  for (int64_t i = 0; i < kBatchBlocks; i += kLanes<uint64_t>) {
    const PhiloxBlock<Words> bits =
        Philox(BlockCounter(blocks + i), key,
               [](Words x, uint32_t factor) { return MultiplyWords(x, factor); });
    Store(halves[0] + i, (bits.w0 & 0xffffffff) | bits.w1 << 32);
    Store(halves[1] + i, (bits.w2 & 0xffffffff) | bits.w3 << 32);
  }
  static_assert(std::endian::native == std::endian::little);
  for (int64_t i = 0; i < kBatchBlocks; ++i) {
    std::memcpy(words + 4 * i, &halves[0][i], sizeof(uint64_t));
    std::memcpy(words + 4 * i + 2, &halves[1][i], sizeof(uint64_t));
  }
}

template <typename T>
[[gnu::noinline]] void UniformBatch(uint64_t key, uint64_t first_block, T* batch) {
  uint32_t words[4 * kBatchBlocks];
  BitsBatch(key, first_block, words);
  for (int64_t i = 0; i < kBatchSize<T>; ++i) batch[i] = UniformAt<T>(words, i);
}

template <typename T>
[[gnu::noinline]] void NormalBatch(uint64_t key, uint64_t first_block, T* batch) {
  constexpr int64_t kPairs = kBatchSize<T> / 2;
  UniformBatch(key, first_block, batch);
  T radii[kPairs];
  for (int64_t i = 0; i < kPairs; ++i) radii[i] = RadiusArgument(batch[2 * i]);
  for (int64_t i = 0; i < kPairs; i += kLanes<T>) {
    Store(radii + i, math::Sqrt(SquaredRadius(math::Log(Load(radii + i)))));
  }
  for (int64_t i = 0; i < kPairs; ++i) NormalPair(radii[i], batch[2 * i + 1], batch + 2 * i);
}

template <typename T, void (*kMakeBatch)(uint64_t, uint64_t, T*)>
void Draw(uint64_t key, int64_t begin, int64_t end, T* output) {
  for (; begin + kBatchSize<T> <= end; begin += kBatchSize<T>) {
    kMakeBatch(key, begin / kNumbersPerBlock<T>, output + begin);
  }
  if (begin == end) return;
  T batch[kBatchSize<T>];
  kMakeBatch(key, begin / kNumbersPerBlock<T>, batch);
  std::copy_n(batch, end - begin, output + begin);
}

template <typename T>
void Dropout(uint64_t key, int64_t begin, int64_t end, double rate, const T* x, T* output) {
  const DropoutRule<T> rule(rate);
  uint32_t words[kBatchSize<float>];
  for (; begin < end; begin += kBatchSize<float>) {
    BitsBatch(key, begin / kNumbersPerBlock<float>, words);
    // A whole batch that overlaps nothing, which the compiler turns into vectors.
    T batch[kBatchSize<float>] = {};
    const int64_t count = std::min<int64_t>(kBatchSize<float>, end - begin);
    std::copy_n(x + begin, count, batch);
    for (int i = 0; i < kBatchSize<float>; ++i) batch[i] = rule(batch[i], words[i]);
    std::copy_n(batch, count, output + begin);
  }
}

template <typename T>
RandomLoopsOf<T> LoopsOf() {
  return {Draw<T, UniformBatch<T>>, Draw<T, NormalBatch<T>>, Dropout<T>};
}

}  // namespace

void FillRandomLoops(RandomLoops& loops) { loops = {LoopsOf<float>(), LoopsOf<double>()}; }

}  // namespace backtape::internal
