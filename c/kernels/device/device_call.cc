#include "c/kernels/device/device_call.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/kernels/device/gpu_runtime.h"
#include "c/kernels/device/portable_backend.h"

namespace backtape::internal {

PortableBackend& DeviceCall::portable() const { return static_cast<PortableBackend&>(backend()); }

GpuRuntime* DeviceCall::gpu() const { return portable().gpu(); }

bool DeviceCall::allows_atomics() const { return portable().allows_atomics(); }

void* DeviceCall::TemporaryBytes(int64_t count, size_t element_size) {
  if (!ok()) return nullptr;
  RefPtr<Buffer> buffer;
  if (count <= std::numeric_limits<int64_t>::max() / static_cast<int64_t>(element_size)) {
    buffer = MemoryOf(backend().device()).Allocate(count * element_size);
  }
  if (!buffer) {
    // A device that cannot be used at all has no memory to give either.
    Update(MemoryOf(backend().device()).Synchronize());
    Update(absl::ResourceExhaustedError(absl::StrCat("out of memory on ", backend().device().name(),
                                                     " for ", count, " temporary values of ",
                                                     element_size, " bytes")));
    return nullptr;
  }
  return temporaries_.emplace_back(std::move(buffer))->data();
}

const void* DeviceCall::UploadBytes(const void* values, int64_t count, size_t element_size) {
  void* copy = TemporaryBytes(count, element_size);
  if (ok()) {
    status_ = MemoryOf(backend().device())
                  .CopyFromHost(values, count * element_size, *temporaries_.back());
  }
  return copy;
}

bool DeviceCall::Download(const void* from, size_t bytes, void* to) {
  if (!ok() || bytes == 0) return ok();
  if (gpu() == nullptr) {
    std::memcpy(to, from, bytes);
  } else {
    status_ = gpu()->CopyToHost(from, bytes, to);
    status_.Update(MemoryOf(backend().device()).Synchronize());
  }
  return ok();
}

void DeviceCall::Copy(const void* from, size_t bytes, void* to) {
  if (!ok() || bytes == 0 || from == to) return;
  if (gpu() == nullptr) {
    std::memcpy(to, from, bytes);
  } else {
    status_ = gpu()->CopyOnDevice(from, bytes, to);
  }
}

void DeviceCall::Gemm(const BatchedGemm& gemm) {
  if (!ok() || gemm.m == 0 || gemm.n == 0 || gemm.batch == 0) return;
  if (gemm.k > 0) {
    status_ = portable().Gemm(gemm);
  } else if (!gemm.accumulate) {
    // An empty sum, as the sum of one product of zeros.
    const int64_t count = std::max(gemm.m, gemm.n) * static_cast<int64_t>(DTypeSize(gemm.dtype));
    const PooledVector<std::byte> zeros(count);
    BatchedGemm of_zeros = gemm;
    of_zeros.k = 1;
    of_zeros.a = {.data = Upload(zeros.data(), count), .row_stride = 1};
    of_zeros.b = {.data = of_zeros.a.data, .row_stride = gemm.n};
    Gemm(of_zeros);
  }
}

CheckTarget DeviceCall::CheckIndices(size_t i, int64_t size) { return Check(i, nullptr, size); }

CheckTarget DeviceCall::CheckValues(size_t i, const char* complaint) {
  return Check(i, complaint, 0);
}

CheckTarget DeviceCall::Check(size_t i, const char* complaint, int64_t size) {
  ErrorFlag* flag = portable().error_flag();
  if (flag == nullptr) {
    if (host_flag_ == nullptr) {
      void* memory = TemporaryBytes(1, sizeof(ErrorFlag));
      if (ok()) host_flag_ = new (memory) ErrorFlag{};
    }
    flag = host_flag_;
  }
  CheckTarget check{flag,
                    {&op_, op_.ArgumentOf(i, num_inputs()), complaint, size, input(i).rank()}};
  std::ranges::copy(input(i).shape(), check.input.shape);
  return check;
}

UpdateGuard DeviceCall::GuardUpdates() const { return {portable().error_flag()}; }

void DeviceCall::Launch(const KernelLaunch& launch) {
  if (!ok()) return;
  status_ = portable().Launch(launch);
  if (host_flag_ != nullptr && host_flag_->raised != 0) Update(DescribeError(*host_flag_));
}

}  // namespace backtape::internal
