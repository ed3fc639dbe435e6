// The kernels of grid sampling that only read the images. Its scatter is in cpu/ and gpu/.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_GRID_SAMPLING_H_
#define BACKTAPE_C_KERNELS_PORTABLE_GRID_SAMPLING_H_

#include "c/kernels/device/device_call.h"
#include "c/kernels/portable/build.h"

namespace backtape::internal::BACKTAPE_BUILD {

// For GridSample and GridSampleSlope.
void GridSampleKernel(DeviceCall& call);

void GridSampleGridGradKernel(DeviceCall& call);

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_GRID_SAMPLING_H_
