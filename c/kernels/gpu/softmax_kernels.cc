// Softmax, LogSoftmax, their gradients' ops and the losses. Each row has a team of threads.

#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/gpu/softmax_row.h"
#include "c/kernels/math/cross_entropy.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/math/row_differences.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/indices.h"
#include "c/kernels/portable/reduce.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <bool kLogarithm>
void SoftmaxKernel(DeviceCall& call) {
  const AbstractTensorHandle& logits = call.input(0);
  if (logits.num_elements() == 0) return;
  const int64_t classes = logits.shape().back();
  Dispatch(FloatTypes{}, logits.dtype(), [&]<typename T>() {
    ForEachRow(call, logits.num_elements() / classes, classes,
               SoftmaxBody<T, kLogarithm>{call.input_data<T>(0), classes, call.output_data<T>(0)});
  });
}

template <typename T, RowDifference kKind>
struct RowDifferenceBody {
  const T* values;
  const T* weights;
  int64_t classes;
  T* output;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t row) const {
    const int64_t first = row * classes + team.rank();
    const int64_t end = (row + 1) * classes;
    double sizes = 0;
    for (int64_t i = first; i < end; i += team.size()) sizes += math::Abs(weights[i]);
    sizes = team.Reduce(sizes, CombineBy<SumReducer<double>>{});
    DifferenceSums<kKind> sums{};
    for (int64_t i = first; i < end; i += team.size()) sums.Add(values[i], weights[i], sizes);
    sums = team.Reduce(sums, CombineBy<SumReducer<double>>{});
    for (int64_t i = first; i < end; i += team.size()) {
      output[i] = static_cast<T>(sums.Result(values[i], weights[i], sizes));
    }
  }
};

template <RowDifference kKind>
void RowDifferenceKernel(DeviceCall& call) {
  const AbstractTensorHandle& values = call.input(0);
  if (values.num_elements() == 0) return;
  const int64_t classes = values.shape().back();
  Dispatch(FloatTypes{}, values.dtype(), [&]<typename T>() {
    ForEachRow(call, values.num_elements() / classes, classes,
               RowDifferenceBody<T, kKind>{call.input_data<T>(0), call.input_data<T>(1), classes,
                                           call.output_data<T>(0)});
  });
}

template <typename T>
struct CrossEntropyBody {
  const T* logits;
  const T* all_labels;
  int64_t classes;
  T* loss;
  T* backprop;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t i) const {
    const int64_t first = i * classes;
    const double total =
        RowCrossEntropy(team, logits + first, all_labels + first, classes, backprop + first);
    if (team.rank() == 0) loss[i] = static_cast<T>(total);
  }
};

void CrossEntropyKernel(DeviceCall& call) {
  const int64_t classes = call.input(0).shape().back();
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    ForEachRow(call, call.output(0).num_elements(), classes,
               CrossEntropyBody<T>{call.input_data<T>(0), call.input_data<T>(1), classes,
                                   call.output_data<T>(0), call.output_data<T>(1)});
  });
}

template <typename T>
struct SparseCrossEntropyBody {
  const T* logits;
  IndexInput labels;
  ValueCheck check;
  int64_t classes;
  T* loss;
  T* backprop;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t i) const {
    const SoftmaxRow<T> row(team, logits + i * classes, classes);
    const int64_t label = labels[i];
    if (team.rank() == 0) {
      loss[i] = check.Accepts(i, label) ? row.log_total - row.Shifted(label) : T{0};
    }
    for (int64_t j = team.rank(); j < classes; j += team.size()) {
      const T own_label = j == label ? 1 : 0;
      const CrossEntropyRow<T> sums = {1, 1 - own_label, row.other_probabilities};
      backprop[i * classes + j] = sums.Gradient(own_label, row.Probability(j));
    }
  }
};

void SparseCrossEntropyKernel(DeviceCall& call) {
  const int64_t classes = call.input(0).shape().back();
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    ForEachRow(call, call.output(0).num_elements(), classes,
               SparseCrossEntropyBody<T>{call.input_data<T>(0), IndexInput(call, 1),
                                         call.CheckIndices(1, classes), classes,
                                         call.output_data<T>(0), call.output_data<T>(1)});
  });
}

}  // namespace

void AddSoftmaxGpuKernels(PortableKernelSet& kernels) {
  constexpr PortableOptions kOverEither = {.may_overwrite = InputBit(0) | InputBit(1)};
  kernels.Add("Softmax", SoftmaxKernel</*kLogarithm=*/false>, {.may_overwrite = InputBit(0)});
  kernels.Add("LogSoftmax", SoftmaxKernel</*kLogarithm=*/true>, {.may_overwrite = InputBit(0)});
  kernels.Add("CenterRows", RowDifferenceKernel<RowDifference::kCenter>, kOverEither);
  kernels.Add("BalanceRows", RowDifferenceKernel<RowDifference::kBalance>, kOverEither);
  kernels.Add("SoftmaxCrossEntropyWithLogits", CrossEntropyKernel);
  kernels.Add("SparseSoftmaxCrossEntropyWithLogits", SparseCrossEntropyKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
