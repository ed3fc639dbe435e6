#include "c/ops/plans/pooling_attributes.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

// Among the attributes that follow any shape of the input.
constexpr size_t kCeilModePosition = 1 + WindowAttributes::kCount;

bool Averages(PoolingOp op) { return op == PoolingOp::kAverage || op == PoolingOp::kAverageGrad; }

Attributes WithoutInputShape(Attributes all, PoolingOp op) {
  return all.subspan(op == PoolingOp::kAverageGrad ? 1 : 0);
}

bool IsAdaptive(Attributes own) { return own.size() == 1; }

}  // namespace

std::vector<AttributeDef> PoolingAttributes::Schema(PoolingOp op, bool is_adaptive) {
  std::vector<AttributeDef> schema;
  if (is_adaptive) {
    schema.emplace_back("output_size", AttributeKind::kIntList,
                        "The pooled size of each spatial axis, as [height, width] for images.");
  } else {
    schema = WindowAttributes::Schema(WindowAttributes::kAnyRank);
    schema.emplace(schema.begin(), "ksize", AttributeKind::kIntList,
                   "The window's size, as [1, height, width, 1] for images. It must span more than "
                   "any padding.");
    schema.emplace_back(
        "ceil_mode", false,
        "Keeps a last window that overhangs the padding, unless it starts beyond the input.");
    if (Averages(op)) {
      schema.emplace_back("count_include_pad", false,
                          "Counts padding as zeros, but never what overhangs it.");
    }
  }
  if (op == PoolingOp::kAverageGrad) {
    schema.emplace(schema.begin(), "orig_input_shape", AttributeKind::kIntList,
                   "The shape of the tensor that was pooled, and of the result.");
  }
  return schema;
}

absl::Status PoolingAttributes::Check(Attributes all, PoolingOp op) {
  const Attributes own = WithoutInputShape(all, op);
  const IntList& sizes = own[0].AsIntList();
  if (IsAdaptive(own)) {
    const auto in_range = [](int64_t size) { return size >= 0 && size <= kMaxWindowStep; };
    if (!sizes.empty() && sizes.size() <= kMaxWindowRank && std::ranges::all_of(sizes, in_range)) {
      return absl::OkStatus();
    }
    return InvalidArgument("`output_size` is ", sizes.ToString(),
                           ", but must be one to three sizes, each from 0 to ", kMaxWindowStep);
  }
  if (sizes.size() < 3 || sizes.size() > kMaxWindowRank + 2) {
    return InvalidArgument("`ksize` is ", sizes.ToString(),
                           ", but must have one to three sizes between two 1s");
  }
  BACKTAPE_RETURN_IF_ERROR(CheckWindowSteps("ksize", sizes, sizes.size() - 2));
  return WindowAttributes::Check(own.subspan(1), sizes.size() - 2);
}

PoolingAttributes::PoolingAttributes(Attributes all, PoolingOp op) : window(kMaxWindowRank) {
  const Attributes own = WithoutInputShape(all, op);
  is_adaptive = IsAdaptive(own);
  if (is_adaptive) {
    sizes = ToWindowSteps(own[0].AsIntList());
    window.rank = own[0].AsIntList().size();
    return;
  }
  sizes = DecodeWindowSteps(own[0].AsIntList());
  window = WindowAttributes(own.subspan(1));
  ceil_mode = own[kCeilModePosition].AsBool();
  count_include_pad = Averages(op) && own[kCeilModePosition + 1].AsBool();
}

auto PoolingAttributes::Encode(const Shape& input_shape) const -> Encoded {
  return window.Encode("NHWC", [&](auto... shared) -> Encoded {
    return {{input_shape,
             is_adaptive ? IntList(absl::MakeConstSpan(sizes).first(window.rank))
                         : EncodeWindowSteps(sizes, window.rank),
             std::move(shared)..., ceil_mode, count_include_pad}};
  });
}

Attributes PoolingAttributes::Encoded::Select(PoolingOp op, bool is_adaptive) const {
  const size_t end = is_adaptive ? 2 : all.size() - (Averages(op) ? 0 : 1);
  return Attributes(all.data(), end).subspan(op == PoolingOp::kAverageGrad ? 0 : 1);
}

}  // namespace backtape::internal
