// The C functions of layers.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/layer.h"
#include "c/api/status.h"
#include "c/api/tensor_map.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/nn/model.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

absl::Status CheckLayerArguments(const LayerKind& kind, absl::Span<BT_Tensor* const> inputs,
                                 size_t num_outputs) {
  if (inputs.size() > kind.inputs.size()) {
    return InvalidArgument(kind.name, ": got ", inputs.size(), " inputs for (",
                           absl::StrJoin(kind.inputs, ", "), ")");
  }
  for (size_t i = 0; i < kind.num_required; ++i) {
    if (i >= inputs.size() || inputs[i] == nullptr) {
      return InvalidArgument(kind.name, ": `", kind.inputs[i], "` is missing");
    }
  }
  if (num_outputs < 1 || num_outputs > kind.num_outputs) {
    return InvalidArgument(kind.name, ": `num_outputs` is ", num_outputs, ", but the layer gives ",
                           kind.num_outputs);
  }
  return absl::OkStatus();
}

absl::Status ReplaceVariables(BT_Layer& layer, const NamedVariables& replacements) {
  const NamedVariables state = layer.State();
  std::vector<Variable*> members = layer.Members();
  std::erase_if(members, [](const Variable* member) { return member->resource().is_null(); });
  for (const auto& [name, variable] : replacements) {
    const auto entry = std::ranges::find(state, name, &NamedVariable::name);
    if (entry == state.end()) {
      return InvalidArgument(layer.kind->name, ": there is no variable \"", name, "\"");
    }
    const Variable& old = entry->variable;
    if (variable.dtype() != old.dtype() || variable.shape() != old.shape()) {
      return InvalidArgument(layer.kind->name, ": \"", name, "\" must be ",
                             old.resource().handle()->TypeString(), ", but is ",
                             variable.resource().handle()->TypeString(),
                             "; make a new layer for another shape or dtype");
    }
    *members[entry - state.begin()] = variable;
  }
  return absl::OkStatus();
}

}  // namespace

extern "C" {

BT_Status* BT_NewLayer(BT_Context* context, const char* name, const BT_NamedAttribute* options,
                       int64_t num_options, const BT_Initializer* initializer, BT_Layer** layer) {
  Clear(layer);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(name);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE(layer);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const LayerKind* kind, FindLayerKind(name));
    const ContextScope scope(context);
    absl::StatusOr<std::unique_ptr<BT_Layer>> made =
        kind->make({.options = absl::MakeSpan(options, num_options),
                    .initializer = initializer != nullptr ? &initializer->function : nullptr,
                    .generator = context->runtime()->generator()});
    if (!made.ok()) return WithPrefix(kind->name, made.status());
    absl::Status status;
    for (const NamedVariable& entry : (*made)->State()) status.Update(entry.variable.status());
    BACKTAPE_RETURN_IF_ERROR(status);
    (*made)->kind = kind;
    *layer = made->release();
    return absl::OkStatus();
  });
}

void BT_ReleaseLayer(BT_Layer* layer) { delete layer; }

BT_Status* BT_LayerCall(const BT_Layer* layer, BT_Context* context, BT_Tensor* const* inputs,
                        int64_t num_inputs, const BT_NamedAttribute* options, int64_t num_options,
                        BT_Tensor** outputs, int64_t num_outputs) {
  const absl::Span<AbstractTensorHandle*> results = ClearedOutputs(outputs, num_outputs);
  BACKTAPE_REQUIRE(layer);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(inputs, num_inputs);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE_ARRAY(outputs, num_outputs);
  return Guard([&] {
    const LayerKind& kind = *layer->kind;
    BACKTAPE_RETURN_IF_ERROR(
        CheckLayerArguments(kind, absl::MakeSpan(inputs, num_inputs), results.size()));
    const ContextScope scope(context);
    std::vector<Tensor> values(kind.inputs.size());
    std::transform(inputs, inputs + num_inputs, values.begin(), ValueOf);
    absl::StatusOr<std::vector<Tensor>> made =
        layer->Call({.inputs = values,
                     .options = absl::MakeSpan(options, num_options),
                     .generator = context->runtime()->generator()});
    if (!made.ok()) return WithPrefix(kind.name, made.status());
    absl::Status status;
    for (const Tensor& result : *made) status.Update(result.status());
    BACKTAPE_RETURN_IF_ERROR(status);
    StoreAll(*std::move(made), results);
    return absl::OkStatus();
  });
}

BT_Status* BT_LayerCollect(const BT_Layer* layer, const char* name, BT_TensorMap* model) {
  BACKTAPE_REQUIRE(layer);
  BACKTAPE_REQUIRE(name);
  BACKTAPE_REQUIRE(model);
  return Guard([&] {
    const NamedVariables state = nn::Collect({{name, layer->State()}});
    // Replacing an entry would leave another layer's variable untrained and unsaved.
    for (const NamedVariable& entry : state) {
      if (model->tensors.Find(entry.name.c_str()) != nullptr) {
        return InvalidArgument("BT_LayerCollect: `model` has \"", entry.name, "\" already");
      }
    }
    for (const NamedVariable& entry : state) {
      model->tensors.Set(entry.name.c_str(), entry.variable.resource());
    }
    return absl::OkStatus();
  });
}

BT_Status* BT_LayerWithVariables(const BT_Layer* layer, const BT_TensorMap* variables,
                                 BT_Layer** result) {
  Clear(result);
  BACKTAPE_REQUIRE(layer);
  BACKTAPE_REQUIRE(variables);
  BACKTAPE_REQUIRE(result);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const NamedVariables replacements,
                              VariablesIn(variables, "variables"));
    std::unique_ptr<BT_Layer> copy = layer->Copy();
    BACKTAPE_RETURN_IF_ERROR(ReplaceVariables(*copy, replacements));
    *result = copy.release();
    return absl::OkStatus();
  });
}

BT_Status* BT_KeyValueCacheTruncate(const BT_Layer* cache, BT_Context* context,
                                    const BT_Tensor* length) {
  BACKTAPE_REQUIRE(cache);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(length);
  return Guard([&] {
    const ContextScope scope(context);
    return cache->Truncate(ValueOf(length));
  });
}

}  // extern "C"
}  // namespace backtape::internal
