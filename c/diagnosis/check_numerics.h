// Stops at the first NaN or infinity, forward or backward, and names the op and your line.
//
//   CheckNumericsScope check;
//   GradientTape tape;
//   tape.Watch(x);
//   Tensor y = Sum(Sqrt(x) * 0);
//   tape.Gradient(y, {x});  // At 0: "gradient of Sqrt: ... has NaN ...; Sqrt ran at main.cc:4".
//
// An op fails, with InvalidArgument, if it gives NaN, or an infinity that was not among its inputs.
// So a mask of -inf passes. A gradient rule is judged by the gradients that it gives, not by the
// values on the way to them. An update of variables that fails the check is undone.

#ifndef BACKTAPE_C_DIAGNOSIS_CHECK_NUMERICS_H_
#define BACKTAPE_C_DIAGNOSIS_CHECK_NUMERICS_H_

#include <functional>
#include <source_location>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/eager/abstract_context.h"
#include "c/eager/origins.h"
#include "c/tensor/current_context.h"

namespace backtape {
namespace internal {

class NumericsContext final : public WrappingContext {
 public:
  // Gives the caller's line, such as "model.py:12", or an empty string if it is not known.
  using Locator = std::function<absl::StatusOr<std::string>()>;

  // `locator` serves the ops that do not come from a line of C++.
  explicit NumericsContext(AbstractContext* parent, Locator locator = nullptr)
      : WrappingContext(parent), locator_(std::move(locator)) {}

  bool keeps_results() const override { return true; }

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;

 private:
  absl::StatusOr<OriginPtr> OriginOfCall(const std::source_location& place);
  absl::StatusOr<Origin> OriginOfStep(const GradientStep& step) const;
  absl::StatusOr<std::string> Locate() const;
  absl::Status Blame(const OpDef& op, const std::string& fault, bool may_wait) const;

  Diagnosis diagnosis_;
  Locator locator_;
  // The last line of the user's C++ that ran an op.
  std::source_location last_place_;
};

}  // namespace internal

// Checks this thread's ops while the scope lasts. It may begin before or after a tape. Every result
// is read on the host, which makes ops slower and waits for a GPU.
class CheckNumericsScope {
 public:
  CheckNumericsScope() : context_(nullptr) { entry_.Wrap(&context_); }

 private:
  internal::NumericsContext context_;
  internal::ContextEntry entry_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_DIAGNOSIS_CHECK_NUMERICS_H_
