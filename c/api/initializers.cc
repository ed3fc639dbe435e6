// Initializers, by name or from a callback.

#include "c/nn/initializers.h"

#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/api/attributes.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/layer.h"
#include "c/api/status.h"
#include "c/api/tensor_callback.h"
#include "c/api/user_data.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

absl::StatusOr<nn::Initializer> MakeInitializer(absl::string_view name,
                                                absl::Span<const BT_NamedAttribute> options) {
  if (name == "Uniform" || name == "Normal") {
    const bool is_uniform = name == "Uniform";
    const AttributeDef spread(is_uniform ? "limit" : "standard_deviation", AttributeKind::kFloat);
    BACKTAPE_ASSIGN_OR_RETURN(const AttributeList values, ConvertOptions({spread}, options));
    return (is_uniform ? nn::Uniform : nn::Normal)(values.front().AsFloat());
  }
  const std::pair<const char*, decltype(&nn::HeNormal)> by_fans[] = {
      {"GlorotNormal", nn::GlorotNormal}, {"GlorotUniform", nn::GlorotUniform},
      {"HeNormal", nn::HeNormal},         {"HeUniform", nn::HeUniform},
      {"LeCunNormal", nn::LeCunNormal},   {"LeCunUniform", nn::LeCunUniform}};
  std::string known;
  for (const auto& [candidate, function] : by_fans) {
    if (name == candidate) {
      BACKTAPE_RETURN_IF_ERROR(ConvertOptions({}, options).status());
      return function;
    }
    absl::StrAppend(&known, candidate, ", ");
  }
  return absl::NotFoundError(absl::StrCat("there is no initializer \"", name,
                                          "\"; the initializers are ", known, "Normal, Uniform"));
}

}  // namespace

extern "C" {

BT_Status* BT_NewInitializer(const char* name, const BT_NamedAttribute* options,
                             int64_t num_options, BT_Initializer** initializer) {
  Clear(initializer);
  BACKTAPE_REQUIRE(name);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE(initializer);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(nn::Initializer made,
                              MakeInitializer(name, absl::MakeSpan(options, num_options)));
    *initializer = new BT_Initializer{std::move(made)};
    return absl::OkStatus();
  });
}

BT_Status* BT_NewCustomInitializer(BT_Context* context, BT_InitializerCallback callback,
                                   void* user_data, BT_Destructor destructor,
                                   BT_Initializer** initializer) {
  UserData owned(user_data, destructor);
  Clear(initializer);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(callback);
  BACKTAPE_REQUIRE(initializer);
  return Guard([&] {
    const auto data = std::make_shared<const UserData>(std::move(owned));
    *initializer = new BT_Initializer{[runtime = context->runtime(), callback, data](
                                          const Shape& shape, DType dtype, const Generator&) {
      return TensorFromCallback(runtime, "value", [&](BT_Context* lent, BT_Tensor** value) {
        return callback(data->data(), lent, static_cast<int32_t>(dtype), shape.data(),
                        std::ssize(shape), value);
      });
    }};
    return absl::OkStatus();
  });
}

void BT_ReleaseInitializer(BT_Initializer* initializer) { delete initializer; }

BT_Status* BT_InitializerDraw(const BT_Initializer* initializer, BT_Context* context, int32_t dtype,
                              const int64_t* shape, int64_t rank, BT_Tensor** value) {
  Clear(value);
  BACKTAPE_REQUIRE(initializer);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(shape, rank);
  BACKTAPE_REQUIRE(value);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const TensorSpec spec, ToSpec(dtype, shape, rank));
    const ContextScope scope(context);
    return GiveTensor(
        initializer->function(spec.shape, spec.dtype, context->runtime()->generator()), *value);
  });
}

}  // extern "C"
}  // namespace backtape::internal
