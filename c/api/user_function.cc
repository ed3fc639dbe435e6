#include "c/api/user_function.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "c/api/call.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/eager/owned_handles.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {

std::vector<Tensor> UserFunction::operator()(absl::Span<const Tensor> inputs) const {
  const auto errors = [&](const absl::Status& status) {
    return std::vector<Tensor>(std::max<int64_t>(num_outputs, 1), Tensor(status));
  };
  std::vector<AbstractTensorHandle*> arguments;
  for (const Tensor& input : inputs) {
    if (!input.ok()) return errors(input.status());
    arguments.push_back(input.handle());
  }
  std::vector<AbstractTensorHandle*> results(num_outputs);
  const ReleaseGuard guard(absl::MakeSpan(results));
  const ContextLoan loan(runtime, CurrentContext());
  absl::Status status =
      FromCallback(function(user_data, loan.get(), ToC(arguments), std::ssize(arguments),
                            ToCOutputs(absl::MakeSpan(results)), num_outputs));
  status.Update(CheckNoVariables("output", results));
  return status.ok() ? ShareTensors(ToC(results), num_outputs) : errors(status);
}

}  // namespace backtape::internal
