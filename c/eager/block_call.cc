#include "c/eager/block_call.h"

#include <cstddef>
#include <cstdint>

#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

absl::Status BlockShape(const ShapeCall& call) {
  const size_t first_value = call.num_inputs() - 1 - call.num_outputs();
  for (size_t i = 0; i < call.num_outputs(); ++i) {
    const AbstractTensorHandle& value = call.input(first_value + i);
    call.SetOutput(i, value.dtype(), value.shape());
  }
  return absl::OkStatus();
}

}  // namespace

const OpDef& BlockOp() {
  // Never destroyed, so that blocks still run while the program exits.
  static const OpDef* const op = new OpDef({
      .name = "Block",
      .summary = "The values of a block of code, tied to its inputs by a gradient of its own.",
      .inputs = {{"arguments", kStoredTypes, InputKind::kTensor, /*is_list=*/true}},
      .attributes = {{"num_values", AttributeKind::kInt}},
      .outputs = {"outputs"},
      .shape_rule = BlockShape,
      .output_list_length = [](size_t /*num_inputs*/,
                               Attributes attributes) { return attributes[0].AsInt(); },
      .function_role = FunctionRole::kGradient,
  });
  return *op;
}

absl::Status ExecuteBlock(AbstractContext* ctx, HandleSpan inputs, HandleSpan values,
                          CarriedFunction& gradient, absl::Span<AbstractTensorHandle*> outputs) {
  PooledVector<AbstractTensorHandle*> all(inputs.begin(), inputs.end());
  all.insert(all.end(), values.begin(), values.end());
  all.push_back(&gradient);
  return ctx->Execute(BlockOp(), {all}, {static_cast<int64_t>(values.size())}, outputs);
}

}  // namespace backtape::internal
