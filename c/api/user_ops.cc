// Ops whose shape rule and kernel are C callbacks.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/api/attributes.h"
#include "c/api/call.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/host_memory.h"
#include "c/api/status.h"
#include "c/api/user_data.h"
#include "c/c_api.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/host_reads.h"

struct BT_OpBuilder {
  backtape::OpSchema schema;
};

namespace backtape::internal {
namespace {

using HandleList = PooledVector<AbstractTensorHandle*>;

// `Call` is a ShapeCall or a KernelCall. Its handles are const only so as to be borrowed.
template <typename Call>
HandleList InputsOf(const Call& call) {
  HandleList inputs(call.num_inputs());
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = const_cast<AbstractTensorHandle*>(&call.input(i));
  }
  return inputs;
}

// The runtime's kernel registry owns it.
class UserOp {
 public:
  UserOp(OpSchema schema, BT_OpCallback shape_rule, BT_OpCallback kernel, UserData user_data)
      : shape_rule_(shape_rule),
        kernel_(kernel),
        user_data_(std::move(user_data)),
        def_(WithShapeRule(std::move(schema))) {}

  const OpDef& def() const { return def_; }

  absl::Status Compute(const KernelCall& call) const {
    const HandleList inputs = InputsOf(call);
    HandleList outputs(call.num_outputs());
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = const_cast<AbstractTensorHandle*>(&call.output(i));
    }
    BT_Call view{inputs, outputs, call.attributes()};
    view.kernel_call = &call;
    // The op's gradient answers for what its kernel reads.
    const HostReads ignored;
    BACKTAPE_RETURN_IF_ERROR(FromCallback(kernel_(user_data_.data(), &view)));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i]->dtype() != DType::kBool) continue;
      NormalizeBools(call.output_data<void>(i), outputs[i]->num_bytes());
    }
    return absl::OkStatus();
  }

 private:
  OpSchema WithShapeRule(OpSchema schema) const {
    schema.shape_rule = [this](const ShapeCall& call) { return Infer(call); };
    return schema;
  }

  absl::Status Infer(const ShapeCall& call) const {
    if (shape_rule_ == nullptr) return SameAsFirstInput(call);
    const HandleList inputs = InputsOf(call);
    const HandleList outputs(call.num_outputs());
    BT_Call view{inputs, outputs, call.attributes()};
    view.shape_call = &call;
    const HostReads ignored;
    return FromCallback(shape_rule_(user_data_.data(), &view));
  }

  const BT_OpCallback shape_rule_;
  const BT_OpCallback kernel_;
  const UserData user_data_;
  const OpDef def_;
};

// Bindings pass inputs and attributes by keyword, so the two share their names.
absl::Status CheckArgumentName(const OpSchema& schema, absl::string_view name) {
  if (name.empty()) return InvalidArgument(schema.name, ": an argument needs a name");
  if (std::ranges::count(schema.inputs, name, &InputDef::name) > 0 ||
      std::ranges::count(schema.attributes, name, &AttributeDef::name) > 0) {
    return InvalidArgument(schema.name, ": `", name, "` is an argument already");
  }
  return absl::OkStatus();
}

}  // namespace

