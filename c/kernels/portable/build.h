// Everything in this folder is compiled three times: for the CPU, by nvcc for a GPU, and by the
// host compiler for the tests' simulated GPU. It all lies in `backtape::internal::BACKTAPE_BUILD`,
// so that the linker keeps the builds apart. The two for a GPU define BACKTAPE_GPU_BUILD, as
// `cuda_build` and `simulated_build`.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_BUILD_H_
#define BACKTAPE_C_KERNELS_PORTABLE_BUILD_H_

#ifdef BACKTAPE_GPU_BUILD
#define BACKTAPE_BUILD BACKTAPE_GPU_BUILD
#else
#define BACKTAPE_BUILD host_build
#endif

// Marks the code that a GPU runs. nvcc also compiles each body for the host, where nothing calls it
// and CUDA's built-in functions are not to be had.
#if defined(__CUDA_ARCH__) || (defined(BACKTAPE_GPU_BUILD) && !defined(__CUDACC__))
#define BACKTAPE_DEVICE_CODE
#endif

namespace backtape::internal::BACKTAPE_BUILD {

#ifdef BACKTAPE_GPU_BUILD
inline constexpr bool kIsGpuBuild = true;
#else
inline constexpr bool kIsGpuBuild = false;
#endif

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_BUILD_H_
