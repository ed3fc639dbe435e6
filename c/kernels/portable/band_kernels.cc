// The ops on the diagonals of matrices.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "c/kernels/math/math.h"
#include "c/kernels/plans/box.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/box_moves.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/families.h"
#include "c/ops/plans/band_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <typename Element>
struct BandBody {
  const Element* input;
  Element* output;
  Divisor rows;
  int64_t columns, num_lower, num_upper;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t task) const {
    const int64_t row = rows.Divide(task).remainder;
    const int64_t start = task * columns;
    for (int64_t column = team.rank(); column < columns; column += team.size()) {
      const bool in_band = row - column <= num_lower && column - row <= num_upper;
      output[start + column] = in_band ? input[start + column] : Element{};
    }
  }
};

void BandPartKernel(DeviceCall& call) {
  const BandAttributes attributes(call.attributes());
  const AbstractTensorHandle& input = call.input(0);
  if (input.num_elements() == 0) return;
  const int64_t columns = input.shape().back();
  const auto reach = [](int64_t count) { return count < 0 ? kMaxElements : count; };
  DispatchBySize(input.dtype(), [&]<typename Element>() {
    ForEachRow(call, input.num_elements() / columns, columns,
               BandBody<Element>{call.input_data<Element>(0), call.output_data<Element>(0),
                                 Divisor(input.shape()[input.rank() - 2]), columns,
                                 reach(attributes.num_lower), reach(attributes.num_upper)});
  });
}

Box Diagonals(const Shape& matrices) {
  Box box = Box::Of(matrices);
  const size_t rows = matrices.size() - 2;
  box.sizes[rows] = std::min(matrices[rows], matrices.back());
  box.strides[rows] += 1;
  box.sizes.pop_back();
  box.strides.pop_back();
  return box;
}

void MatrixDiagKernel(DeviceCall& call) {
  const Shape& shape = call.output(0).shape();
  FillBox(call, call.input(0).dtype(), nullptr, call.output_data<void>(0), Box::Of(shape));
  Insert(call, Diagonals(shape));
}

void MatrixDiagPartKernel(DeviceCall& call) {
  Extract(call, call.input_data<void>(0), Diagonals(call.input(0).shape()));
}

void EyeKernel(DeviceCall& call) {
  const Shape& shape = call.output(0).shape();
  const DType dtype = call.output(0).dtype();
  FillBox(call, dtype, nullptr, call.output_data<void>(0), Box::Of(shape));
  FillBox(call, dtype, call.input_data<void>(0), call.output_data<void>(0), Diagonals(shape));
}

}  // namespace

void AddBandKernels(PortableKernelSet& kernels) {
  kernels.Add("Eye", EyeKernel);
  kernels.Add("MatrixDiag", MatrixDiagKernel);
  kernels.Add("MatrixDiagPart", MatrixDiagPartKernel);
  kernels.Add("MatrixBandPart", BandPartKernel, {.may_overwrite = InputBit(0)});
}

}  // namespace backtape::internal::BACKTAPE_BUILD