extern "C" {

BT_Status* BT_NewOpBuilder(const char* name, const char* summary, uint32_t flags,
                           BT_OpBuilder** builder) {
  Clear(builder);
  BACKTAPE_REQUIRE(name);
  BACKTAPE_REQUIRE(summary);
  BACKTAPE_REQUIRE_FLAGS(flags, BT_OP_STATEFUL | BT_OP_BROADCASTS | BT_OP_LINEAR_IN_EACH);
  BACKTAPE_REQUIRE(builder);
  return Guard([&] {
    *builder =
        new BT_OpBuilder{{.name = name,
                          .summary = summary,
                          .broadcasts = (flags & BT_OP_BROADCASTS) != 0,
                          .stateful = (flags & BT_OP_STATEFUL) != 0,
                          .linearity = {.in_each_alone = (flags & BT_OP_LINEAR_IN_EACH) != 0}}};
    return absl::OkStatus();
  });
}

void BT_ReleaseOpBuilder(BT_OpBuilder* builder) { delete builder; }

BT_Status* BT_OpBuilderAddInput(BT_OpBuilder* builder, const char* name, uint64_t dtypes,
                                uint32_t flags) {
  BACKTAPE_REQUIRE(builder);
  BACKTAPE_REQUIRE(name);
  BACKTAPE_REQUIRE_FLAGS(flags, BT_INPUT_LIST | BT_INPUT_LINEAR);
  return Guard([&] {
    OpSchema& schema = builder->schema;
    BACKTAPE_RETURN_IF_ERROR(CheckArgumentName(schema, name));
    if (dtypes == 0 || dtypes >= BT_DTYPE_BIT(kNumDTypes) || (dtypes & BT_DTYPE_BIT(0)) != 0) {
      return InvalidArgument(schema.name, ": `", name, "`: ", dtypes, " is not a set of dtypes");
    }
    DTypeSet set = {};
    for (int dtype = 1; dtype < kNumDTypes; ++dtype) {
      if ((dtypes & BT_DTYPE_BIT(dtype)) != 0) set = set | DTypeSet{static_cast<DType>(dtype)};
    }
    schema.inputs.push_back({.name = name, .dtypes = set, .is_list = (flags & BT_INPUT_LIST) != 0});
    if ((flags & BT_INPUT_LINEAR) != 0) schema.linearity.inputs.emplace_back(name);
    return absl::OkStatus();
  });
}

BT_Status* BT_OpBuilderAddAttribute(BT_OpBuilder* builder, const char* name, int64_t kind,
                                    const BT_Attribute* default_value) {
  BACKTAPE_REQUIRE(builder);
  BACKTAPE_REQUIRE(name);
  return Guard([&] {
    BACKTAPE_RETURN_IF_ERROR(CheckArgumentName(builder->schema, name));
    BACKTAPE_ASSIGN_OR_RETURN(const AttributeKind checked_kind, ToAttributeKind(kind));
    AttributeDef def(name, checked_kind);
    if (default_value != nullptr && default_value->kind != BT_ATTRIBUTE_DEFAULT) {
      AttributeList values;
      BACKTAPE_RETURN_IF_ERROR(ConvertAttributes({&def, 1}, {default_value, 1}, values));
      def.default_value = values[0];
    }
    builder->schema.attributes.push_back(std::move(def));
    return absl::OkStatus();
  });
}

BT_Status* BT_OpBuilderAddOutput(BT_OpBuilder* builder, const char* name) {
  BACKTAPE_REQUIRE(builder);
  BACKTAPE_REQUIRE(name);
  return Guard([&] {
    builder->schema.outputs.emplace_back(name);
    return absl::OkStatus();
  });
}

BT_Status* BT_RegisterOp(BT_Context* context, const BT_OpBuilder* builder, BT_OpCallback shape_rule,
                         BT_OpCallback cpu_kernel, void* user_data, BT_Destructor destructor,
                         const BT_Op** op) {
  UserData owned(user_data, destructor);
  Clear(op);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(builder);
  BACKTAPE_REQUIRE(cpu_kernel);
  return Guard([&] {
    const OpSchema& schema = builder->schema;
    if (shape_rule == nullptr && (schema.inputs.empty() || schema.outputs.size() != 1)) {
      return InvalidArgument(schema.name,
                             ": only an op with an input and one output needs no shape rule");
    }
    const auto user_op = std::make_shared<UserOp>(schema, shape_rule, cpu_kernel, std::move(owned));
    BACKTAPE_RETURN_IF_ERROR(context->runtime()->RegisterOp(
        user_op->def(), [user_op](const KernelCall& call) { return user_op->Compute(call); }));
    if (op != nullptr) *op = ToC(&user_op->def());
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace backtape::internal
