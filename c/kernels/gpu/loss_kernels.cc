// CrossEntropy and CTC. Each example, frame and sequence has a team of threads.

#include <cstddef>
#include <cstdint>

#include "c/kernels/device/value_errors.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/gpu/softmax_row.h"
#include "c/kernels/math/ctc_lattice.h"
#include "c/kernels/math/math.h"
#include "c/kernels/plans/loss_plan.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/indices.h"
#include "c/kernels/portable/reduce.h"
#include "c/ops/plans/loss_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// An example's labels after smoothing and weighting, each of which is worked out as it is read.
template <typename T>
struct ClassTargets {
  BACKTAPE_HOST_DEVICE T Weight(int64_t j) const {
    return weights != nullptr ? weights[j] : common_weight.Read();
  }
  BACKTAPE_HOST_DEVICE T operator[](int64_t j) const {
    const T label = probabilities != nullptr ? probabilities[j] : static_cast<T>(j == index);
    return (label * kept + spread) * Weight(j);
  }

  // Null if `common_weight` serves all classes.
  const T* weights;
  ScalarInput<T> common_weight;
  T kept, spread;
  // Null if the label is `index`.
  const T* probabilities;
  int64_t index;
};

struct LossAndWeight {
  double loss, weight;
};

template <typename T>
struct ExampleLossBody {
  const T* logits;
  int64_t classes;
  // For the first example.
  ClassTargets<T> first_targets;
  bool has_indices;
  IndexInput indices;
  int64_t ignore_index;
  ValueCheck check;
  LossAndWeight* examples;
  // Null if the losses are reduced.
  T* losses;
  T* backprop;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t i) const {
    const int64_t first = i * classes;
    ClassTargets<T> targets = first_targets;
    bool counts = true;
    if (has_indices) {
      targets.index = indices[i];
      const bool is_ignored = targets.index == ignore_index;
      counts = !is_ignored && IsIndexInRange(targets.index, classes);
      if (!is_ignored && !counts && team.rank() == 0) check.Report(i, targets.index);
    } else {
      targets.probabilities += first;
    }
    LossAndWeight example = {0, 0};
    if (counts) {
      example.loss = RowCrossEntropy(team, logits + first, targets, classes, backprop + first);
      example.weight = has_indices ? targets.Weight(targets.index) : 1;
    } else {
      for (int64_t j = team.rank(); j < classes; j += team.size()) backprop[first + j] = 0;
    }
    if (team.rank() != 0) return;
    examples[i] = example;
    if (losses != nullptr) losses[i] = static_cast<T>(example.loss);
  }
};

template <typename T>
struct TotalLossFold {
  using Accumulator = LossAndWeight;

  const LossAndWeight* examples;
  LossReduction reduction;
  T* loss;
  T* total_weight;

  BACKTAPE_HOST_DEVICE Accumulator Identity() const { return {0, 0}; }
  BACKTAPE_HOST_DEVICE Accumulator Load(int64_t offset, int64_t /*position*/) const {
    return examples[offset];
  }
  BACKTAPE_HOST_DEVICE Accumulator Combine(Accumulator a, Accumulator b) const {
    return {a.loss + b.loss, a.weight + b.weight};
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t /*offset*/, Accumulator total) const {
    *total_weight = static_cast<T>(total.weight);
    if (reduction == LossReduction::kNone) return;
    const double divisor = reduction == LossReduction::kMean ? total.weight : 1;
    *loss = static_cast<T>(divisor == 0 ? 0 : total.loss / divisor);
  }
};

