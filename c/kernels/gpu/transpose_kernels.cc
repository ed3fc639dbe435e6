// Transpose.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/plans/transpose_plan.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/transpose_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <typename Word>
struct PermuteBody {
  const Word* from;
  Word* to;
  StridedLayout<1> layout;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    int64_t offset = 0;
    layout.Locate(i, &offset);
    to[i] = from[offset];
  }
};

// Whether the plan swaps the last two axes and no others, and both are long enough for tiles.
bool TransposesMatrices(const TransposePlan& plan) {
  constexpr int64_t kMinSide = 8;
  const int last = plan.rank - 1;
  return (plan.rank == 2 || plan.rank == 3) && plan.input_strides[last - 1] == 1 &&
         plan.input_strides[last] == plan.sizes[last - 1] &&
         std::min(plan.sizes[last - 1], plan.sizes[last]) >= kMinSide;
}

void TransposeKernel(DeviceCall& call) {
  const TransposeAttributes attributes(call.attributes());
  const AbstractTensorHandle& x = call.input(0);
  if (x.num_elements() == 0) return;
  const void* from = call.input_data<void>(0);
  void* to = call.output_data<void>(0);
  const size_t element_size = DTypeSize(x.dtype());
  const TransposePlan plan = PlanTranspose(x.shape(), attributes.perm);
  const int last = plan.rank - 1;
  if (plan.rank == 1) return call.Copy(from, x.num_bytes(), to);
  if (TransposesMatrices(plan)) {
    return TransposeMatrices(call, element_size, plan.rank == 3 ? plan.sizes[0] : 1,
                             plan.sizes[last], plan.sizes[last - 1], from, to);
  }
  // Where the last axis stays last, its elements move several at a time.
  const bool keeps_rows = plan.input_strides[last] == 1;
  const size_t word_size =
      keeps_rows ? WidestWord(plan.sizes[last] * element_size, from, to) : element_size;
  const auto in_words = [&](int64_t elements) {
    return elements * static_cast<int64_t>(element_size) / static_cast<int64_t>(word_size);
  };
  StridedLayout<1> layout{.rank = plan.rank};
  for (int axis = 0; axis < plan.rank; ++axis) {
    layout.axes[last - axis] = {Divisor(plan.sizes[axis]), {in_words(plan.input_strides[axis])}};
  }
  if (keeps_rows) layout.axes[0] = {Divisor(in_words(plan.sizes[last])), {1}};
  DispatchWord(word_size, [&]<typename Word>() {
    ForEach(call, in_words(x.num_elements()),
            PermuteBody<Word>{static_cast<const Word*>(from), static_cast<Word*>(to), layout});
  });
}

}  // namespace

void AddTransposeGpuKernels(PortableKernelSet& kernels) {
  kernels.Add("Transpose", TransposeKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
