#include "c/autodiff/blocks/escaped_tensors.h"

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/types/span.h"
#include "c/core/status_macros.h"
#include "c/eager/gradients.h"
#include "c/eager/tape.h"

namespace backtape::internal {
namespace {

class CutBlockGradient final : public CarriedFunction {
 public:
  explicit CutBlockGradient(absl::Status error)
      : CarriedFunction(/*saves_outputs=*/false), error_(std::move(error)) {}

  absl::Status ComputeGradient(AbstractContext* /*ctx*/, const SavedCall& /*call*/,
                               HandleSpan /*grad_outputs*/,
                               absl::Span<AbstractTensorHandle*> /*grad_inputs*/) const override {
    return error_;
  }

 private:
  const absl::Status error_;
};

}  // namespace

RefPtr<CarriedFunction> RefusingGradient(absl::Status error) {
  return RefPtr<CarriedFunction>::Adopt(new CutBlockGradient(std::move(error)));
}

void EscapedTensors::Add(AbstractTensorHandle& tensor) {
  ObserveDeath(tensor, weak_from_this());
  const std::scoped_lock lock(mutex_);
  tensors_.emplace(tensor.id(), &tensor);
}

void EscapedTensors::OnDeath(uint64_t id) noexcept {
  const std::scoped_lock lock(mutex_);
  tensors_.erase(id);
}

absl::Status EscapedTensors::ForEach(
    absl::FunctionRef<absl::Status(AbstractTensorHandle&)> visit) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, tensor] : tensors_) BACKTAPE_RETURN_IF_ERROR(visit(*tensor));
  return absl::OkStatus();
}

}  // namespace backtape::internal
