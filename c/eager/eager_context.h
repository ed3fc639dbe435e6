// The context at the bottom of every chain: it runs each op's kernel at once.

#ifndef BACKTAPE_C_EAGER_EAGER_CONTEXT_H_
#define BACKTAPE_C_EAGER_EAGER_CONTEXT_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/eager/abstract_context.h"
#include "c/eager/kernel_registry.h"
#include "c/eager/placement.h"
#include "c/eager/row_sparse_rules.h"

namespace backtape::internal {

// Thread-safe. Users get one from a `Runtime`.
class EagerContext final : public AbstractContext {
 public:
  // `cpu` and `devices` must outlive the context.
  EagerContext(Backend& cpu, DeviceSet& devices, std::unique_ptr<const RowSparseRules> row_rules);

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;

  absl::StatusOr<const Device*> device() const override { return devices_.Default(); }
  EagerContext* UnobservedEager() override { return this; }

  // For a trace, which finds its kernels once. No other context ever has this id.
  uint64_t id() const { return id_; }
  Backend& cpu() const { return cpu_; }
  DeviceSet& devices() const { return devices_; }
  const RowSparseRules& row_rules() const { return *row_rules_; }

  // Whether an output of `op` may be row-sparse when an input of its type is.
  bool MayKeepRowsSparse(const OpDef& op) const;

 private:
  const uint64_t id_;
  Backend& cpu_;
  DeviceSet& devices_;
  const std::unique_ptr<const RowSparseRules> row_rules_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_EAGER_CONTEXT_H_
