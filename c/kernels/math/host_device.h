// Marks a kernel body that is compiled for the host and, by nvcc, for the GPU too.

#ifndef BACKTAPE_C_KERNELS_MATH_HOST_DEVICE_H_
#define BACKTAPE_C_KERNELS_MATH_HOST_DEVICE_H_

#ifdef __CUDACC__
#define BACKTAPE_HOST_DEVICE __host__ __device__
#else
#define BACKTAPE_HOST_DEVICE
#endif

#endif  // BACKTAPE_C_KERNELS_MATH_HOST_DEVICE_H_
