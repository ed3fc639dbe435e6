// How each kind of layer is made from a C caller's options.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "c/api/layer.h"
#include "c/api/layer_adapter.h"
#include "c/api/option_values.h"
#include "c/core/status_macros.h"
#include "c/nn/attention_layers.h"
#include "c/nn/convolution_layers.h"
#include "c/nn/key_value_cache.h"
#include "c/nn/layers.h"
#include "c/nn/normalization_layers.h"
#include "c/nn/recurrent_layers.h"
#include "c/ops/plans/choice_names.h"
#include "c/ops/plans/window_attributes.h"

namespace backtape::internal {
namespace {

using MadeLayer = absl::StatusOr<std::unique_ptr<BT_Layer>>;

constexpr AttributeKind kRequiredInt = AttributeKind::kInt;

template <typename Layer>
MadeLayer Adapt(Layer layer) {
  return std::make_unique<LayerAdapter<Layer>>(std::move(layer));
}

// For a layer whose first values are fixed. It adds "dtype" to the layer's own options.
absl::StatusOr<OptionValues> ReadFixedLayer(const LayerRequest& request,
                                            std::vector<AttributeDef> own) {
  if (request.initializer != nullptr) return InvalidArgument("it takes no `initializer`");
  own.emplace_back("dtype", DType::kFloat32);
  return OptionValues::Read(std::move(own), request.options);
}

// For a layer that draws its first values. It adds "dtype" and "seed".
absl::StatusOr<OptionValues> ReadRandomLayer(const LayerRequest& request,
                                             std::vector<AttributeDef> own) {
  own.emplace_back("dtype", DType::kFloat32);
  own.emplace_back("seed", int64_t{0});
  return OptionValues::Read(std::move(own), request.options);
}

// The C++ options of such a layer, with the members that all of them have filled in.
template <typename Options>
Options RandomLayerOptions(const LayerRequest& request, const OptionValues& given) {
  Options options = {
      .dtype = given["dtype"].AsDType(),
      .generator = given.IsGiven("seed") ? Generator(given["seed"].AsInt()) : request.generator};
  if (request.initializer != nullptr) options.initializer = *request.initializer;
  if constexpr (requires { options.bias; }) options.bias = given["bias"].AsBool();
  return options;
}

MadeLayer MakeDense(const LayerRequest& request) {
  BACKTAPE_ASSIGN_OR_RETURN(
      const OptionValues given,
      ReadRandomLayer(request,
                      {{"inputs", kRequiredInt}, {"outputs", kRequiredInt}, {"bias", true}}));
  return Adapt(nn::Dense(given["inputs"].AsInt(), given["outputs"].AsInt(),
                         RandomLayerOptions<nn::DenseOptions>(request, given)));
}

MadeLayer MakeEmbedding(const LayerRequest& request) {
  BACKTAPE_ASSIGN_OR_RETURN(
      const OptionValues given,
      ReadRandomLayer(request, {{"count", kRequiredInt}, {"width", kRequiredInt}}));
  return Adapt(nn::Embedding(given["count"].AsInt(), given["width"].AsInt(),
                             RandomLayerOptions<nn::EmbeddingOptions>(request, given)));
}

MadeLayer MakeConvolution(const LayerRequest& request, size_t rank, bool transposed) {
  std::vector<AttributeDef> own = {{"inputs", kRequiredInt},
                                   {"outputs", kRequiredInt},
                                   {"window", AttributeKind::kIntList},
                                   {"strides", IntList()},
                                   AttributeDef("padding", "VALID").OneOf(kPaddingNames),
                                   {"explicit_paddings", IntList()},
                                   {"dilations", IntList()},
                                   {"groups", int64_t{1}},
                                   {"bias", true}};
  if (transposed) own.emplace_back("output_padding", IntList());
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues given, ReadRandomLayer(request, std::move(own)));
  const IntList& window = given["window"].AsIntList();
  if (window.size() != rank) {
    return InvalidArgument("`window` has ", window.size(), " sizes, but must have ", rank);
  }
  auto options = RandomLayerOptions<ConvolutionLayerOptions>(request, given);
  options.transposed = transposed;
  options.strides = given["strides"].AsIntList();
  options.padding = DecodeChoice<Padding, kPaddingNames>(given["padding"]);
  options.explicit_paddings = given["explicit_paddings"].AsIntList();
  options.dilations = given["dilations"].AsIntList();
  if (transposed) options.output_padding = given["output_padding"].AsIntList();
  options.groups = given["groups"].AsInt();
  return Adapt(
      ConvolutionLayer::Make(given["inputs"].AsInt(), given["outputs"].AsInt(), window, options));
}

template <size_t kRank, bool kTransposed>
MadeLayer MakeConvolutionOfRank(const LayerRequest& request) {
  return MakeConvolution(request, kRank, kTransposed);
}

// For LayerNorm and RmsNorm.
template <typename Layer, typename Options>
MadeLayer MakeLastAxesNorm(const LayerRequest& request) {
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues given,
                            ReadFixedLayer(request, {{"shape", AttributeKind::kIntList},
                                                     {"epsilon", Options().epsilon}}));
  return Adapt(
      Layer(Shape(given["shape"].AsIntList()),
            Options{.epsilon = given["epsilon"].AsFloat(), .dtype = given["dtype"].AsDType()}));
}

