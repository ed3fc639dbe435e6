// BatchMatMulV2 and Einsum, as strided batches of matrix products. No broadcast is ever stored, and
// Einsum copies a tensor only if its strides do not make matrices.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "c/core/host_allocator.h"
#include "c/core/shape.h"
#include "c/kernels/device/launch.h"
#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/plans/box.h"
#include "c/kernels/portable/box_moves.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/integer_products.h"
#include "c/kernels/portable/reduce.h"
#include "c/ops/plans/einsum_plan.h"
#include "c/ops/plans/matmul_attributes.h"
#include "c/ops/plans/matrix_shapes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <typename T>
struct ScalarProductBody {
  BatchedGemm gemm;

  BACKTAPE_HOST_DEVICE static T Read(const BatchedGemm::Factor& factor, int64_t i) {
    const T value = static_cast<const T*>(factor.data)[i * factor.batch_stride];
    return factor.op == MatrixOp::kAdjoint ? math::Conj(value) : value;
  }
  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    static_cast<T*>(gemm.c.data)[i * gemm.c.batch_stride] = Read(gemm.a, i) * Read(gemm.b, i);
  }
};

void MultiplyBatch(DeviceCall& call, const BatchedGemm& gemm) {
  if (kIntegerTypes.Contains(gemm.dtype)) return MultiplyIntegers(call, gemm);
  // Products of 1 by 1 matrices, as in "ij,ij->ij", would spend all their time on calling GEMM.
  if (gemm.m != 1 || gemm.n != 1 || gemm.k != 1) return call.Gemm(gemm);
  Dispatch(InexactTypes{}, gemm.dtype,
           [&]<typename T>() { ForEach(call, gemm.batch, ScalarProductBody<T>{gemm}); });
}

// An axis along which products repeat, with its strides in the factors and the result.
struct BatchAxis {
  int64_t size, a, b, c;
};

// Outermost first, without axes of size 1, and with neighbours merged where the strides allow.
class BatchAxes {
 public:
  void Append(const BatchAxis& inner) {
    if (inner.size == 1) return;
    BatchAxis* outer = axes_.empty() ? nullptr : &axes_.back();
    if (outer != nullptr && outer->a == inner.a * inner.size && outer->b == inner.b * inner.size &&
        outer->c == inner.c * inner.size) {
      *outer = {outer->size * inner.size, inner.a, inner.b, inner.c};
    } else {
      axes_.push_back(inner);
    }
  }

  // Runs `gemm` at each position, with the longest axis as its batch.
  void Multiply(DeviceCall& call, BatchedGemm gemm) && {
    if (!axes_.empty() && ExtendsRows(gemm, axes_.back())) {
      gemm.m *= axes_.back().size;
      axes_.pop_back();
    }
    if (!axes_.empty()) {
      const auto longest = std::ranges::max_element(axes_, {}, &BatchAxis::size);
      gemm.batch = longest->size;
      gemm.a.batch_stride = longest->a;
      gemm.b.batch_stride = longest->b;
      gemm.c.batch_stride = longest->c;
      axes_.erase(longest);
    }
    Repeat(call, gemm, 0);
  }

 private:
  // Whether the products along `axis` are one taller product.
  static bool ExtendsRows(const BatchedGemm& gemm, const BatchAxis& axis) {
    return gemm.a.op == MatrixOp::kNone && axis.b == 0 && axis.a == gemm.m * gemm.a.row_stride &&
           axis.c == gemm.m * gemm.c.row_stride;
  }

  void Repeat(DeviceCall& call, const BatchedGemm& gemm, size_t depth) const {
    if (depth == axes_.size()) return MultiplyBatch(call, gemm);
    const BatchAxis& axis = axes_[depth];
    const auto bytes = static_cast<int64_t>(DTypeSize(gemm.dtype));
    for (int64_t i = 0; i < axis.size && call.ok(); ++i) {
      BatchedGemm part = gemm;
      part.a.data = static_cast<const std::byte*>(gemm.a.data) + i * axis.a * bytes;
      part.b.data = static_cast<const std::byte*>(gemm.b.data) + i * axis.b * bytes;
      part.c.data = static_cast<std::byte*>(gemm.c.data) + i * axis.c * bytes;
      Repeat(call, part, depth + 1);
    }
  }

  PooledVector<BatchAxis> axes_;
};

void ZeroOutput(DeviceCall& call) {
  FillBox(call, call.output(0).dtype(), nullptr, call.output_data<void>(0),
          Box::Of(call.output(0).shape()));
}

