#include "c/kernels/portable/families.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddSharedKernels(PortableKernelSet& kernels) {
  for (const auto family : {
           AddComplexKernels,
           AddPositionKernels,
           AddProductKernels,
           AddResizeKernels,
           AddScanKernels,
           AddScatterKernels,
           AddWindowKernels,
       }) {
    family(kernels);
  }
}

}  // namespace backtape::internal::BACKTAPE_BUILD
