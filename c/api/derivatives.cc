// Derivatives of a function at a point.

#include "c/autodiff/derivatives.h"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/api/user_function.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

// What all of these functions start with. The context is current while it lasts.
struct Problem {
  Problem(BT_Context& context, BT_Function callback, void* user_data, BT_Tensor* const* tensors,
          int64_t num_inputs)
      : function([user = UserFunction{context.runtime(), callback, user_data, 1}](
                     absl::Span<const Tensor> x) { return user(x)[0]; }),
        inputs(ShareTensors(tensors, num_inputs)),
        registry(&context.runtime()->gradients()),
        scope(&context) {}

  const DifferentiableFunction function;
  const std::vector<Tensor> inputs;
  const GradientRegistry* const registry;
  const ContextScope scope;
};

void StoreIfWanted(Tensor tensor, BT_Tensor** output) {
  if (output != nullptr) *output = ToC(std::move(tensor).TakeHandle().release());
}

}  // namespace

extern "C" {

BT_Status* BT_Vjp(BT_Context* context, BT_Function function, void* user_data,
                  BT_Tensor* const* inputs, int64_t num_inputs, const BT_Tensor* cotangent,
                  BT_Tensor** value, BT_Tensor** gradients) {
  Clear(value);
  const absl::Span<AbstractTensorHandle*> results = ClearedOutputs(gradients, num_inputs);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(function);
  BACKTAPE_REQUIRE_ARRAY(inputs, num_inputs);
  BACKTAPE_REQUIRE_ARRAY(gradients, num_inputs);
  return Guard([&] {
    const Problem problem(*context, function, user_data, inputs, num_inputs);
    BACKTAPE_ASSIGN_OR_RETURN(
        VjpResult result,
        cotangent != nullptr
            ? Vjp(problem.function, problem.inputs, ShareTensor(cotangent), {problem.registry})
            : ValueAndGradient(problem.function, problem.inputs, {problem.registry}));
    StoreIfWanted(std::move(result.value), value);
    StoreAll(std::move(result.gradients), results);
    return absl::OkStatus();
  });
}

BT_Status* BT_Jvp(BT_Context* context, BT_Function function, void* user_data,
                  BT_Tensor* const* inputs, BT_Tensor* const* tangents, int64_t num_inputs,
                  BT_Tensor** value, BT_Tensor** tangent) {
  Clear(value);
  Clear(tangent);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(function);
  BACKTAPE_REQUIRE_ARRAY(inputs, num_inputs);
  BACKTAPE_REQUIRE_ARRAY(tangents, num_inputs);
  BACKTAPE_REQUIRE(tangent);
  return Guard([&] {
    const Problem problem(*context, function, user_data, inputs, num_inputs);
    BACKTAPE_ASSIGN_OR_RETURN(
        JvpResult result, Jvp(problem.function, problem.inputs, ShareTensors(tangents, num_inputs),
                              {problem.registry}));
    StoreIfWanted(std::move(result.value), value);
    StoreIfWanted(std::move(result.tangent), tangent);
    return absl::OkStatus();
  });
}

BT_Status* BT_Jacobian(BT_Context* context, BT_Function function, void* user_data,
                       BT_Tensor* const* inputs, int64_t num_inputs, BT_Tensor** jacobians) {
  const absl::Span<AbstractTensorHandle*> results = ClearedOutputs(jacobians, num_inputs);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(function);
  BACKTAPE_REQUIRE_ARRAY(inputs, num_inputs);
  BACKTAPE_REQUIRE_ARRAY(jacobians, num_inputs);
  return Guard([&] {
    const Problem problem(*context, function, user_data, inputs, num_inputs);
    BACKTAPE_ASSIGN_OR_RETURN(std::vector<Tensor> result,
                              Jacobian(problem.function, problem.inputs, {problem.registry}));
    StoreAll(std::move(result), results);
    return absl::OkStatus();
  });
}

BT_Status* BT_Hessian(BT_Context* context, BT_Function function, void* user_data,
                      BT_Tensor* const* inputs, int64_t num_inputs, BT_Tensor** hessians) {
  int64_t count = 0;
  if (num_inputs < 0 || __builtin_mul_overflow(num_inputs, num_inputs, &count)) count = -1;
  const absl::Span<AbstractTensorHandle*> results = ClearedOutputs(hessians, count);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(function);
  BACKTAPE_REQUIRE_ARRAY(inputs, num_inputs);
  BACKTAPE_REQUIRE_ARRAY(hessians, count);
  return Guard([&] {
    const Problem problem(*context, function, user_data, inputs, num_inputs);
    BACKTAPE_ASSIGN_OR_RETURN(std::vector<std::vector<Tensor>> rows,
                              Hessian(problem.function, problem.inputs, {problem.registry}));
    for (size_t i = 0; i < rows.size(); ++i) {
      StoreAll(std::move(rows[i]), results.subspan(i * rows.size(), rows.size()));
    }
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace backtape::internal