// Finishes a call that has an empty tensor, and tells whether this is one.
bool FinishIfEmpty(DeviceCall& call) {
  const bool is_empty = call.output(0).num_elements() == 0 || call.input(0).num_elements() == 0 ||
                        call.input(call.num_inputs() - 1).num_elements() == 0;
  if (is_empty) ZeroOutput(call);
  return is_empty;
}

void BatchMatMulKernel(DeviceCall& call) {
  if (FinishIfEmpty(call)) return;
  const BatchMatmulAttributes attributes(call.attributes());
  const Shape& x = call.input(0).shape();
  const Shape& result = call.output(0).shape();
  const size_t rank = result.size() - 2;
  const IntList a = BatchStrides(x, rank);
  const IntList b = BatchStrides(call.input(1).shape(), rank);
  const IntList c = BatchStrides(result, rank);
  BatchAxes axes;
  for (size_t i = 0; i < rank; ++i) axes.Append({result[i], a[i], b[i], c[i]});
  const auto factor = [&](size_t i, bool adjoint) {
    return BatchedGemm::Factor{.data = call.input_data<void>(i),
                               .row_stride = ColumnsOf(call.input(i).shape()),
                               .op = adjoint ? MatrixOp::kAdjoint : MatrixOp::kNone};
  };
  std::move(axes).Multiply(
      call, {.dtype = call.output(0).dtype(),
             .m = RowsOf(result),
             .n = ColumnsOf(result),
             .k = attributes.adj_x ? RowsOf(x) : ColumnsOf(x),
             .a = factor(0, attributes.adj_x),
             .b = factor(1, attributes.adj_y),
             .c = {.data = call.output_data<void>(0), .row_stride = ColumnsOf(result)}});
}

// An Einsum in which no tensor is empty. Labels of size 1 play no part.
class Contraction {
 public:
  Contraction(DeviceCall& call, const EinsumPlan& plan)
      : call_(call), plan_(plan), dtype_(call.output(0).dtype()) {}

  void Run() {
    const View result = Dense(call_.output_data<void>(0), plan_.output);
    if (Count(result.labels) != call_.output(0).num_elements()) ZeroOutput(call_);
    View a = Dense(call_.input_data<void>(0), plan_.inputs[0]);
    if (plan_.inputs.size() == 1) return Copy(SumAllBut(a, result.labels), result);
    View b = Dense(call_.input_data<void>(1), plan_.inputs[1]);
    a = SumAllBut(a, Joined(result.labels, b.labels));
    b = SumAllBut(b, Joined(result.labels, a.labels));
    // The result's last axis runs along the columns, which come from the second factor.
    if (!result.labels.empty() && !b.Has(result.labels.back())) std::swap(a, b);
    Multiply(a, b, result);
  }

 private:
  // A tensor with one axis per label. That of a repeated label runs along a diagonal.
  struct View {
    bool Has(int64_t label) const { return strides[label] != 0; }

    // Only the result and temporaries are written.
    void* data;
    Labels labels;
    // By label.
    IntList strides;
  };

  int64_t Count(const Labels& labels) const { return NumElements(plan_.ShapeOf(labels)); }

  View Dense(const void* data, const Labels& axes) const {
    View view = {const_cast<void*>(data),
                 DistinctLabels(axes, [&](int64_t label) { return plan_.sizes[label] > 1; })};
    view.strides.resize(plan_.sizes.size(), 0);
    int64_t stride = 1;
    for (size_t i = axes.size(); i-- > 0; stride *= plan_.sizes[axes[i]]) {
      if (plan_.sizes[axes[i]] > 1) view.strides[axes[i]] += stride;
    }
    return view;
  }

  View Temporary(const Labels& labels) {
    const int64_t bytes = Count(labels) * static_cast<int64_t>(DTypeSize(dtype_));
    return Dense(call_.Temporary<std::byte>(bytes), labels);
  }

  void Copy(const View& from, const View& to) {
    const auto box = [&](const View& view) {
      Box whole = {.sizes = plan_.ShapeOf(to.labels)};
      for (int64_t label : to.labels) whole.strides.push_back(view.strides[label]);
      return whole;
    };
    CopyBox(call_, dtype_, from.data, box(from), to.data, box(to));
  }

  // `view` as a dense tensor with its axes in this order.
  View Packed(const View& view, const Labels& order) {
    if (Dense(view.data, order).strides == view.strides) return view;
    View copy = Temporary(order);
    Copy(view, copy);
    return copy;
  }

