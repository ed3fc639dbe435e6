#include "c/eager/op_def.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c/core/status_macros.h"
#include "c/eager/op_names.h"

namespace backtape {
namespace {

using internal::InvalidArgument;

template <typename Defs>
std::string JoinNames(const Defs& defs) {
  return absl::StrJoin(defs, ", ",
                       [](std::string* out, const auto& def) { out->append(def.name); });
}

bool Fits(const InputDef& def, const AbstractTensorHandle* input) {
  return input != nullptr && def.dtypes.Contains(input->dtype()) &&
         (input->kind() == internal::HandleKind::kVariable) == (def.kind != InputKind::kTensor);
}

[[gnu::cold]] absl::Status Misfit(const InputDef& def, const AbstractTensorHandle* input) {
  if (input == nullptr) return InvalidArgument("`", def.name, "` is null");
  if (!def.dtypes.Contains(input->dtype())) {
    return InvalidArgument("`", def.name, "` is ", DTypeName(input->dtype()),
                           ", but must be one of ", def.dtypes.ToString());
  }
  return InvalidArgument("`", def.name, "` must be ",
                         def.kind == InputKind::kTensor ? "a tensor: read the variable first"
                                                        : "a variable, not a tensor");
}

}  // namespace

AttributeDef AttributeDef::As(AttributeRole new_role) && {
  role = new_role;
  return std::move(*this);
}

AttributeDef AttributeDef::OneOf(absl::Span<const char* const> strings) && {
  choices.assign(strings.begin(), strings.end());
  return std::move(*this);
}

std::string ShapeCall::Describe(size_t input) const {
  const InputDef* def = op_.ArgumentOf(input, inputs_.size());
  size_t position = 0;
  while (position < input && op_.ArgumentOf(input - position - 1, inputs_.size()) == def)
    ++position;
  return absl::StrCat("`", def->name, def->is_list ? absl::StrCat("[", position, "]") : "", "` (",
                      inputs_[input]->TypeString(), ")");
}

absl::Status SameAsFirstInput(const ShapeCall& call) {
  if (call.num_inputs() == 0 || call.num_outputs() != 1) {
    return InvalidArgument("SameAsFirstInput suits only ops with an input and one output");
  }
  call.SetOutput(0, call.input(0).dtype(), call.input(0).shape());
  return absl::OkStatus();
}

Linearity LinearIn(std::initializer_list<absl::string_view> inputs) {
  return {.inputs = std::vector<std::string>(inputs.begin(), inputs.end())};
}

Linearity LinearInEach(std::initializer_list<absl::string_view> inputs) {
  return {.inputs = LinearIn(inputs).inputs, .in_each_alone = true};
}

OpDef::OpDef(OpSchema schema)
    : schema_(std::move(schema)), index_(internal::InternOpName(schema_.name)) {
  for (const InputDef& input : schema_.inputs) {
    num_lists_ += input.is_list ? 1 : 0;
    takes_variables_ |= input.kind != InputKind::kTensor;
  }
  gives_constants_ = schema_.stops_gradients || schema_.ignores_values;
  for (const AttributeDef& attribute : schema_.attributes)
    has_choices_ |= !attribute.choices.empty();
  if (schema_.keeps_type && !schema_.inputs.empty() && schema_.attributes.empty() &&
      schema_.outputs.size() == 1 && num_lists_ == 0 && !takes_variables_) {
    type_keeping_inputs_ = schema_.inputs.size();
    kept_dtypes_ = schema_.inputs[0].dtypes;
    for (const InputDef& input : schema_.inputs) kept_dtypes_ = kept_dtypes_ & input.dtypes;
  }
}

const InputDef* OpDef::ArgumentOf(size_t i, size_t num_inputs) const {
  const size_t num_arguments = schema_.inputs.size();
  if (i >= num_inputs || num_inputs < num_arguments) return nullptr;
  if (num_lists_ == 0) return num_inputs == num_arguments ? &schema_.inputs[i] : nullptr;
  const size_t list_length = 1 + (num_inputs - num_arguments) / num_lists_;
  for (const InputDef& def : schema_.inputs) {
    const size_t width = def.is_list ? list_length : 1;
    if (i < width) return &def;
    i -= width;
  }
  return nullptr;
}

bool OpDef::IsLinearIn(size_t i, size_t num_inputs) const {
  const Linearity& linearity = schema_.linearity;
  const InputDef* argument = ArgumentOf(i, num_inputs);
  return argument != nullptr && i >= linearity.first_position &&
         std::ranges::count(linearity.inputs, argument->name) > 0;
}

bool OpDef::assigns_variable() const {
  const std::vector<InputDef>& inputs = schema_.inputs;
  const auto says_where = [](const InputDef& input) {
    return input.kind == InputKind::kTensor && (input.dtypes & kIndexTypes) == input.dtypes;
  };
  return takes_variables_ && schema_.outputs.empty() && inputs.size() >= 2 &&
         inputs[1].kind == InputKind::kTensor && num_lists_ == 0 &&
         std::all_of(inputs.begin() + 2, inputs.end(), says_where);
}

size_t OpDef::NumDifferentiatedInputs(size_t num_inputs, size_t num_outputs) const {
  if (gives_constants()) return 0;
  if (!carries_function()) return num_inputs;
  const bool has_values = schema_.function_role == internal::FunctionRole::kGradient;
  return num_inputs - 1 - (has_values ? num_outputs : 0);
}

[[gnu::noinline]] absl::Status OpDef::CheckChoices(Attributes attributes) const {
  for (size_t i = 0; i < attributes.size(); ++i) {
    const AttributeDef& def = schema_.attributes[i];
    if (def.choices.empty() || def.kind != AttributeKind::kString ||
        std::ranges::find(def.choices, attributes[i].AsString()) != def.choices.end()) {
      continue;
    }
    // The empty string stands for a value that is left out.
    std::vector<std::string> named = def.choices;
    std::erase(named, "");
    return InvalidArgument("`", def.name, "` is \"", attributes[i].AsString(), "\", but must be ",
                           named.size() > 1 ? "one of " : "", absl::StrJoin(named, ", "));
  }
  return absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status OpDef::CheckCounts(size_t num_inputs,
                                                              Attributes attributes,
                                                              size_t& num_outputs) const {
  const size_t num_arguments = schema_.inputs.size();
  if (num_inputs != num_arguments && (num_inputs < num_arguments || num_lists_ == 0 ||
                                      (num_inputs - num_arguments) % num_lists_ != 0))
      [[unlikely]] {
    return InvalidArgument("got ", num_inputs, " inputs for (", JoinNames(schema_.inputs), ")",
                           num_lists_ > 0 ? ", whose lists are equally long and not empty" : "");
  }
  if (attributes.size() != schema_.attributes.size()) [[unlikely]] {
    return InvalidArgument("got ", attributes.size(), " attributes for (",
                           JoinNames(schema_.attributes), ")");
  }
  for (size_t i = 0; i < attributes.size(); ++i) {
    const AttributeDef& def = schema_.attributes[i];
    if (attributes[i].kind() != def.kind) [[unlikely]] {
      return InvalidArgument("`", def.name, "` must be of kind ", AttributeKindName(def.kind),
                             ", but is ", attributes[i].ToString());
    }
  }
  num_outputs = schema_.outputs.size();
  if (schema_.output_list_length) [[unlikely]] {
    const int64_t length = schema_.output_list_length(num_inputs, attributes);
    if (length < 0 || length > internal::kMaxOutputs) {
      return InvalidArgument("cannot make ", length, " outputs; the limit is ",
                             internal::kMaxOutputs);
    }
    num_outputs = length;
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> OpDef::CountOutputs(size_t num_inputs, Attributes attributes) const {
  size_t num_outputs = 0;
  const absl::Status status = CheckCounts(num_inputs, attributes, num_outputs);
  if (!status.ok()) return internal::WithPrefix(name(), status);
  return num_outputs;
}

absl::Status OpDef::Infer(HandleSpan inputs, Attributes attributes,
                          absl::Span<TensorSpec> outputs) const {
  size_t num_outputs = 0;
  BACKTAPE_RETURN_IF_ERROR(CheckCounts(inputs.size(), attributes, num_outputs));
  if (outputs.size() != num_outputs) [[unlikely]] {
    return InvalidArgument("has ", num_outputs, " outputs, but got room for ", outputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const InputDef& def = num_lists_ == 0 ? schema_.inputs[i] : *ArgumentOf(i, inputs.size());
    if (!Fits(def, inputs[i])) [[unlikely]] {
      return Misfit(def, inputs[i]);
    }
  }
  if (has_choices_) [[unlikely]] {
    BACKTAPE_RETURN_IF_ERROR(CheckChoices(attributes));
  }
  if (!schema_.shape_rule) [[unlikely]] {
    return InvalidArgument("the schema has no shape rule");
  }
  BACKTAPE_RETURN_IF_ERROR(schema_.shape_rule(ShapeCall(*this, inputs, attributes, outputs)));
  for (const TensorSpec& output : outputs) {
    if (DTypeSize(output.dtype) == 0) [[unlikely]] {
      return InvalidArgument("the shape rule left an output without a dtype");
    }
    if (!internal::IsValidShape(output.shape)) [[unlikely]] {
      return internal::CheckShape(output.shape);
    }
  }
  return absl::OkStatus();
}

}  // namespace backtape
