// LSTMs and GRUs. The input's share of all gates is one large product. Then each step is a product
// and a launch, in which a thread takes one unit of one sequence. The host never learns the
// lengths, so every step runs, and a sequence that has ended uses it to zero one token of its
// padding.

#include <cstddef>
#include <cstdint>

#include "c/kernels/device/launch.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/recurrent_arrays.h"
#include "c/kernels/math/recurrent_steps.h"
#include "c/kernels/plans/recurrent_plan.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/indices.h"
#include "c/ops/plans/recurrent_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <typename T>
struct OneUnit {
  using Value = T;

  BACKTAPE_HOST_DEVICE T Get(const T* row) const { return row[unit]; }
  BACKTAPE_HOST_DEVICE void Set(T* row, T value) const { row[unit] = value; }

  int64_t unit;
};

struct ScalarLengthBody {
  IndexInput length;
  ValueCheck check;

  BACKTAPE_HOST_DEVICE void operator()(int64_t /*i*/) const {
    if (length[0] != kNoLengths) check.Report(0, length[0]);
  }
};

void CheckLengths(DeviceCall& call, const RecurrentPlan& plan) {
  const size_t input = plan.lengths_input;
  if (call.input(input).rank() > 0) return CheckAllIndices(call, input, plan.steps + 1);
  ForEach(
      call, 1,
      ScalarLengthBody{IndexInput(call, input), call.CheckValues(input, kScalarLengthComplaint)});
}

// Where a thread works in a step. Each sequence's slot is its row.
struct UnitPlace {
  int64_t row, unit, length, token;
};

struct UnitFinder {
  UnitFinder(const DeviceCall& call, const RecurrentPlan& plan)
      : plan(plan),
        width(plan.width),
        lengths(call, plan.lengths_input),
        has_lengths(call.input(plan.lengths_input).rank() > 0) {}

  BACKTAPE_HOST_DEVICE UnitPlace Find(int64_t i, int64_t step) const {
    const auto [row, unit] = width.Divide(i);
    int64_t length = has_lengths ? lengths[row] : plan.steps;
    // Such a length has been reported.
    if (!IsIndexInRange(length, plan.steps + 1)) length = 0;
    return {row, unit, length, plan.Token(row, step, length)};
  }

  RecurrentPlan plan;
  Divisor width;
  IndexInput lengths;
  bool has_lengths;
};

template <typename T>
struct FirstStateBody {
  ArrayOrScalar<T> given;
  T* state;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const { state[i] = given[i]; }
};

template <typename T>
struct StepForwardBody {
  UnitFinder finder;
  RecurrentForwardArrays<T> arrays;
  int64_t step;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const UnitPlace place = finder.Find(i, step);
    const OneUnit<T> unit = {place.unit};
    if (step < place.length) return math::StepForward(unit, arrays, place.row, place.token);
    const int64_t width = arrays.width;
    unit.Set(arrays.y + place.token * width, 0);
    for (int64_t block = 0; block < kGateBlocks; ++block) {
      unit.Set(arrays.gates + (place.token * kGateBlocks + block) * width, 0);
    }
    for (size_t s = 0; s < finder.plan.cell.states; ++s) {
      unit.Set(arrays.previous[s] + place.token * width, 0);
    }
  }
};

// The products add to the states of all sequences, so each takes its upstream gradients anew until
// its last step is reached. A launch for step -1 does only that, for sequences without steps.
template <typename T>
struct StepBackwardBody {
  UnitFinder finder;
  RecurrentBackwardArrays<T> arrays;
  ArrayOrScalar<T> dfinal[2];
  int64_t step;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const UnitPlace place = finder.Find(i, step);
    const OneUnit<T> unit = {place.unit};
    if (step >= place.length - 1) {
      for (size_t s = 0; s < finder.plan.cell.states; ++s) arrays.states[s][i] = dfinal[s][i];
    }
    if (step < 0) return;
    if (step < place.length) return math::StepBackward(unit, arrays, place.row, place.token);
    const int64_t width = arrays.width;
    for (int64_t block = 0; block < kGateBlocks; ++block) {
      unit.Set(arrays.total_dgates + (place.token * kGateBlocks + block) * width, 0);
    }
    for (int64_t block = 0; block < finder.plan.cell.weight_blocks; ++block) {
      unit.Set(arrays.hidden + place.row * arrays.hidden_stride + block * width, 0);
    }
  }
};

