// Running ops.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/api/attributes.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/ops/variable_ops.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

absl::Status ConvertFor(const OpDef& op, absl::Span<const BT_Attribute> given,
                        AttributeList& values) {
  if (op.schema().attributes.empty() && given.empty()) return absl::OkStatus();
  absl::Status status = ConvertAttributes(op.schema().attributes, given, values);
  if (!status.ok()) return WithPrefix(op.name(), status);
  return status;
}

// Takes a snapshot of each variable that stands where the schema asks for a tensor.
[[gnu::noinline]] absl::Status ExecuteWithReads(BT_Context& context, const OpDef& op,
                                                const OpInputs& inputs, Attributes attributes,
                                                absl::Span<AbstractTensorHandle*> outputs) {
  constexpr size_t kFewInputs = 8;
  absl::InlinedVector<AbstractTensorHandle*, kFewInputs> handles(inputs.handles.begin(),
                                                                 inputs.handles.end());
  absl::InlinedVector<Tensor, kFewInputs> snapshots;
  for (size_t i = 0; i < handles.size(); ++i) {
    if (!IsVariable(handles[i])) continue;
    const InputDef* argument = op.ArgumentOf(i, handles.size());
    if (argument == nullptr || argument->kind != InputKind::kTensor) continue;
    const ContextScope scope(&context);
    const Tensor& snapshot = snapshots.emplace_back(ReadVariable(ShareTensor(ToC(handles[i]))));
    if (!snapshot.ok()) return WithPrefix(op.name(), snapshot.status());
    handles[i] = snapshot.handle();
  }
  return context.Execute(op, {handles, inputs.donated}, attributes, outputs);
}

[[gnu::always_inline]] inline absl::Status Execute(BT_Context& context, const OpDef& op,
                                                   const OpInputs& inputs,
                                                   absl::Span<const BT_Attribute> attributes,
                                                   absl::Span<AbstractTensorHandle*> outputs) {
  AttributeList values;
  BACKTAPE_RETURN_IF_ERROR(ConvertFor(op, attributes, values));
  for (const AbstractTensorHandle* input : inputs.handles) {
    if (IsVariable(input)) return ExecuteWithReads(context, op, inputs, values, outputs);
  }
  return context.Execute(op, inputs, values, outputs);
}

}  // namespace

extern "C" {

BT_Status* BT_OpCountOutputs(const BT_Op* op, int64_t num_inputs, const BT_Attribute* attributes,
                             int64_t num_attributes, int64_t* num_outputs) {
  Clear(num_outputs);
  BACKTAPE_REQUIRE(op);
  if (num_inputs < 0) return BadArray(__func__, "inputs", "num_inputs", num_inputs);
  BACKTAPE_REQUIRE_ARRAY(attributes, num_attributes);
  BACKTAPE_REQUIRE(num_outputs);
  return Guard([&] {
    AttributeList values;
    BACKTAPE_RETURN_IF_ERROR(
        ConvertFor(FromC(op), absl::MakeSpan(attributes, num_attributes), values));
    BACKTAPE_ASSIGN_OR_RETURN(*num_outputs, FromC(op).CountOutputs(num_inputs, values));
    return absl::OkStatus();
  });
}

BT_Status* BT_Execute(BT_Context* context, const BT_Op* op, BT_Tensor* const* inputs,
                      int64_t num_inputs, uint64_t donated, const BT_Attribute* attributes,
                      int64_t num_attributes, BT_Tensor** outputs, int64_t num_outputs) {
  const absl::Span<AbstractTensorHandle*> results = ClearedOutputs(outputs, num_outputs);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(op);
  BACKTAPE_REQUIRE_ARRAY(inputs, num_inputs);
  BACKTAPE_REQUIRE_ARRAY(attributes, num_attributes);
  BACKTAPE_REQUIRE_ARRAY(outputs, num_outputs);
  return Guard([&] {
    return Execute(*context, FromC(op), {Handles(inputs, num_inputs), donated},
                   absl::MakeSpan(attributes, num_attributes), results);
  });
}

BT_Status* BT_ExecuteByName(BT_Context* context, const char* op_name, BT_Tensor* const* inputs,
                            int64_t num_inputs, const BT_NamedAttribute* attributes,
                            int64_t num_attributes, BT_Tensor** outputs, int64_t num_outputs) {
  const absl::Span<AbstractTensorHandle*> results = ClearedOutputs(outputs, num_outputs);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(op_name);
  BACKTAPE_REQUIRE_ARRAY(inputs, num_inputs);
  BACKTAPE_REQUIRE_ARRAY(attributes, num_attributes);
  BACKTAPE_REQUIRE_ARRAY(outputs, num_outputs);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const OpDef* op, context->runtime()->ops().Lookup(op_name));
    const absl::StatusOr<CAttributeList> ordered =
        OrderByName(op->schema().attributes, absl::MakeSpan(attributes, num_attributes));
    if (!ordered.ok()) return WithPrefix(op->name(), ordered.status());
    return Execute(*context, *op, Handles(inputs, num_inputs), *ordered, results);
  });
}

}  // extern "C"
}  // namespace backtape::internal
