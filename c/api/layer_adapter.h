// Makes a C++ layer a `BT_Layer`. `MembersOf` and `CallLayer` have an overload for each layer that
// is not just a weight and a bias with one input.

#ifndef BACKTAPE_C_API_LAYER_ADAPTER_H_
#define BACKTAPE_C_API_LAYER_ADAPTER_H_

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/api/attributes.h"
#include "c/api/layer.h"
#include "c/api/option_values.h"
#include "c/core/status_macros.h"
#include "c/nn/attention_layers.h"
#include "c/nn/key_value_cache.h"
#include "c/nn/normalization_layers.h"
#include "c/nn/recurrent_layers.h"
#include "c/ops/attention_ops.h"
#include "c/ops/plans/choice_names.h"

namespace backtape::internal {

using LayerMembers = std::vector<Variable*>;
using LayerResults = absl::StatusOr<std::vector<Tensor>>;

template <typename Layer>
LayerMembers MembersOf(Layer& layer) {
  if constexpr (std::is_base_of_v<nn::RecurrentStack, Layer>) {
    LayerMembers members;
    for (nn::RecurrentWeights& one : layer.weights) {
      members.insert(members.end(), {&one.weight_ih, &one.weight_hh, &one.bias_ih, &one.bias_hh});
    }
    return members;
  } else if constexpr (requires { layer.bias; }) {
    return {&layer.weight, &layer.bias};
  } else {
    return {&layer.weight};
  }
}

inline LayerMembers MembersOf(nn::BatchNorm& layer) {
  return {&layer.weight, &layer.bias, &layer.running_mean, &layer.running_var,
          &layer.num_batches_tracked};
}

inline LayerMembers MembersOf(nn::MultiHeadAttention& layer) {
  return {&layer.in_proj_weight, &layer.in_proj_bias, &layer.out_proj.weight, &layer.out_proj.bias};
}

inline LayerMembers MembersOf(nn::KeyValueCache& cache) {
  return {&cache.keys, &cache.values, &cache.length};
}

template <typename Layer>
LayerResults CallLayer(const Layer& layer, const LayerCall& call) {
  BACKTAPE_RETURN_IF_ERROR(ConvertOptions({}, call.options).status());
  return std::vector{layer(call.inputs[0])};
}

inline LayerResults CallLayer(const nn::BatchNorm& layer, const LayerCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues options,
                            OptionValues::Read({{"training", AttributeKind::kBool}}, call.options));
  return std::vector{layer(call.inputs[0], options["training"].AsBool())};
}

// The inputs are a query, a key, a value and a mask.
inline absl::StatusOr<AttentionOptions> AttentionOptionsOf(const LayerCall& call, bool has_layout) {
  std::vector<AttributeDef> defs = {
      {"causal", false},
      {"scale", 1.0},
      AttributeDef("causal_alignment", "").OneOf(kCausalAlignmentNames),
      {"dropout", 0.0}};
  if (has_layout) defs.emplace_back("positions_first", false);
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues options,
                            OptionValues::Read(std::move(defs), call.options));
  return AttentionOptions{
      .mask = call.inputs[3],
      .causal = options["causal"].AsBool(),
      .scale = options.IsGiven("scale") ? std::optional(options["scale"].AsFloat()) : std::nullopt,
      .positions_first = has_layout && options["positions_first"].AsBool(),
      .causal_alignment =
          DecodeChoice<CausalAlignment, kCausalAlignmentNames>(options["causal_alignment"]),
      .dropout = options["dropout"].AsFloat(),
      .generator = &call.generator};
}

inline LayerResults CallLayer(const nn::MultiHeadAttention& layer, const LayerCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const AttentionOptions options,
                            AttentionOptionsOf(call, /*has_layout=*/false));
  const Tensor& key = call.inputs[1];
  const Tensor& value = call.inputs[2];
  if (key.is_null() != value.is_null()) {
    return InvalidArgument("give both `key` and `value`, or neither");
  }
  return std::vector{key.is_null() ? layer(call.inputs[0], options)
                                   : layer(call.inputs[0], key, value, options)};
}

inline LayerResults CallLayer(const nn::KeyValueCache& cache, const LayerCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const AttentionOptions options,
                            AttentionOptionsOf(call, /*has_layout=*/true));
  return std::vector{cache.Attend(call.inputs[0], call.inputs[1], call.inputs[2], options)};
}

inline absl::StatusOr<std::optional<bool>> TrainingOptionOf(const LayerCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues options,
                            OptionValues::Read({{"training", false}}, call.options));
  return options.IsGiven("training") ? std::optional(options["training"].AsBool()) : std::nullopt;
}

inline LayerResults CallLayer(const nn::Lstm& layer, const LayerCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const std::optional<bool> training, TrainingOptionOf(call));
  const auto [y, h, c] = layer(call.inputs[0], {.h0 = call.inputs[2],
                                                .c0 = call.inputs[3],
                                                .lengths = call.inputs[1],
                                                .training = training});
  return std::vector{y, h, c};
}

inline LayerResults CallLayer(const nn::Gru& layer, const LayerCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const std::optional<bool> training, TrainingOptionOf(call));
  const auto [y, h] = layer(
      call.inputs[0], {.h0 = call.inputs[2], .lengths = call.inputs[1], .training = training});
  return std::vector{y, h};
}

template <typename Layer>
class LayerAdapter final : public BT_Layer {
 public:
  explicit LayerAdapter(Layer layer) : layer_(std::move(layer)) {}

  std::unique_ptr<BT_Layer> Copy() const override { return std::make_unique<LayerAdapter>(*this); }
  NamedVariables State() const override { return layer_.State(); }
  LayerMembers Members() override { return MembersOf(layer_); }
  LayerResults Call(const LayerCall& call) const override { return CallLayer(layer_, call); }

  absl::Status Truncate([[maybe_unused]] const Tensor& length) const override {
    if constexpr (std::is_same_v<Layer, nn::KeyValueCache>) {
      return layer_.Truncate(length);
    } else {
      return InvalidArgument("`cache` is a ", kind->name, ", and not a KeyValueCache");
    }
  }

 private:
  Layer layer_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_LAYER_ADAPTER_H_