template <typename T>
void RunForward(DeviceCall& call, const RecurrentPlan& plan) {
  const int64_t width = plan.width;
  StepForwardBody<T> body = {UnitFinder(call, plan), ForwardArraysOf<T>(call, plan), 0};
  RecurrentForwardArrays<T>& arrays = body.arrays;
  for (size_t s = 0; s < plan.cell.states; ++s) {
    arrays.states[s] = call.output_data<T>(RecurrentCell::kFinal + s);
    ForEach(call, plan.batch * width,
            FirstStateBody<T>{ArrayOrScalarInput<T>(call, RecurrentCell::kInitial + s),
                              arrays.states[s]});
  }
  if (plan.steps == 0) return;

  const int64_t inputs = call.input(RecurrentCell::kX).shape().back();
  const T* weight_ih = call.input_data<T>(RecurrentCell::kWeightIh);
  for (const InputProjection& part : InputProjections(plan.cell)) {
    call.Gemm({.dtype = DTypeOf<T>(),
               .m = plan.batch * plan.steps,
               .n = part.blocks * width,
               .k = inputs,
               .a = {call.input_data<T>(RecurrentCell::kX), inputs},
               .b = {weight_ih + part.first_weight_block * width * inputs, inputs, 0,
                     MatrixOp::kTranspose},
               .c = {arrays.gates + part.first_gate_block * width, kGateBlocks * width}});
  }
  arrays.hidden = call.Temporary<T>(plan.batch * plan.weight_rows);
  arrays.hidden_stride = plan.weight_rows;
  for (; body.step < plan.steps && call.ok(); ++body.step) {
    call.Gemm({.dtype = DTypeOf<T>(),
               .m = plan.batch,
               .n = plan.weight_rows,
               .k = width,
               .a = {arrays.states[0], width},
               .b = {call.input_data<T>(plan.weight_hh_input), width, 0, MatrixOp::kTranspose},
               .c = {arrays.hidden, arrays.hidden_stride}});
    ForEach(call, plan.batch * width, body);
  }
}

template <typename T>
void RunBackward(DeviceCall& call, const RecurrentPlan& plan) {
  const int64_t width = plan.width;
  StepBackwardBody<T> body = {
      UnitFinder(call, plan), BackwardArraysOf<T>(call, plan), {}, plan.steps - 1};
  RecurrentBackwardArrays<T>& arrays = body.arrays;
  for (size_t s = 0; s < plan.cell.states; ++s) {
    arrays.states[s] = call.output_data<T>(RecurrentCell::kOfInitial + s);
    body.dfinal[s] =
        ArrayOrScalarInput<T>(call, RecurrentCell::kUpstream + (RecurrentCell::kFinal + s));
  }
  arrays.hidden = call.Temporary<T>(plan.batch * plan.weight_rows);
  arrays.hidden_stride = plan.weight_rows;
  for (; body.step >= 0 && call.ok(); --body.step) {
    ForEach(call, plan.batch * width, body);
    call.Gemm({.dtype = DTypeOf<T>(),
               .m = plan.batch,
               .n = width,
               .k = plan.weight_rows,
               .a = {arrays.hidden, arrays.hidden_stride},
               .b = {call.input_data<T>(plan.weight_hh_input), width},
               .c = {arrays.states[0], width},
               .accumulate = true});
  }
  ForEach(call, plan.batch * width, body);
}

void RunRecurrent(DeviceCall& call, RecurrentCell cell, bool is_backward) {
  const RecurrentPlan plan(call, cell, is_backward);
  CheckLengths(call, plan);
  if (plan.is_empty()) return;
  Dispatch(FloatTypes{}, call.input(0).dtype(),
           [&]<typename T>() { (is_backward ? RunBackward<T> : RunForward<T>)(call, plan); });
}

void LstmKernel(DeviceCall& call) { RunRecurrent(call, kLstmCell, /*is_backward=*/false); }
void LstmGradKernel(DeviceCall& call) { RunRecurrent(call, kLstmCell, /*is_backward=*/true); }
void GruKernel(DeviceCall& call) { RunRecurrent(call, kGruCell, /*is_backward=*/false); }
void GruGradKernel(DeviceCall& call) { RunRecurrent(call, kGruCell, /*is_backward=*/true); }

}  // namespace

void AddRecurrentGpuKernels(PortableKernelSet& kernels) {
  kernels.Add("Lstm", LstmKernel);
  kernels.Add("LstmGrad", LstmGradKernel);
  kernels.Add("Gru", GruKernel);
  kernels.Add("GruGrad", GruGradKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
