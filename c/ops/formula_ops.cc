#include "c/ops/formula_ops.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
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
  bool helper = false;
};

EntryText Kinked(const char* summary, const char* kinks) { return {summary, kinks}; }

EntryText Linear(Linearity linearity, EntryText text) {
  text.linearity = std::move(linearity);
  return text;
}

// A backward op's upstream gradients go by two names.
bool IsUpstreamGradient(absl::string_view input) { return input == "dy" || input == "gradients"; }

// A backward op is a helper, and is linear in each of its upstream gradients.
EntryText Backward(std::initializer_list<absl::string_view> inputs, EntryText text) {
  text.helper = true;
  for (const absl::string_view input : inputs) {
    if (!IsUpstreamGradient(input)) continue;
    text.linearity.inputs.emplace_back(input);
    text.linearity.in_each_alone = true;
  }
  return text;
}

// What an input is, by its name.
struct InputMeaning {
  absl::string_view name;
  const char* meaning;
  // Takes the place of `meaning` in an op that has an upstream gradient.
  const char* backward_meaning = nullptr;
  std::optional<double> default_value;
};

constexpr InputMeaning kInputMeanings[] = {
    {"x", "An operand", "The forward op's input"},
    {"y", "An operand", "The forward op's output"},
    {"features", "The values to activate", "The forward op's input"},
    {"dy", "The gradient of the forward op's output"},
    {"gradients", "The gradient of the forward op's output"},
    {.name = "alpha", .meaning = "The slope below 0", .default_value = 0.2},
    {"logits", "The log-odds of a label of 1"},
    {"predictions", "The values to compare with `labels`"},
    {"labels", "The targets"},
    {.name = "pos_weight", .meaning = "The weight of a label of 1", .default_value = 1},
    {.name = "delta", .meaning = "The error at which the loss turns linear", .default_value = 1},
    {"t", "The values to clip"},
    {"clip_value_min", "The lower bound"},
    {"clip_value_max", "The upper bound"},
    {"a", "The order of the derivative"},
    {"scale", "The factor of the power"},
};

// The input called `name`, of an entry that has `inputs`.
InputDef DescribeInput(const char* name, std::initializer_list<const char*> inputs,
                       DTypeSet dtypes) {
  InputDef input = {.name = name, .dtypes = dtypes};
  const char* meaning = "An operand";
  for (const InputMeaning& row : kInputMeanings) {
    if (row.name != name) continue;
    const bool backward =
        row.backward_meaning != nullptr && std::ranges::any_of(inputs, IsUpstreamGradient);
    meaning = backward ? row.backward_meaning : row.meaning;
    if (row.default_value) input.default_value = *row.default_value;
  }
  input.summary = inputs.size() == 1
                      ? "A tensor of any shape."
                      : absl::StrCat(meaning, "; the inputs broadcast and have one dtype.");
  return input;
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
                     .elementwise = true,
                     .helper = text.helper};
  for (const char* input : inputs) schema.inputs.push_back(DescribeInput(input, inputs, dtypes));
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

Tensor operator~(Operand x) {
  const AbstractTensorHandle* handle = x.tensor().handle();
  const bool is_bool = handle != nullptr && handle->dtype() == DType::kBool;
  return is_bool ? LogicalNot(std::move(x)) : Invert(std::move(x));
}

}  // namespace backtape
