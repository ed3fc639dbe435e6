// Finding ops, and reading their schemas.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "c/api/attributes.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/eager/op_names.h"

namespace backtape::internal {
namespace {

static_assert(AttributeRole{BT_ROLE_PLAIN} == AttributeRole::kPlain &&
              AttributeRole{BT_ROLE_AXIS} == AttributeRole::kAxis &&
              AttributeRole{BT_ROLE_NEW_AXIS} == AttributeRole::kNewAxis &&
              AttributeRole{BT_ROLE_DEVICE} == AttributeRole::kDevice);

const InputDef* InputAt(const BT_Op* op, int64_t index) {
  return op != nullptr ? ElementAt(FromC(op).schema().inputs, index) : nullptr;
}

const AttributeDef* AttributeAt(const BT_Op* op, int64_t index) {
  return op != nullptr ? ElementAt(FromC(op).schema().attributes, index) : nullptr;
}

}  // namespace

extern "C" {

BT_Status* BT_LookupOp(const BT_Context* context, const char* name, const BT_Op** op) {
  Clear(op);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(name);
  BACKTAPE_REQUIRE(op);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const OpDef* found, context->runtime()->ops().Lookup(name));
    *op = ToC(found);
    return absl::OkStatus();
  });
}

BT_Status* BT_ListOps(const BT_Context* context, const BT_Op** ops, int64_t capacity,
                      int64_t* count) {
  Clear(count);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(ops, capacity);
  BACKTAPE_REQUIRE(count);
  return Guard([&] {
    const std::vector<const OpDef*> all = context->runtime()->ops().List();
    *count = std::ssize(all);
    if (ops == nullptr) return absl::OkStatus();
    if (capacity < *count) {
      return InvalidArgument("there are ", *count, " ops, but `capacity` is ", capacity);
    }
    std::ranges::transform(all, ops, [](const OpDef* op) { return ToC(op); });
    return absl::OkStatus();
  });
}

const char* BT_OpName(const BT_Op* op) {
  return op != nullptr ? FromC(op).schema().name.c_str() : nullptr;
}

const char* BT_OpSummary(const BT_Op* op) {
  return op != nullptr ? FromC(op).schema().summary.c_str() : nullptr;
}

int64_t BT_OpNumAliases(const BT_Op* op) {
  return op != nullptr ? std::ranges::count(kOpAliases, FromC(op).name(), &OpAlias::name) : 0;
}

const char* BT_OpAlias(const BT_Op* op, int64_t index) {
  if (op == nullptr || index < 0) return nullptr;
  for (const OpAlias& alias : kOpAliases) {
    if (alias.name == FromC(op).name() && index-- == 0) return CString(alias.alias);
  }
  return nullptr;
}

uint32_t BT_OpFlags(const BT_Op* op) {
  if (op == nullptr) return 0;
  const OpSchema& schema = FromC(op).schema();
  return (schema.stateful ? BT_OP_STATEFUL : 0) | (schema.broadcasts ? BT_OP_BROADCASTS : 0) |
         (schema.output_list_length ? BT_OP_OUTPUT_LIST : 0);
}

int64_t BT_OpNumInputs(const BT_Op* op) {
  return op != nullptr ? std::ssize(FromC(op).schema().inputs) : 0;
}

const char* BT_OpInputName(const BT_Op* op, int64_t index) {
  const InputDef* input = InputAt(op, index);
  return input != nullptr ? input->name.c_str() : nullptr;
}

uint64_t BT_OpInputDTypes(const BT_Op* op, int64_t index) {
  const InputDef* input = InputAt(op, index);
  uint64_t dtypes = 0;
  for (int dtype = 1; input != nullptr && dtype < kNumDTypes; ++dtype) {
    if (input->dtypes.Contains(static_cast<DType>(dtype))) dtypes |= BT_DTYPE_BIT(dtype);
  }
  return dtypes;
}

uint32_t BT_OpInputFlags(const BT_Op* op, int64_t index) {
  const InputDef* input = InputAt(op, index);
  if (input == nullptr) return 0;
  return (input->is_list ? BT_INPUT_LIST : 0) |
         (input->kind != InputKind::kTensor ? BT_INPUT_VARIABLE : 0);
}

const char* BT_OpInputSummary(const BT_Op* op, int64_t index) {
  const InputDef* input = InputAt(op, index);
  return input != nullptr ? input->summary.c_str() : nullptr;
}

void BT_OpInputDefault(const BT_Op* op, int64_t index, BT_Attribute* value) {
  const InputDef* input = InputAt(op, index);
  StoreAttribute(input != nullptr && input->default_value ? &*input->default_value : nullptr,
                 value);
}

int64_t BT_OpNumAttributes(const BT_Op* op) {
  return op != nullptr ? std::ssize(FromC(op).schema().attributes) : 0;
}

const char* BT_OpAttributeName(const BT_Op* op, int64_t index) {
  const AttributeDef* attribute = AttributeAt(op, index);
  return attribute != nullptr ? attribute->name.c_str() : nullptr;
}

int64_t BT_OpAttributeKind(const BT_Op* op, int64_t index) {
  const AttributeDef* attribute = AttributeAt(op, index);
  return attribute != nullptr ? ToC(attribute->kind) : 0;
}

void BT_OpAttributeDefault(const BT_Op* op, int64_t index, BT_Attribute* value) {
  const AttributeDef* attribute = AttributeAt(op, index);
  StoreAttribute(
      attribute != nullptr && attribute->default_value ? &*attribute->default_value : nullptr,
      value);
}

const char* BT_OpAttributeSummary(const BT_Op* op, int64_t index) {
  const AttributeDef* attribute = AttributeAt(op, index);
  return attribute != nullptr ? attribute->summary.c_str() : nullptr;
}

int64_t BT_OpAttributeNumChoices(const BT_Op* op, int64_t index) {
  const AttributeDef* attribute = AttributeAt(op, index);
  return attribute != nullptr ? std::ssize(attribute->choices) : 0;
}

const char* BT_OpAttributeChoice(const BT_Op* op, int64_t index, int64_t choice) {
  const AttributeDef* attribute = AttributeAt(op, index);
  const auto* text = attribute != nullptr ? ElementAt(attribute->choices, choice) : nullptr;
  return text != nullptr ? text->c_str() : nullptr;
}

int32_t BT_OpAttributeRole(const BT_Op* op, int64_t index) {
  const AttributeDef* attribute = AttributeAt(op, index);
  return attribute != nullptr ? static_cast<int32_t>(attribute->role) : BT_ROLE_PLAIN;
}

int64_t BT_OpNumOutputs(const BT_Op* op) {
  return op != nullptr ? std::ssize(FromC(op).schema().outputs) : 0;
}

const char* BT_OpOutputName(const BT_Op* op, int64_t index) {
  const auto* name = op != nullptr ? ElementAt(FromC(op).schema().outputs, index) : nullptr;
  return name != nullptr ? name->c_str() : nullptr;
}

}  // extern "C"
}  // namespace backtape::internal
