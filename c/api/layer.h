// The C++ layers behind one interface. layers.cc has the C functions, and layer_kinds.cc says how
// each kind of layer is made and called.

#ifndef BACKTAPE_C_API_LAYER_H_
#define BACKTAPE_C_API_LAYER_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/c_api.h"
#include "c/nn/initializers.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/random.h"
#include "c/runtime/variable.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

struct LayerCall {
  // As many as the kind of layer takes, with null for those that are left out. None is a variable.
  absl::Span<const Tensor> inputs;
  absl::Span<const BT_NamedAttribute> options;
  // The stream of the caller's runtime.
  const Generator& generator;
};

struct LayerRequest {
  absl::Span<const BT_NamedAttribute> options;
  // Null for the layer's own default.
  const nn::Initializer* initializer;
  // The stream of the caller's runtime.
  const Generator& generator;
};

struct LayerKind {
  const char* name;
  absl::StatusOr<std::unique_ptr<BT_Layer>> (*make)(const LayerRequest& request);
  // The names of a call's inputs, of which the first `num_required` must be given.
  std::vector<const char*> inputs;
  size_t num_required = 1;
  size_t num_outputs = 1;
};

// NotFound lists the kinds that there are.
absl::StatusOr<const LayerKind*> FindLayerKind(absl::string_view name);

}  // namespace backtape::internal

// It does not change once the caller has it, so any number of threads may call it.
struct BT_Layer {
  virtual ~BT_Layer() = default;

  virtual std::unique_ptr<BT_Layer> Copy() const = 0;
  virtual backtape::NamedVariables State() const = 0;
  // The members that `State()` lists, in its order, and also those that are left out.
  virtual std::vector<backtape::Variable*> Members() = 0;
  // The tensors may hold errors.
  virtual absl::StatusOr<std::vector<backtape::Tensor>> Call(
      const backtape::internal::LayerCall& call) const = 0;
  // An error unless this is a cache.
  virtual absl::Status Truncate(const backtape::Tensor& length) const = 0;

  const backtape::internal::LayerKind* kind = nullptr;
};

struct BT_Initializer {
  backtape::nn::Initializer function;
};

#endif  // BACKTAPE_C_API_LAYER_H_
