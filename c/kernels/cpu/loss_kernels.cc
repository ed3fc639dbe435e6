// CrossEntropy and CTC, on softmax's leaf loops. Threads share out whole examples and sequences.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/device/value_errors.h"
#include "c/kernels/math/ctc_lattice.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/wide_sum.h"
#include "c/kernels/plans/loss_plan.h"
#include "c/kernels/portable/drivers.h"
#include "c/ops/plans/loss_attributes.h"

namespace backtape::internal {
namespace {

constexpr int64_t kLossChunk = int64_t{1} << 14;

using WideIndices = PooledVector<int64_t>;

WideIndices WidenIndices(const KernelCall& call, size_t input) {
  return Dispatch(IndexTypes{}, call.input(input).dtype(), [&]<typename Index>() {
    const Index* indices = call.input_data<Index>(input);
    return WideIndices(indices, indices + call.input(input).num_elements());
  });
}

// One call of CrossEntropy. Smoothed and weighted labels exist only for one chunk of rows at a
// time.
template <typename T>
class CrossEntropyCall {
 public:
  // `indices` is null if the labels are probabilities.
  CrossEntropyCall(const KernelCall& call, const WideIndices* indices)
      : call_(call),
        attributes_(call.attributes()),
        simd_(CpuBackend::Of(call).simd()),
        indices_(indices),
        classes_(call.input(0).shape().back()),
        rows_(NumElements(Sizes(call.input(0).shape(), 0, call.input(0).rank() - 1))),
        weights_(call.input_data<T>(2)),
        weight_stride_(call.input(2).rank()) {}

  void Run() const {
    const bool is_reduced = attributes_.reduction != LossReduction::kNone;
    const Scratch<T> scratch(is_reduced && classes_ > 0 ? rows_ : 0);
    T* losses = is_reduced ? scratch.data() : call_.output_data<T>(0);
    WideSum<double> sum{};
    if (classes_ == 0) {
      if (!is_reduced) std::fill_n(losses, rows_, T{0});
    } else {
      CpuBackend::Of(call_).pool().ForChunks(
          rows_, std::max<int64_t>(1, kLossChunk / classes_),
          [&](int64_t begin, int64_t end) { Chunk(begin, end, losses); });
      for (int64_t i = 0; is_reduced && i < rows_; ++i) sum.Add(losses[i]);
    }
    const double total_weight = TotalWeight();
    *call_.output_data<T>(2) = static_cast<T>(total_weight);
    if (!is_reduced) return;
    const double divisor = attributes_.reduction == LossReduction::kMean ? total_weight : 1;
    *call_.output_data<T>(0) = static_cast<T>(divisor == 0 ? 0 : sum.Total() / divisor);
  }

 private:
  T Weight(int64_t j) const { return weights_[j * weight_stride_]; }
  bool IsIgnored(int64_t i) const { return (*indices_)[i] == attributes_.ignore_index; }
  const SoftmaxLoopsOf<T>& loops() const { return std::get<SoftmaxLoopsOf<T>>(simd_.softmax); }
  const T* Logits(int64_t i) const { return call_.input_data<T>(0) + i * classes_; }
  T* Backprop(int64_t i) const { return call_.output_data<T>(1) + i * classes_; }

  double TotalWeight() const {
    if (indices_ == nullptr) return static_cast<double>(rows_);
    WideSum<double> total{};
    for (int64_t i = 0; i < rows_; ++i) {
      if (!IsIgnored(i)) total.Add(Weight((*indices_)[i]));
    }
    return total.Total();
  }

  void Chunk(int64_t begin, int64_t end, T* losses) const {
    if (indices_ == nullptr) return WithProbabilities(begin, end - begin, losses);
    while (begin < end) {
      int64_t next = begin + 1;
      while (next < end && IsIgnored(next) == IsIgnored(begin)) ++next;
      if (IsIgnored(begin)) {
        Clear(begin, next - begin, losses);
      } else if (attributes_.label_smoothing == 0) {
        WithIndices(begin, next - begin, losses);
      } else {
        WithSmoothedIndices(begin, next - begin, losses);
      }
      begin = next;
    }
  }

  void Clear(int64_t first, int64_t rows, T* losses) const {
    std::fill_n(losses + first, rows, T{0});
    std::fill_n(Backprop(first), rows * classes_, T{0});
  }

