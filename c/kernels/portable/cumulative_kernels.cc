// Running sums and products, and the recurrence that their gradients use.

#include <cstdint>

#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/scan.h"
#include "c/kernels/portable/scan_folds.h"
#include "c/ops/plans/cumulative_attributes.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

ReductionPass AlongAxis(const DeviceCall& call, int64_t axis) {
  const AbstractTensorHandle& x = call.input(0);
  return PassAlong(x.shape(), WrapAxis(axis, x.rank()));
}

template <template <typename> typename Reducer>
void RunningKernel(DeviceCall& call) {
  const CumulativeAttributes attributes(call.attributes());
  ScanBy<Reducer>(call,
                  {.shape = AlongAxis(call, attributes.axis),
                   .result = attributes.exclusive ? ScanResult::kExclusive : ScanResult::kInclusive,
                   .reverse = attributes.reverse});
}

void LinearRecurrenceKernel(DeviceCall& call) {
  const LinearRecurrenceAttributes attributes(call.attributes());
  ScanRecurrence(call, {.shape = AlongAxis(call, attributes.axis),
                        .result = ScanResult::kExclusive,
                        .reverse = attributes.reverse});
}

}  // namespace

void AddCumulativeKernels(PortableKernelSet& kernels) {
  kernels.Add("Cumsum", RunningKernel<SumReducer>);
  kernels.Add("Cumprod", RunningKernel<RunningProdReducer>);
  kernels.Add("LinearRecurrence", LinearRecurrenceKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
