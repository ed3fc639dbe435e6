#include "c/nn/key_value_cache.h"

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "c/core/device.h"
#include "c/core/shape.h"
#include "c/core/status_macros.h"
#include "c/eager/origins.h"
#include "c/nn/model.h"
#include "c/ops/array_ops.h"
#include "c/ops/attention_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/transpose_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape::nn {
namespace {

constexpr const char* kCacheName = "KeyValueCache";

Variable NewCacheVariable(const Shape& shape, DType dtype) {
  Tensor zeros = Zeros(shape, dtype);
  if (!zeros.ok()) zeros = Tensor(internal::WithPrefix(kCacheName, zeros.status()));
  return Variable(zeros, /*trainable=*/false);
}

// On the CPU, the length reaches a GPU's kernels without a wait.
Variable NewCacheLength() {
  const DeviceScope on_host(CpuDevice());
  return NewCacheVariable({}, DType::kInt64);
}

// Between the caller's layout and the cache's, in which each head's positions follow one another.
Tensor SwapIf(bool positions_first, Tensor x) {
  return positions_first ? Transpose(std::move(x), {0, 2, 1, 3}) : std::move(x);
}

// Whether `rows`, in the caller's layout, suit `stored`.
absl::Status CheckCacheRows(const char* name, const Tensor& rows, const Variable& stored,
                            bool positions_first) {
  BACKTAPE_RETURN_IF_ERROR(stored.status());
  BACKTAPE_RETURN_IF_ERROR(rows.status());
  const Shape& shape = stored.shape();
  if (rows.dtype() == stored.dtype() && rows.rank() == 4 && rows.size(0) == shape[0] &&
      rows.size(positions_first ? 2 : 1) == shape[1] && rows.size(3) == shape[3]) {
    return absl::OkStatus();
  }
  return internal::InvalidArgument(kCacheName, ": `", name, "` is ", rows.handle()->TypeString(),
                                   ", but must be ", DTypeName(stored.dtype()), "[", shape[0], ", ",
                                   positions_first ? absl::StrCat("positions, ", shape[1])
                                                   : absl::StrCat(shape[1], ", positions"),
                                   ", ", shape[3], "]");
}

}  // namespace

KeyValueCache::KeyValueCache(int64_t batch, int64_t heads, int64_t capacity, int64_t depth,
                             const KeyValueCacheOptions& options)
    : keys(NewCacheVariable({batch, heads, capacity, depth}, options.dtype)),
      values(NewCacheVariable({batch, heads, capacity, options.value_depth.value_or(depth)},
                              options.dtype)),
      length(NewCacheLength()) {}

Tensor KeyValueCache::Attend(Operand query, Operand key, Operand value,
                             const AttentionOptions& options) const {
  const internal::CallerScope caller(query.place());
  Tensor result;
  const absl::Status status = internal::CatchOutOfMemory([&] {
    const bool swaps = options.positions_first;
    const Tensor new_keys = std::move(key).ToTensor();
    const Tensor new_values = std::move(value).ToTensor();
    BACKTAPE_RETURN_IF_ERROR(CheckCacheRows("key", new_keys, keys, swaps));
    BACKTAPE_RETURN_IF_ERROR(CheckCacheRows("value", new_values, values, swaps));
    const int64_t positions = new_keys.size(swaps ? 1 : 2);
    if (const int64_t of_values = new_values.size(swaps ? 1 : 2); of_values != positions) {
      return internal::InvalidArgument(kCacheName, ": `key` has ", positions,
                                       " positions, but `value` has ", of_values);
    }
    if (options.dropout != 0) {
      return internal::InvalidArgument(kCacheName, ": `dropout` is ", options.dropout,
                                       ", but a cache is not for training");
    }

    // What lies beyond the length is never read, so only the last step changes what it holds.
    const Tensor start = Length();
    BACKTAPE_RETURN_IF_ERROR(
        internal::WriteToCache(keys.resource(), SwapIf(swaps, new_keys), start));
    BACKTAPE_RETURN_IF_ERROR(
        internal::WriteToCache(values.resource(), SwapIf(swaps, new_values), start));
    AttentionOptions in_cache = options;
    in_cache.positions_first = false;
    if (options.causal_alignment == CausalAlignment::kUnspecified) {
      in_cache.causal_alignment = CausalAlignment::kEnd;
    }
    const Tensor end = start + positions;
    result = SwapIf(swaps, internal::PrefixAttention(SwapIf(swaps, std::move(query).ToTensor()),
                                                     keys, values, end, in_cache));
    BACKTAPE_RETURN_IF_ERROR(result.status());
    return length.Assign(end);
  });
  return status.ok() ? result : Tensor(status);
}

absl::Status KeyValueCache::Truncate(Operand count) const {
  const internal::CallerScope caller(count.place());
  return internal::CatchOutOfMemory([&] {
    const Tensor wanted = std::move(count).ToTensor(DType::kInt64);
    BACKTAPE_RETURN_IF_ERROR(wanted.status());
    if (wanted.rank() != 0 || !kIndexTypes.Contains(wanted.dtype())) {
      return internal::InvalidArgument(kCacheName, ": the new length is ",
                                       wanted.handle()->TypeString(),
                                       ", but must be an integer scalar");
    }
    const Tensor kept = Minimum(length, Cast(wanted, DType::kInt64));
    // A write of no rows refuses a negative position, also in a trace, where no value can be read.
    const DeviceScope beside(keys.device());
    BACKTAPE_RETURN_IF_ERROR(keys.status());
    Shape no_rows = keys.shape();
    no_rows[2] = 0;
    BACKTAPE_RETURN_IF_ERROR(
        internal::WriteToCache(keys.resource(), Zeros(no_rows, keys.dtype()), kept));
    return length.Assign(kept);
  });
}

NamedVariables KeyValueCache::State() const {
  return Collect({{"keys", keys}, {"values", values}, {"length", length}});
}

}  // namespace backtape::nn
