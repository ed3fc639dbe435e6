#include "c/ops/elementwise_ops.h"

#include <cstddef>
#include <initializer_list>
#include <utility>

#include "absl/strings/string_view.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

struct EntryText {
  // NOLINTNEXTLINE(google-explicit-constructor): most entries give only a summary.
  EntryText(const char* summary, const char* kinks = "") : summary(summary), kinks(kinks) {}

  const char* summary;
  const char* kinks;
  Linearity linearity;
};

EntryText Kinked(const char* summary, const char* kinks) { return {summary, kinks}; }

EntryText Linear(Linearity linearity, EntryText text) {
  text.linearity = std::move(linearity);
  return text;
}

// A backward op is linear in each of its upstream gradients, which go by two names.
EntryText Backward(std::initializer_list<absl::string_view> inputs, EntryText text) {
  for (const absl::string_view input : inputs) {
    if (input != "dy" && input != "gradients") continue;
    text.linearity.inputs.emplace_back(input);
    text.linearity.in_each_alone = true;
  }
  return text;
}

template <bool kGivesBool>
absl::Status EntryShape(const ShapeCall& call) {
  for (size_t i = 1; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, i));
  }
  return BroadcastInputs(call, kGivesBool ? DType::kBool : call.input(0).dtype());
}

[[gnu::noinline]] const OpDef& DefineEntry(const char* name,
                                           std::initializer_list<const char*> inputs,
                                           DTypeSet dtypes, EntryText text, bool gives_bool) {
  OpSchema schema = {.name = name,
                     .summary = text.summary,
                     .outputs = {inputs.size() == 1 ? "y" : "z"},
                     .shape_rule = gives_bool ? EntryShape<true> : EntryShape<false>,
                     .broadcasts = inputs.size() > 1,
                     .keeps_type = !gives_bool,
                     .kinks = text.kinks,
                     .linearity = std::move(text.linearity)};
  for (const char* input : inputs) schema.inputs.push_back({input, dtypes});
  return DefineOp(std::move(schema));
}

#define BACKTAPE_DEFINE(name, gives_bool, dtypes, text, ...)                              \
  const OpDef& name##Op() {                                                               \
    static const OpDef& op = DefineEntry(#name, {__VA_ARGS__}, dtypes, text, gives_bool); \
    return op;                                                                            \
  }