void ReducedCrossEntropyKernel(DeviceCall& call) {
  const CrossEntropyAttributes attributes(call.attributes());
  const Shape& shape = call.input(0).shape();
  const int64_t classes = shape.back();
  const int64_t rows = NumElements(Sizes(shape, 0, shape.size() - 1));
  const bool has_indices = kIndexTypes.Contains(call.input(1).dtype());
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    T* loss = call.output_data<T>(0);
    if (classes == 0 && !has_indices) {
      // Both inputs are empty, and may have more rows than any memory has room for.
      ForEach(call, call.output(0).num_elements(), FillBody<T>{loss, 0});
      return ForEach(call, 1, FillBody<T>{call.output_data<T>(2), static_cast<T>(rows)});
    }
    auto* examples = call.Temporary<LossAndWeight>(rows);
    ClassTargets<T> targets = {.kept = static_cast<T>(attributes.KeptPart()),
                               .spread = static_cast<T>(attributes.SpreadPart(classes))};
    if (call.input(2).rank() == 0) {
      targets.common_weight = call.Scalar<T>(2);
    } else {
      targets.weights = call.input_data<T>(2);
    }
    if (!has_indices) targets.probabilities = call.input_data<T>(1);
    ForEachRow(call, rows, classes,
               ExampleLossBody<T>{call.input_data<T>(0), classes, targets, has_indices,
                                  IndexInput(call, 1), attributes.ignore_index,
                                  call.CheckValues(1, kBadClassIndex), examples,
                                  attributes.reduction == LossReduction::kNone ? loss : nullptr,
                                  call.output_data<T>(1)});
    ReduceAxis(call, {1, rows, 1},
               TotalLossFold<T>{examples, attributes.reduction, loss, call.output_data<T>(2)});
  });
}

struct CtcLengths {
  int64_t frames, labels;
};

// Checks each sequence, and gives the lengths to go by. Those of a bad sequence are 0.
struct CtcCheckBody {
  CtcPlan plan;
  IndexInput labels, logit_length, label_length;
  ValueCheck is_class, is_not_blank, fits_frames, fits_labels;
  CtcLengths* lengths;

  BACKTAPE_HOST_DEVICE void operator()(int64_t n) const {
    lengths[n] = {0, 0};
    const CtcLengths given = {logit_length[n], label_length[n]};
    if (!IsIndexInRange(given.frames, plan.max_frames + 1)) {
      return fits_frames.Report(n, given.frames);
    }
    if (!IsIndexInRange(given.labels, plan.max_labels + 1)) {
      return fits_labels.Report(n, given.labels);
    }
    const int64_t first = n * plan.max_labels;
    for (int64_t i = first; i < first + given.labels; ++i) {
      if (!is_class.Accepts(i, labels[i])) return;
      if (labels[i] == plan.blank) return is_not_blank.Report(i, plan.blank);
    }
    lengths[n] = given;
  }
};

// What the stages of CTC share.
template <typename T>
struct CtcBatch {
  BACKTAPE_HOST_DEVICE CtcLattice<T> Lattice(int64_t n) const {
    return {lengths[n].frames,
            lengths[n].labels,
            n * plan.sequence_stride,
            plan.frame_stride,
            directions,
            states + n * sizes.states,
            shares + n * sizes.shares,
            two_frames + n * sizes.two_frames,
            prefixes + n * sizes.prefixes};
  }

  CtcPlan plan;
  CtcDirections<T> directions;
  CtcLengths* lengths;
  // Per sequence.
  CtcSizes sizes;
  CtcState* states;
  T* shares;
  double* two_frames;
  double* prefixes;
  // Holds the log of the softmax, then the softmax, and at last the result.
  T* output;
};

// It leaves a sequence whose loss is infinite without frames, so that its gradient is 0.
template <typename T>
struct CtcForwardBody {
  CtcBatch<T> batch;
  IndexInput labels;
  // May be null.
  T* losses;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t n) const {
    const double loss = batch.Lattice(n).Forward(team, labels, n * batch.plan.max_labels,
                                                 batch.plan.blank, batch.output);
    // All threads have read the lengths before one of them changes those.
    team.Reduce(0.0, AddDoubles{});
    if (team.rank() != 0) return;
    if (losses != nullptr) losses[n] = static_cast<T>(loss);
    if (loss == math::kInfinity<double>) batch.lengths[n].frames = 0;
  }
};