  void WithIndices(int64_t first, int64_t rows, T* losses) const {
    loops().sparse_cross_entropy_64(Logits(first), indices_->data() + first, rows, classes_,
                                    losses + first, Backprop(first));
    for (int64_t i = first; i < first + rows; ++i) {
      const T weight = Weight((*indices_)[i]);
      if (weight == 0) {
        Clear(i, 1, losses);
      } else if (weight != 1) {
        losses[i] *= weight;
        Apply(Formula::kMul, {Backprop(i), false}, {&weight, true}, Backprop(i));
      }
    }
  }

  void WithSmoothedIndices(int64_t first, int64_t rows, T* losses) const {
    const auto kept = static_cast<T>(attributes_.KeptPart());
    const auto spread = static_cast<T>(attributes_.SpreadPart(classes_));
    const Scratch<T> targets(rows * classes_);
    for (int64_t i = 0; i < rows; ++i) {
      T* row = targets.data() + i * classes_;
      Apply(Formula::kMul, {&spread, true}, Weights(), row);
      const int64_t label = (*indices_)[first + i];
      row[label] = (kept + spread) * Weight(label);
    }
    loops().cross_entropy(Logits(first), targets.data(), rows, classes_, losses + first,
                          Backprop(first));
  }

  void WithProbabilities(int64_t first, int64_t rows, T* losses) const {
    const T* labels = call_.input_data<T>(1) + first * classes_;
    const bool is_plain = attributes_.label_smoothing == 0 && weight_stride_ == 0 && Weight(0) == 1;
    const Scratch<T> targets(is_plain ? 0 : rows * classes_);
    const auto kept = static_cast<T>(attributes_.KeptPart());
    const auto spread = static_cast<T>(attributes_.SpreadPart(classes_));
    for (int64_t i = 0; !is_plain && i < rows; ++i) {
      T* row = targets.data() + i * classes_;
      Apply(Formula::kMul, {labels + i * classes_, false}, {&kept, true}, row);
      Apply(Formula::kAdd, {row, false}, {&spread, true}, row);
      Apply(Formula::kMul, {row, false}, Weights(), row);
    }
    loops().cross_entropy(Logits(first), is_plain ? labels : targets.data(), rows, classes_,
                          losses + first, Backprop(first));
  }

  LoopInput Weights() const { return {weights_, weight_stride_ == 0}; }

  // An elementwise op along one row.
  void Apply(Formula op, LoopInput x, LoopInput y, T* row) const {
    const LoopInput inputs[] = {x, y};
    simd_.elementwise.Of(op, DTypeOf<T>())(inputs, row, classes_);
  }

  const KernelCall& call_;
  const CrossEntropyAttributes attributes_;
  const SimdKernels& simd_;
  const WideIndices* indices_;
  const int64_t classes_, rows_;
  const T* weights_;
  // 0 if one weight serves all classes.
  const int64_t weight_stride_;
};

absl::Status ReducedCrossEntropyKernel(const KernelCall& call) {
  const bool has_indices = kIndexTypes.Contains(call.input(1).dtype());
  const WideIndices indices = has_indices ? WidenIndices(call, 1) : WideIndices();
  const int64_t ignore_index = CrossEntropyAttributes(call.attributes()).ignore_index;
  const int64_t classes = call.input(0).shape().back();
  const auto bad = std::ranges::find_if(indices, [&](int64_t label) {
    return label != ignore_index && !IsIndexInRange(label, classes);
  });
  if (bad != indices.end()) {
    return BadValue("labels", call.input(1).shape(), bad - indices.begin(), *bad, kBadClassIndex);
  }
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    CrossEntropyCall<T>(call, has_indices ? &indices : nullptr).Run();
  });
  return absl::OkStatus();
}

// The integer inputs of a call of CTC.
struct CtcSequences {
  explicit CtcSequences(const KernelCall& call)
      : plan(call.input(kCtcLogits).shape(), call.input(kCtcLabels).shape(),
             CtcAttributes(call.attributes())),
        labels(WidenIndices(call, kCtcLabels)),
        logit_length(WidenIndices(call, kCtcLogitLength)),
        label_length(WidenIndices(call, kCtcLabelLength)) {}

  absl::Status Check() const {
    const Shape labels_shape = {plan.batch, plan.max_labels};
    for (int64_t n = 0; n < plan.batch; ++n) {
      if (!IsIndexInRange(logit_length[n], plan.max_frames + 1)) {
        return BadValue("logit_length", {plan.batch}, n, logit_length[n], kBadLogitLength);
      }
      if (!IsIndexInRange(label_length[n], plan.max_labels + 1)) {
        return BadValue("label_length", {plan.batch}, n, label_length[n], kBadLabelLength);
      }
      const int64_t first = n * plan.max_labels;
      for (int64_t i = first; i < first + label_length[n]; ++i) {
        if (!IsIndexInRange(labels[i], plan.classes)) {
          return IndexOutOfRange("labels", labels_shape, i, labels[i], plan.classes);
        }
        if (labels[i] == plan.blank) {
          return BadValue("labels", labels_shape, i, labels[i], kBlankLabel);
        }
      }
    }
    return absl::OkStatus();
  }