#define BACKTAPE_UNARY(name, x, dtypes, text, ...) BACKTAPE_DEFINE(name, false, dtypes, text, #x)
#define BACKTAPE_PREDICATE(name, x, dtypes, text, ...) BACKTAPE_DEFINE(name, true, dtypes, text, #x)
#define BACKTAPE_BINARY(name, x, y, dtypes, text, ...) \
  BACKTAPE_DEFINE(name, false, dtypes, text, #x, #y)
#define BACKTAPE_COMPARISON(name, x, y, dtypes, text, ...) \
  BACKTAPE_DEFINE(name, true, dtypes, text, #x, #y)
#define BACKTAPE_TERNARY(name, x, y, z, dtypes, text, ...) \
  BACKTAPE_DEFINE(name, false, dtypes, text, #x, #y, #z)
#define BACKTAPE_BACKWARD(name, x, y, dtypes, text, ...) \
  BACKTAPE_DEFINE(name, false, dtypes, Backward({#x, #y}, text), #x, #y)
#define BACKTAPE_TERNARY_BACKWARD(name, x, y, z, dtypes, text, ...) \
  BACKTAPE_DEFINE(name, false, dtypes, Backward({#x, #y, #z}, text), #x, #y, #z)
#include "c/ops/elementwise.def"
#undef BACKTAPE_DEFINE

absl::Status SelectShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 1, 2));
  return BroadcastInputs(call, call.input(1).dtype());
}

const OpDef& SelectV2Op() {
  static const OpDef& op = DefineOp({
      .name = "SelectV2",
      .summary = "`t` where `condition` is true, and `e` elsewhere.",
      .inputs = {{"condition", kBoolTypes}, {"t", kComputeTypes}, {"e", kComputeTypes}},
      .outputs = {"output"},
      .shape_rule = SelectShape,
      .broadcasts = true,
      .kinks = "The element that is not chosen gets 0.",
      .linearity = LinearIn({"t", "e"}),
  });
  return op;
}

absl::Status AddNShape(const ShapeCall& call) {
  for (size_t i = 1; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 0, i));
  }
  return SameAsFirstInput(call);
}

const OpDef& AddNOp() {
  static const OpDef& op = DefineOp({
      .name = "AddN",
      .summary = "The sum of tensors of the same shape.",
      .inputs = {{.name = "inputs", .dtypes = kNumberTypes, .is_list = true}},
      .outputs = {"sum"},
      .shape_rule = AddNShape,
      .linearity = LinearIn({"inputs"}),
  });
  return op;
}

absl::Status CastShape(const ShapeCall& call) {
  const DType dtype = call.attribute(0).AsDType();
  BACKTAPE_RETURN_IF_ERROR(RequireDTypeIn("DstT", dtype, kStoredTypes));
  call.SetOutput(0, dtype, call.input(0).shape());
  return absl::OkStatus();
}

const OpDef& CastOp() {
  static const OpDef& op = DefineOp({
      .name = "Cast",
      .summary =
          "`x` as another dtype; to an integer, floats truncate and saturate, and integers wrap.",
      .inputs = {{"x", kStoredTypes}},
      .attributes = {{"DstT", AttributeKind::kDType}},
      .outputs = {"y"},
      .shape_rule = CastShape,
      .kinks = "Rounding is ignored, and nothing flows through an integer or a bool. Casting a "
               "watched tensor to float16 or bfloat16 is an error.",
      .linearity = LinearIn({"x"}),
  });
  return op;
}

}  // namespace

OpList ElementwiseOps() {
  return {
      &SelectV2Op(),
      &AddNOp(),
      &CastOp(),
#define BACKTAPE_ENTRY(name, ...) &name##Op(),
#include "c/ops/elementwise.def"
  };
}

}  // namespace internal

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define BACKTAPE_UNARY(name, x, ...) \
  Tensor name(Operand x) { return RunOp(internal::name##Op(), {&x, 1}); }
#define BACKTAPE_BINARY(name, x, y, ...)                              \
  Tensor name(Operand x, Operand y) {                                 \
    return RunOp(internal::name##Op(), {std::move(x), std::move(y)}); \
  }
#define BACKTAPE_TERNARY(name, x, y, z, ...)                                        \
  Tensor name(Operand x, Operand y, Operand z) {                                    \
    return RunOp(internal::name##Op(), {std::move(x), std::move(y), std::move(z)}); \
  }
#define BACKTAPE_PREDICATE BACKTAPE_UNARY
#define BACKTAPE_COMPARISON BACKTAPE_BINARY
#define BACKTAPE_BACKWARD(...) \
  namespace internal {         \
  BACKTAPE_BINARY(__VA_ARGS__) \
  }
#define BACKTAPE_TERNARY_BACKWARD(...) \
  namespace internal {                 \
  BACKTAPE_TERNARY(__VA_ARGS__)        \
  }
// NOLINTEND(bugprone-macro-parentheses)
#include "c/ops/elementwise.def"

Tensor SelectV2(Operand condition, Operand t, Operand e) {
  return RunOp(internal::SelectV2Op(), {std::move(condition), std::move(t), std::move(e)});
}

Tensor AddN(absl::Span<const Tensor> inputs) {
  return internal::CatchOutOfMemory([&] {
    return RunOp(internal::AddNOp(), internal::PooledVector<Operand>(inputs.begin(), inputs.end()));
  });
}

Tensor Cast(Operand x, DType dtype) { return RunOp(internal::CastOp(), {&x, 1}, {dtype}); }

}  // namespace backtape
