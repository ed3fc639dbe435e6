// The context behind a device scope.

#ifndef BACKTAPE_C_EAGER_PLACING_CONTEXT_H_
#define BACKTAPE_C_EAGER_PLACING_CONTEXT_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/core/device.h"
#include "c/eager/abstract_context.h"

namespace backtape::internal {

// Puts new tensors on a device, unless a scope further in has chosen one.
class PlacingContext final : public WrappingContext {
 public:
  PlacingContext(AbstractContext* parent, const Device& device)
      : WrappingContext(parent), device_(&device) {}

  bool keeps_results() const override { return true; }

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    OpInputs placed = inputs;
    if (placed.device == nullptr) placed.device = device_;
    return parent()->Execute(op, placed, attributes, outputs);
  }

  absl::StatusOr<const Device*> device() const override { return device_; }
  // A trace has resolved its devices.
  EagerContext* UnobservedEager() override { return parent()->UnobservedEager(); }

  void set_device(const Device& device) { device_ = &device; }

 private:
  const Device* device_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_PLACING_CONTEXT_H_
