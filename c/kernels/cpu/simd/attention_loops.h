// The parts of attention between its matrix products, which each instruction set provides.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_ATTENTION_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_ATTENTION_LOOPS_H_

#include <cstdint>
#include <tuple>

namespace backtape::internal {

// A block of scores has a row of this length for each key, and a column for each query. So a
// softmax runs down the lanes of vectors, and never across them.
inline constexpr int64_t kBlockQueries = 32;

template <typename T>
struct ScoreBlock {
  int64_t keys;
  // Columns beyond these are initialised, and mean nothing.
  int64_t queries;
  // Column i sees the keys up to `last_key` + i.
  int64_t last_key;
  T scale;
};

template <typename T>
struct AttentionLoops {
  // Turns dot products into weights. `bias` is null or a block, in which -inf hides a key.
  void (*softmax)(const ScoreBlock<T>& block, const T* bias, T* scores);
  // Turns the gradients of the weights into those of the dot products.
  void (*softmax_gradient)(const ScoreBlock<T>& block, const T* weights, T* gradients);
};

using AllAttentionLoops = std::tuple<AttentionLoops<float>, AttentionLoops<double>>;

// Defined in each variant.
void FillAttentionLoops(AllAttentionLoops& loops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_ATTENTION_LOOPS_H_