  CtcPlan plan;
  WideIndices labels, logit_length, label_length;
};

// Returns the loss of sequence `n`, and writes its frames of `output`: the gradient, differentiated
// along the directions.
template <typename T>
double AlignSequence(const SimdKernels& simd, const CtcSequences& sequences, int64_t n,
                     const T* logits, const CtcDirections<T>& directions, T* output) {
  constexpr host_build::TeamOfOne kTeam;
  const CtcPlan& plan = sequences.plan;
  const int64_t frames = sequences.logit_length[n];
  const auto frame = [&](int64_t t) { return n * plan.sequence_stride + t * plan.frame_stride; };
  const CtcSizes sizes(frames, sequences.label_length[n], directions.terms());
  const Scratch<CtcState> states(sizes.states);
  const Scratch<T> shares(sizes.shares);
  const Scratch<double> two_frames(sizes.two_frames);
  const Scratch<double> prefixes(sizes.prefixes);
  const CtcLattice<T> lattice = {.frames = frames,
                                 .num_labels = sequences.label_length[n],
                                 .first_element = frame(0),
                                 .frame_stride = plan.frame_stride,
                                 .directions = directions,
                                 .states = states.data(),
                                 .shares = shares.data(),
                                 .two_frames = two_frames.data(),
                                 .prefixes = prefixes.data()};

  const auto log_softmax = std::get<SoftmaxLoopsOf<T>>(simd.softmax).log_softmax;
  for (int64_t t = 0; t < frames; ++t) {
    log_softmax(logits + frame(t), 1, plan.classes, output + frame(t));
  }
  const double loss =
      lattice.Forward(kTeam, sequences.labels.data(), n * plan.max_labels, plan.blank, output);

  const int64_t frames_with_gradient = loss == math::kInfinity<double> ? 0 : frames;
  const ElementwiseLoop exp = simd.elementwise.Of(Formula::kExp, DTypeOf<T>());
  for (int64_t t = 0; t < frames_with_gradient; ++t) {
    const LoopInput logs = {output + frame(t), false};
    exp(&logs, output + frame(t), plan.classes);
    DifferentiateSoftmax(kTeam, directions, frame(t), plan.classes, output);
  }
  for (int64_t t = frames_with_gradient; t < plan.max_frames; ++t) {
    std::fill_n(output + frame(t), plan.classes, T{0});
  }
  if (frames_with_gradient > 0) lattice.SubtractOccupancies(kTeam, output);
  return loss;
}

// CtcLoss, or CtcLossDerivative if there are directions.
absl::Status CtcKernel(const KernelCall& call) {
  const CtcSequences sequences(call);
  BACKTAPE_RETURN_IF_ERROR(sequences.Check());
  const CpuBackend& backend = CpuBackend::Of(call);
  const SimdKernels& simd = backend.simd();
  const CtcPlan& plan = sequences.plan;
  const int64_t chunk = std::max<int64_t>(1, kLossChunk / (plan.max_frames + 1) / plan.classes / 8);
  Dispatch(FloatTypes{}, call.input(kCtcLogits).dtype(), [&]<typename T>() {
    CtcDirections<T> directions = {};
    for (size_t i = kCtcDirections; i < call.num_inputs(); ++i) {
      directions.tensors[directions.count++] = call.input_data<T>(i);
    }
    const bool gives_loss = directions.count == 0;
    backend.pool().ForChunks(plan.batch, chunk, [&](int64_t begin, int64_t end) {
      for (int64_t n = begin; n < end; ++n) {
        const double loss = AlignSequence(simd, sequences, n, call.input_data<T>(kCtcLogits),
                                          directions, call.output_data<T>(gives_loss ? 1 : 0));
        if (gives_loss) call.output_data<T>(0)[n] = static_cast<T>(loss);
      }
    });
  });
  return absl::OkStatus();
}

}  // namespace

void AddLossCpuKernels(KernelSet& kernels) {
  kernels.Add("CrossEntropy", ReducedCrossEntropyKernel);
  kernels.Add("CtcLoss", CtcKernel);
  kernels.Add("CtcLossDerivative", CtcKernel);
}

}  // namespace backtape::internal
