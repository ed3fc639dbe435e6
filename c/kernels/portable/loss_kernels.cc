#include "c/kernels/portable/build.h"
#include "c/kernels/portable/families.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddLossKernels(PortableKernelSet&) {}

}  // namespace backtape::internal::BACKTAPE_BUILD
