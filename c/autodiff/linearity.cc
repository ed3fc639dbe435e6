#include "c/autodiff/linearity.h"

#include <algorithm>
#include <memory>
#include <new>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/block_call.h"
#include "c/eager/owned_handles.h"
#include "c/experimental/gradients/standard_gradients.h"

namespace backtape::internal {
namespace {

constinit thread_local const Transposition* innermost_transposition = nullptr;

constexpr NodeId kZero = kNoNode - 1;

// Ops that have a gradient, by how they fail to be linear. Each name stands between spaces.
constexpr absl::string_view kCurved =
    " Abs Acos Acosh Angle Asin Asinh Atan Atan2 Atanh Ceil Cholesky ClipByValue ComplexAbs Cos"
    " Cosh Cumprod Digamma Elu Erf Erfc EuclideanNorm Exp Expm1 Floor FloorDiv FloorMod Gelu"
    " GeluTanh Hypot LayerNorm BatchNorm LeakyRelu Lgamma Log Log1p LogSoftmax LogSumExp"
    " MatrixDeterminant MatrixInverse Max MaxPool Maximum Min Minimum Polygamma Pow Prod Reciprocal"
    " Relu Relu6 Round Rsqrt SegmentMax SegmentMin SegmentProd Selu Sigmoid Sign Silu Sin Sinh"
    " Softmax Softplus Softsign Sqrt Square SquaredDifference Tan Tanh TopKV2 UnsortedSegmentMax"
    " UnsortedSegmentMin UnsortedSegmentProd ";
constexpr absl::string_view kProducts = " BatchMatMulV2 Conv2D MatMul Mul MulNoNan ";
constexpr absl::string_view kCurvedInSecond = " Div DivNoNan RealDiv Xdivy Xlog1py Xlogy ";
constexpr absl::string_view kSums = " Add AddN AddV2 Sub ";
constexpr absl::string_view kOfShapeAlone = " OnesLike Rank Shape Size ZerosLike ";

bool IsAmong(absl::string_view names, const OpDef& op) {
  return absl::StrContains(names, absl::StrCat(" ", op.name(), " "));
}

template <typename Part>
bool HasNonzeroPart(const AbstractTensorHandle& tensor) {
  PooledVector<Part> parts(tensor.num_bytes() / sizeof(Part));
  return !tensor.CopyToHost(parts.data()).ok() ||
         std::ranges::any_of(parts, [](Part part) { return part != 0; });
}

// False for a tensor that has no value yet, as in a trace.
bool IsKnownNotToBeZero(const AbstractTensorHandle& tensor) {
  if (tensor.kind() != HandleKind::kDense || tensor.num_elements() == 0) return false;
  return PartDType(tensor.dtype()) == DType::kFloat32 ? HasNonzeroPart<float>(tensor)
                                                      : HasNonzeroPart<double>(tensor);
}

absl::Status NotConnected() {
  return absl::FailedPreconditionError(
      "the gradient is not computed from the upstream gradient with differentiable ops, so no "
      "tangent follows from it");
}

const GradientRegistry& LibraryGradients() {
  static const GradientRegistry* const registry = [] {
    auto made = std::make_unique<GradientRegistry>();
    // Nothing else can go wrong in an empty registry. The next call tries again.
    if (!RegisterStandardGradients(made.get()).ok()) throw std::bad_alloc();
    return made.release();
  }();
  return *registry;
}

}  // namespace

Transposition::Transposition(Tape& transposer)
    : transposer_(transposer), outer_(std::exchange(innermost_transposition, this)) {}

Transposition::~Transposition() { innermost_transposition = outer_; }

Tape* Transposition::Watching(HandleSpan upstream) {
  for (const Transposition* scope = innermost_transposition; scope != nullptr;
       scope = scope->outer_) {
    for (const AbstractTensorHandle* gradient : upstream) {
      if (scope->transposer_.IsWatched(gradient)) return &scope->transposer_;
    }
  }
  return nullptr;
}

bool LinearityCheck::IsZero(const AbstractTensorHandle& tensor) const {
  if (tensor.num_elements() == 0 || marks_.Find(tensor.id()) == kZero) return true;
  return tensor.kind() == HandleKind::kDense && IsDifferentiable(tensor.dtype()) &&
         !IsKnownNotToBeZero(tensor);
}

bool LinearityCheck::KeepsLinear(const OpDef& op, HandleSpan inputs, HandleSpan outputs) const {
  const auto varies = [&](const AbstractTensorHandle* x) { return transposer_.IsWatched(x); };
  const auto num_varying = std::ranges::count_if(inputs, varies);
  if (num_varying == 0) return true;
  if (std::ranges::none_of(outputs, varies) || IsAmong(kCurved, op)) return false;
  if (IsAmong(kProducts, op)) return num_varying == 1;
  if (IsAmong(kCurvedInSecond, op)) return !varies(inputs[1]);
  if (!IsAmong(kSums, op)) return true;
  return std::ranges::all_of(
      inputs, [&](const AbstractTensorHandle* x) { return varies(x) || IsZero(*x); });
}

NodeId LinearityCheck::MarkOf(const OpDef& op, HandleSpan inputs, HandleSpan outputs) {
  if (IsAmong(kOfShapeAlone, op)) return op.name() == "ZerosLike" ? kZero : kNoNode;
  for (const AbstractTensorHandle* input : inputs) {
    if (const NodeId mark = marks_.Find(input->id()); mark < kZero) return mark;
  }
  if (KeepsLinear(op, inputs, outputs)) return kNoNode;
  culprits_.emplace_back(op.name());
  return culprits_.size() - 1;
}

absl::Status LinearityCheck::Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                                     absl::Span<AbstractTensorHandle*> outputs) {
  SetAllNull(outputs);
  return CatchOutOfMemory([&] {
    OpInputs kept = inputs;
    kept.donated = 0;
    BACKTAPE_RETURN_IF_ERROR(parent()->Execute(op, kept, attributes, outputs));
    ReleaseGuard guard(outputs);
    // A block's own gradient speaks for its values.
    const HandleSpan operands =
        &op == &BlockOp() ? BlockArguments(inputs.handles, attributes).inputs : inputs.handles;
    if (const NodeId mark = MarkOf(op, operands, outputs); mark != kNoNode) {
      for (const AbstractTensorHandle* output : outputs) marks_.Slot(output->id()) = mark;
    }
    guard.Dismiss();
    return absl::OkStatus();
  });
}

