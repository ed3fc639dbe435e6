// Running sums and products, and the recurrence that their gradients use.

#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/scan.h"
#include "c/kernels/portable/scan_folds.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

ReductionPass AlongAxis(const DeviceCall& call) {
  const AbstractTensorHandle& x = call.input(0);
  return PassAlong(x.shape(), WrapAxis(call.attribute(0).AsInt(), x.rank()));
}

template <template <typename> typename Reducer>
void RunningKernel(DeviceCall& call) {
  const bool exclusive = call.attribute(1).AsBool();
  ScanBy<Reducer>(call, {.shape = AlongAxis(call),
                         .result = exclusive ? ScanResult::kExclusive : ScanResult::kInclusive,
                         .reverse = call.attribute(2).AsBool()});
}

void LinearRecurrenceKernel(DeviceCall& call) {
  ScanRecurrence(call, {.shape = AlongAxis(call),
                        .result = ScanResult::kExclusive,
                        .reverse = call.attribute(1).AsBool()});
}

}  // namespace

void AddCumulativeKernels(PortableKernelSet& kernels) {
  kernels.Add("Cumsum", RunningKernel<SumReducer>);
  kernels.Add("Cumprod", RunningKernel<ProdReducer>);
  kernels.Add("LinearRecurrence", LinearRecurrenceKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
