#include "c/ops/formula_ops.h"

#include <cstddef>
#include <initializer_list>
#include <utility>

#include "absl/strings/string_view.h"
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
                     .linearity = std::move(text.linearity),
                     .elementwise = true};
  for (const char* input : inputs) schema.inputs.push_back({input, dtypes});
  return DefineOp(std::move(schema));
}

}  // namespace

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
#include "c/ops/formula_ops.def"
#undef BACKTAPE_DEFINE

#define BACKTAPE_BEGIN_FAMILY(family) \
  OpList family##Ops() {              \
    OpList ops;
#define BACKTAPE_ENTRY(name, ...) ops.push_back(&name##Op());
#define BACKTAPE_END_FAMILY() \
  return ops;                 \
  }
#include "c/ops/formula_ops.def"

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
#include "c/ops/formula_ops.def"

}  // namespace backtape