absl::Status LinearityCheck::Judge(const AbstractTensorHandle* gradient) const {
  if (gradient == nullptr) return absl::OkStatus();
  if (const NodeId mark = marks_.Find(gradient->id()); mark < kZero) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the gradient is not a linear function of the upstream gradient in differentiable ops, "
        "since that goes through ",
        culprits_[mark], ", so no tangent follows from it; use reverse mode"));
  }
  return transposer_.IsWatched(gradient) || IsZero(*gradient) ? absl::OkStatus() : NotConnected();
}

bool HasUsersGradient(const OpDef& op, const GradientRegistry& registry) {
  const GradientRegistry::Entry* entry = registry.Find(op);
  if (entry == nullptr) return false;
  const GradientRegistry::Entry* own = LibraryGradients().Find(op);
  if (own == nullptr || own->registerer.target_type() != entry->registerer.target_type())
    return true;
  using Plain = GradientFunction* (*)(const ForwardOperation&);
  const Plain* function = entry->registerer.target<Plain>();
  return function != nullptr && *function != *own->registerer.target<Plain>();
}

absl::Status RefuseKnownConstant(const AbstractTensorHandle& gradient) {
  return IsKnownNotToBeZero(gradient) ? NotConnected() : absl::OkStatus();
}

}  // namespace backtape::internal