MadeLayer MakeGroupNorm(const LayerRequest& request) {
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues given,
                            ReadFixedLayer(request, {{"groups", kRequiredInt},
                                                     {"channels", kRequiredInt},
                                                     {"epsilon", nn::GroupNormOptions().epsilon}}));
  return Adapt(
      nn::GroupNorm(given["groups"].AsInt(), given["channels"].AsInt(),
                    {.epsilon = given["epsilon"].AsFloat(), .dtype = given["dtype"].AsDType()}));
}

MadeLayer MakeBatchNorm(const LayerRequest& request) {
  const nn::BatchNormOptions defaults;
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues given,
                            ReadFixedLayer(request, {{"channels", kRequiredInt},
                                                     {"momentum", defaults.momentum},
                                                     {"epsilon", defaults.epsilon}}));
  return Adapt(nn::BatchNorm(given["channels"].AsInt(), {.momentum = given["momentum"].AsFloat(),
                                                         .epsilon = given["epsilon"].AsFloat(),
                                                         .dtype = given["dtype"].AsDType()}));
}

MadeLayer MakeMultiHeadAttention(const LayerRequest& request) {
  BACKTAPE_ASSIGN_OR_RETURN(
      const OptionValues given,
      ReadRandomLayer(request, {{"width", kRequiredInt}, {"heads", kRequiredInt}, {"bias", true}}));
  return Adapt(
      nn::MultiHeadAttention(given["width"].AsInt(), given["heads"].AsInt(),
                             RandomLayerOptions<nn::MultiHeadAttentionOptions>(request, given)));
}

MadeLayer MakeKeyValueCache(const LayerRequest& request) {
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues given,
                            ReadFixedLayer(request, {{"batch", kRequiredInt},
                                                     {"heads", kRequiredInt},
                                                     {"capacity", kRequiredInt},
                                                     {"depth", kRequiredInt},
                                                     {"value_depth", int64_t{0}}}));
  nn::KeyValueCacheOptions options = {.dtype = given["dtype"].AsDType()};
  if (given.IsGiven("value_depth")) options.value_depth = given["value_depth"].AsInt();
  return Adapt(nn::KeyValueCache(given["batch"].AsInt(), given["heads"].AsInt(),
                                 given["capacity"].AsInt(), given["depth"].AsInt(), options));
}

template <typename Layer>
MadeLayer MakeRecurrent(const LayerRequest& request) {
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues given,
                            ReadRandomLayer(request, {{"inputs", kRequiredInt},
                                                      {"width", kRequiredInt},
                                                      {"layers", int64_t{1}},
                                                      {"bidirectional", false},
                                                      {"dropout", 0.0},
                                                      {"time_first", false},
                                                      {"bias", true}}));
  auto options = RandomLayerOptions<nn::RecurrentOptions>(request, given);
  options.layers = given["layers"].AsInt();
  options.bidirectional = given["bidirectional"].AsBool();
  options.dropout = given["dropout"].AsFloat();
  options.time_first = given["time_first"].AsBool();
  return Adapt(Layer(given["inputs"].AsInt(), given["width"].AsInt(), options));
}

}  // namespace

absl::StatusOr<const LayerKind*> FindLayerKind(absl::string_view name) {
  // Never destroyed, so that layers still run while the program exits.
  static const auto* const kinds = new std::vector<LayerKind>{
      {"BatchNorm", MakeBatchNorm, {"input"}},
      {"Conv1D", MakeConvolutionOfRank<1, false>, {"input"}},
      {"Conv1DTranspose", MakeConvolutionOfRank<1, true>, {"input"}},
      {"Conv2D", MakeConvolutionOfRank<2, false>, {"input"}},
      {"Conv2DTranspose", MakeConvolutionOfRank<2, true>, {"input"}},
      {"Conv3D", MakeConvolutionOfRank<3, false>, {"input"}},
      {"Conv3DTranspose", MakeConvolutionOfRank<3, true>, {"input"}},
      {"Dense", MakeDense, {"input"}},
      {"Embedding", MakeEmbedding, {"ids"}},
      {"GroupNorm", MakeGroupNorm, {"input"}},
      {"Gru", MakeRecurrent<nn::Gru>, {"input", "lengths", "h0"}, 1, 2},
      {"KeyValueCache", MakeKeyValueCache, {"query", "key", "value", "mask"}, 3},
      {"LayerNorm", MakeLastAxesNorm<nn::LayerNorm, nn::LayerNormOptions>, {"input"}},
      {"Lstm", MakeRecurrent<nn::Lstm>, {"input", "lengths", "h0", "c0"}, 1, 3},
      {"MultiHeadAttention", MakeMultiHeadAttention, {"query", "key", "value", "mask"}},
      {"RmsNorm", MakeLastAxesNorm<nn::RmsNorm, nn::RmsNormOptions>, {"input"}}};
  for (const LayerKind& kind : *kinds) {
    if (name == kind.name) return &kind;
  }
  return absl::NotFoundError(absl::StrCat(
      "there is no layer \"", name, "\"; the layers are ",
      absl::StrJoin(*kinds, ", ", [](std::string* out, const auto& kind) { *out += kind.name; })));
}

}  // namespace backtape::internal
