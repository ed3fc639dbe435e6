// The drivers that run a portable kernel's bodies on its device.
//
//   template <typename T>
//   struct CubeBody {
//     const T* x;
//     T* y;
//     BACKTAPE_HOST_DEVICE void operator()(int64_t i) const { y[i] = x[i] * x[i] * x[i]; }
//   };
//
//   void CubeKernel(DeviceCall& call) {
//     Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
//       ForEach(call, call.output(0).num_elements(),
//               CubeBody<T>{call.input_data<T>(0), call.output_data<T>(0)});
//     });
//   }
//
// A body is a trivially copyable struct (nvcc refuses most lambdas) of at most 4000 bytes, which
// points only to the device's memory. Drivers launch nothing when there is nothing to do, and take
// any 64-bit size. They are the only code in which a block's threads cooperate: each is defined in
// host_drivers.h and again in c/kernels/gpu/cuda/cuda_drivers.h.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_DRIVERS_H_
#define BACKTAPE_C_KERNELS_PORTABLE_DRIVERS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "c/core/dtype_dispatch.h"
#include "c/kernels/device/device_call.h"
#include "c/kernels/device/portable_backend.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/value_check.h"

#ifdef BACKTAPE_GPU_BUILD
#include <cuda_runtime.h>
#endif

namespace backtape::internal::BACKTAPE_BUILD {

// Calls `body(i)` for each i in [0, count), in any order or at once. `cost` is about how many
// elements one call touches, which tells the CPU when threads are worthwhile.
template <typename Body>
void ForEach(DeviceCall& call, int64_t count, const Body& body, int64_t cost = 1);

// A body for `ForEach`.
template <typename T>
struct FillBody {
  T* output;
  T value;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const { output[i] = value; }
};

// Calls `body(team, row)` for each row in [0, rows), on every thread of a team that suits rows of
// `columns` elements. The body is a template over its team, which has:
//
//   int rank() const;  int size() const;    // this thread takes columns rank, rank + size, ...
//   V Reduce(V value, Combine combine) const;
//
// All threads must reach each `Reduce`. It is a barrier, and returns to each thread the fold of all
// their values by `combine(V, V)`, in an order that depends only on the team's size. V is trivially
// copyable and has at most 32 bytes. On the host a team is one thread.
template <typename Body>
void ForEachRow(DeviceCall& call, int64_t rows, int64_t columns, const Body& body);

// [outer, size, inner], whose middle axis is cut into `pieces` runs of `piece_size`. The last may
// be shorter, and is empty only if `size` is 0.
struct ReductionGrid {
  int64_t outer, size, inner;
  int64_t pieces, piece_size;
};

// Reduces each piece, which leaves [outer, pieces, inner]. Most kernels want reduce.h. A fold has:
//
//   using Accumulator = ...;                // trivially copyable, at most 32 bytes
//   Accumulator Identity() const;
//   Accumulator Load(int64_t offset, int64_t position) const;  // in the input; on the middle axis
//   Accumulator Combine(Accumulator a, Accumulator b) const;   // associative and commutative
//   void Store(int64_t offset, Accumulator total) const;       // in the result
//
// The order of combination depends only on the grid.
template <typename Fold>
void ReducePieces(DeviceCall& call, const ReductionGrid& grid, const Fold& fold);

// A stable sort of `count` keys, which are below 2^key_bits. `sorted_keys[i]` is `keys[order[i]]`.
// The three arrays are distinct, and `key_bits` is from 1 to 64.
void SortKeys(DeviceCall& call, const uint64_t* keys, int64_t count, int key_bits,
              uint64_t* sorted_keys, int64_t* order);

// [batch, rows, columns] to [batch, columns, rows], a tile at a time. An element has 1, 2, 4, 8 or
// 16 bytes, and is aligned as `Opaque` is.
void TransposeMatrices(DeviceCall& call, size_t element_size, int64_t batch, int64_t rows,
                       int64_t columns, const void* from, void* to);

// For bodies, where `call.allows_atomics()`, which the CPU never does. T is float or double.
// Returns the sum as it was.
template <typename T>
BACKTAPE_HOST_DEVICE T AtomicAdd(T* sum, T term) {
#ifdef BACKTAPE_DEVICE_CODE
  return atomicAdd(sum, term);
#else
  return std::atomic_ref(*sum).fetch_add(term);
#endif
}

}  // namespace backtape::internal::BACKTAPE_BUILD

#ifdef BACKTAPE_GPU_BUILD
#include "c/kernels/gpu/cuda/cuda_drivers.h"
#else
#include "c/kernels/portable/host_drivers.h"
#endif

#endif  // BACKTAPE_C_KERNELS_PORTABLE_DRIVERS_H_