template <typename T>
struct CtcFrameBody {
  CtcBatch<T> batch;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t task) const {
    const CtcPlan& plan = batch.plan;
    const int64_t n = task / plan.max_frames;
    const int64_t t = task % plan.max_frames;
    const int64_t first = n * plan.sequence_stride + t * plan.frame_stride;
    const bool is_padding = t >= batch.lengths[n].frames;
    for (int64_t i = first + team.rank(); i < first + plan.classes; i += team.size()) {
      batch.output[i] = is_padding ? 0 : math::Exp(batch.output[i]);
    }
    if (!is_padding)
      DifferentiateSoftmax(team, batch.directions, first, plan.classes, batch.output);
  }
};

template <typename T>
struct CtcBackwardBody {
  CtcBatch<T> batch;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t n) const {
    if (batch.lengths[n].frames > 0) batch.Lattice(n).SubtractOccupancies(team, batch.output);
  }
};

template <typename T>
void AlignBatch(DeviceCall& call, const CtcPlan& plan, CtcLengths* lengths) {
  CtcDirections<T> directions = {};
  for (size_t i = kCtcDirections; i < call.num_inputs(); ++i) {
    directions.tensors[directions.count++] = call.input_data<T>(i);
  }
  const bool gives_loss = directions.count == 0;
  const CtcSizes sizes(plan.max_frames, plan.max_labels, directions.terms());
  const CtcBatch<T> batch = {plan,
                             directions,
                             lengths,
                             sizes,
                             call.Temporary<CtcState>(plan.batch * sizes.states),
                             call.Temporary<T>(plan.batch * sizes.shares),
                             call.Temporary<double>(plan.batch * sizes.two_frames),
                             call.Temporary<double>(plan.batch * sizes.prefixes),
                             call.output_data<T>(gives_loss ? 1 : 0)};
  const int64_t all_frames = plan.batch * plan.max_frames;
  // A cell costs as much as several elements of a row, so this asks for a thread per state.
  const int64_t columns = 8 * sizes.states;
  ForEachRow(call, all_frames, plan.classes,
             SoftmaxBody<T, /*kLogarithm=*/true>{call.input_data<T>(kCtcLogits), plan.classes,
                                                 batch.output});
  ForEachRow(call, plan.batch, columns,
             CtcForwardBody<T>{batch, IndexInput(call, kCtcLabels),
                               gives_loss ? call.output_data<T>(0) : nullptr});
  ForEachRow(call, all_frames, plan.classes, CtcFrameBody<T>{batch});
  ForEachRow(call, plan.batch, columns, CtcBackwardBody<T>{batch});
}

// CtcLoss, or CtcLossDerivative if there are directions.
void CtcKernel(DeviceCall& call) {
  const CtcPlan plan(call.input(kCtcLogits).shape(), call.input(kCtcLabels).shape(),
                     CtcAttributes(call.attributes()));
  if (plan.batch == 0) return;
  auto* lengths = call.Temporary<CtcLengths>(plan.batch);
  ForEach(
      call, plan.batch,
      CtcCheckBody{plan, IndexInput(call, kCtcLabels), IndexInput(call, kCtcLogitLength),
                   IndexInput(call, kCtcLabelLength), call.CheckIndices(kCtcLabels, plan.classes),
                   call.CheckValues(kCtcLabels, kBlankLabel),
                   call.CheckValues(kCtcLogitLength, kBadLogitLength),
                   call.CheckValues(kCtcLabelLength, kBadLabelLength), lengths});
  Dispatch(FloatTypes{}, call.input(kCtcLogits).dtype(),
           [&]<typename T>() { AlignBatch<T>(call, plan, lengths); });
}

}  // namespace

void AddLossGpuKernels(PortableKernelSet& kernels) {
  kernels.Add("CrossEntropy", ReducedCrossEntropyKernel, {.host_scalars = InputBit(2)});
  kernels.Add("CtcLoss", CtcKernel);
  kernels.Add("CtcLossDerivative", CtcKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
