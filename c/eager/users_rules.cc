#include "c/eager/users_rules.h"

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"
#include "c/eager/backward_pass.h"
#include "c/eager/delegated_reads.h"
#include "c/eager/host_reads.h"

namespace backtape::internal {
namespace {

class UsersFunction final : public GradientFunction {
 public:
  // `ids` are those of the op's inputs and outputs. The registerer has read `reads` on the host,
  // and the function counts as reading them whenever it runs.
  UsersFunction(std::unique_ptr<GradientFunction> function, std::vector<uint64_t> ids,
                absl::Span<const HandlePtr> reads)
      : function_(std::move(function)), ids_(std::move(ids)), reads_(reads.begin(), reads.end()) {}

  absl::Status Compute(AbstractContext* ctx, HandleSpan grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) override {
    return CatchOutOfMemory([&] {
      for (const HandlePtr& read : reads_) BACKTAPE_RETURN_IF_ERROR(NoteHostRead(*read));
      std::vector<uint64_t> ids = ids_;
      AppendIds(grad_outputs, ids);
      DelegatedReads delegated(std::move(ids), made_at_);
      BACKTAPE_RETURN_IF_ERROR(
          BackwardPass::RunRule(*function_, backward_step(), ctx, grad_outputs, grad_inputs));
      return delegated.Adopt();
    });
  }

 private:
  const std::unique_ptr<GradientFunction> function_;
  const std::vector<uint64_t> ids_;
  const std::vector<HandlePtr> reads_;
  const uint64_t made_at_ = IdWatermark();
};

struct UsersRegisterer {
  GradientFunction* operator()(const ForwardOperation& op) const {
    std::vector<uint64_t> ids;
    AppendIds(op.inputs, ids);
    AppendIds(op.outputs, ids);
    const HostReads reads;
    DelegatedReads delegated(ids);
    std::unique_ptr<GradientFunction> function(registerer(op));
    if (function == nullptr) return nullptr;
    std::vector<HandlePtr> all_reads = delegated.Stop();
    all_reads.insert(all_reads.end(), reads.tensors().begin(), reads.tensors().end());
    return new UsersFunction(std::move(function), std::move(ids), all_reads);
  }

  GradientFunctionFactory registerer;
};

}  // namespace

GradientFunctionFactory WrapIfUsers(GradientFunctionFactory registerer) {
  if (RegisteringLibraryRules::active()) return registerer;
  return UsersRegisterer{AsRegistered(registerer)};
}

const GradientFunctionFactory& AsRegistered(const GradientFunctionFactory& kept) {
  const UsersRegisterer* const wrapper = kept.target<UsersRegisterer>();
  return wrapper != nullptr ? wrapper->registerer : kept;
}

}  // namespace backtape::internal