  View SumAllBut(const View& view, const Labels& needed) {
    const Labels kept = DistinctLabels(view.labels, [&](int64_t i) { return HasLabel(needed, i); });
    if (kept.size() == view.labels.size()) return view;
    const Labels summed =
        DistinctLabels(view.labels, [&](int64_t i) { return !HasLabel(kept, i); });
    const bool sums_rows = view.labels.back() == summed.back();
    const View terms = Packed(view, sums_rows ? Joined(kept, summed) : Joined(summed, kept));
    View sums = Temporary(kept);
    const ReductionPass pass = {sums_rows ? Count(kept) : 1, Count(summed),
                                (sums_rows ? 1 : Count(kept)) * PartsPerElement(dtype_)};
    Dispatch(RealTypes{}, PartDType(dtype_), [&]<typename T>() {
      ReduceAxis(call_, pass,
                 ReducerFold<SumReducer<T>, KeepTotal>{static_cast<const T*>(terms.data),
                                                       static_cast<T*>(sums.data)});
    });
    return sums;
  }

  // The stride of `group` as one axis, if it can be one. With no labels, any stride serves.
  std::optional<int64_t> MergedStride(const View& view, const Labels& group) const {
    for (size_t i = 1; i < group.size(); ++i) {
      if (view.strides[group[i - 1]] != view.strides[group[i]] * plan_.sizes[group[i]]) return {};
    }
    return group.empty() ? 1 : view.strides[group.back()];
  }

  std::optional<BatchedGemm::Factor> AsMatrix(const View& view, const Labels& rows,
                                              const Labels& columns) const {
    const std::optional<int64_t> down = MergedStride(view, rows);
    const std::optional<int64_t> across = MergedStride(view, columns);
    if (!down || !across || (*down != 1 && *across != 1)) return {};
    if (*across != 1) return BatchedGemm::Factor{view.data, *across, 0, MatrixOp::kTranspose};
    return BatchedGemm::Factor{view.data, rows.empty() ? Count(columns) : *down};
  }

  // Changes `view` to a copy if it does not make matrices as it is.
  BatchedGemm::Factor ToMatrix(View& view, const Labels& batch, const Labels& rows,
                               const Labels& columns) {
    if (const auto matrix = AsMatrix(view, rows, columns)) return *matrix;
    view = Packed(view, Joined(Joined(batch, rows), columns));
    return {view.data, Count(columns)};
  }

  void Multiply(View a, View b, const View& result) {
    const Labels& all = result.labels;
    const Labels batch = DistinctLabels(all, [&](int64_t i) { return a.Has(i) && b.Has(i); });
    const Labels rows = DistinctLabels(all, [&](int64_t i) { return !b.Has(i); });
    const Labels columns = DistinctLabels(all, [&](int64_t i) { return !a.Has(i); });
    const Labels inner = DistinctLabels(a.labels, [&](int64_t i) { return !result.Has(i); });
    const std::optional<BatchedGemm::Factor> direct = AsMatrix(result, rows, columns);
    const bool is_direct = direct && direct->op == MatrixOp::kNone;
    const View c = is_direct ? result : Temporary(Joined(Joined(batch, rows), columns));
    const BatchedGemm gemm = {.dtype = dtype_,
                              .m = Count(rows),
                              .n = Count(columns),
                              .k = Count(inner),
                              .a = ToMatrix(a, batch, rows, inner),
                              .b = ToMatrix(b, batch, inner, columns),
                              .c = {c.data, is_direct ? direct->row_stride : Count(columns)}};
    BatchAxes axes;
    for (int64_t i : batch) axes.Append({plan_.sizes[i], a.strides[i], b.strides[i], c.strides[i]});
    std::move(axes).Multiply(call_, gemm);
    if (!is_direct) Copy(c, result);
  }

  DeviceCall& call_;
  const EinsumPlan& plan_;
  DType dtype_;
};

void EinsumKernel(DeviceCall& call) {
  if (FinishIfEmpty(call)) return;
  const Shape shapes[] = {call.input(0).shape(), call.input(call.num_inputs() - 1).shape()};
  const absl::StatusOr<EinsumPlan> plan =
      PlanEinsum(EinsumAttributes::EquationOf(call.attributes()), {shapes, call.num_inputs()});
  if (!plan.ok()) return call.Update(plan.status());
  Contraction(call, *plan).Run();
}

}  // namespace

void AddMatmulKernels(PortableKernelSet& kernels) {
  kernels.Add("BatchMatMulV2", BatchMatMulKernel);
  kernels.Add("Einsum", EinsumKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
