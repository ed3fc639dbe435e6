#include "c/diagnosis/non_finite.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/host_reads.h"
#include "c/eager/traced_handle.h"

namespace backtape::internal {
namespace {

enum class Kind : uint8_t { kFinite, kInfinity, kNan };

// One per element; or empty, if all of them are finite.
using Kinds = std::vector<Kind>;

// Without its sign, a NaN's bits are a greater integer than those of infinity.
template <typename Bits, Bits kInfinity, int kParts = 1>
Kinds ClassifyBits(const void* data, int64_t num_elements) {
  const auto magnitude = [data](int64_t i) {
    Bits bits = 0;
    std::memcpy(&bits, static_cast<const char*>(data) + i * sizeof(Bits), sizeof(Bits));
    return static_cast<Bits>(bits & ~(Bits{1} << (8 * sizeof(Bits) - 1)));
  };
  Kinds kinds;
  for (int64_t i = 0; i < kParts * num_elements; ++i) {
    if (magnitude(i) < kInfinity) [[likely]] {
      continue;
    }
    kinds.resize(num_elements);
    Kind& kind = kinds[i / kParts];
    kind = std::max(kind, magnitude(i) == kInfinity ? Kind::kInfinity : Kind::kNan);
  }
  return kinds;
}

using Classifier = Kinds (*)(const void* data, int64_t num_elements);

// Null for a dtype whose values are all finite.
Classifier ClassifierOf(DType dtype) {
  constexpr uint32_t kFloat = 0x7f800000;
  constexpr uint64_t kDouble = 0x7ff0000000000000;
  switch (dtype) {
    case DType::kFloat16:
      return ClassifyBits<uint16_t, 0x7c00>;
    case DType::kBFloat16:
      return ClassifyBits<uint16_t, 0x7f80>;
    case DType::kFloat32:
      return ClassifyBits<uint32_t, kFloat>;
    case DType::kFloat64:
      return ClassifyBits<uint64_t, kDouble>;
    case DType::kComplex64:
      return ClassifyBits<uint32_t, kFloat, 2>;
    case DType::kComplex128:
      return ClassifyBits<uint64_t, kDouble, 2>;
    default:
      return nullptr;
  }
}

absl::StatusOr<Kinds> Classify(const AbstractTensorHandle& tensor) {
  const Classifier classify = ClassifierOf(tensor.dtype());
  if (classify == nullptr || tensor.kind() > HandleKind::kRowSparse || IsTraced(tensor)) {
    return Kinds();
  }
  if (tensor.kind() == HandleKind::kDense && &tensor.device() == &CpuDevice()) {
    return classify(static_cast<const DenseTensor&>(tensor).data(), tensor.num_elements());
  }
  const Scratch<char> copy(tensor.num_bytes());
  const HostReads ignored;  // No derivative goes through a diagnosis.
  BACKTAPE_RETURN_IF_ERROR(tensor.CopyToHost(copy.data()));
  return classify(copy.data(), tensor.num_elements());
}

Kind Worst(const Kinds& kinds) { return kinds.empty() ? Kind::kFinite : std::ranges::max(kinds); }

std::string Describe(const AbstractTensorHandle& tensor, const Kinds& kinds) {
  const Kind worst = Worst(kinds);
  if (worst == Kind::kFinite) return "";
  std::string text = absl::StrCat("(", tensor.TypeString(), ") ", tensor.rank() > 0 ? "has" : "is",
                                  worst == Kind::kNan ? " NaN" : " an infinity");
  int64_t offset = std::ranges::find(kinds, worst) - kinds.begin();
  Shape index = tensor.shape();
  for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
    index[axis] = offset % tensor.shape()[axis];
    offset /= tensor.shape()[axis];
  }
  if (tensor.rank() > 0) absl::StrAppend(&text, " at ", index.ToString());
  return text;
}

// The element of a tensor of shape `from` that broadcasting puts at `offset` in one of shape `to`.
int64_t BroadcastSource(const Shape& from, const Shape& to, int64_t offset) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= from.size(); ++back) {
    const int64_t size = to[to.size() - back];
    if (from[from.size() - back] == size) {
      source += offset % size * stride;
      stride *= size;
    }
    offset /= size;
  }
  return source;
}

}  // namespace

absl::StatusOr<std::string> FindNonFinite(const AbstractTensorHandle& tensor) {
  BACKTAPE_ASSIGN_OR_RETURN(const Kinds kinds, Classify(tensor));
  return Describe(tensor, kinds);
}

absl::StatusOr<std::string> FindFault(const OpDef& op, HandleSpan inputs, Attributes attributes,
                                      const AbstractTensorHandle& result) {
  BACKTAPE_ASSIGN_OR_RETURN(Kinds kinds, Classify(result));
  if (kinds.empty()) return "";
  const bool has_nan = Worst(kinds) == Kind::kNan;
  const auto is_infinite = [](const Attribute& attribute) {
    return attribute.kind() == AttributeKind::kFloat && std::isinf(attribute.AsFloat());
  };
  if (!has_nan && std::ranges::any_of(attributes, is_infinite)) return "";

  for (size_t i = 0; i < inputs.size(); ++i) {
    const AbstractTensorHandle& input = *inputs[i];
    BACKTAPE_ASSIGN_OR_RETURN(const Kinds given, Classify(input));
    if (has_nan && Worst(given) == Kind::kNan) {
      return absl::StrCat(Describe(result, kinds), ", and input ", i, " had NaN already");
    }
    if (has_nan || given.empty()) continue;
    // Only an elementwise op tells which of its results an infinite input accounts for.
    if (!op.schema().keeps_type || !BroadcastsTo(input.shape(), result.shape())) return "";
    for (int64_t j = 0; j < result.num_elements(); ++j) {
      if (kinds[j] != Kind::kFinite &&
          given[BroadcastSource(input.shape(), result.shape(), j)] != Kind::kFinite) {
        kinds[j] = Kind::kFinite;
      }
    }
  }
  return Describe(result, kinds);
}

}  // namespace backtape::internal
