#include "c/distributed/collective_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/fork.h"
#include "c/core/status_macros.h"
#include "c/distributed/agreement.h"
#include "c/distributed/transfers.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/origins.h"
#include "c/eager/thread_state.h"
#include "c/eager/traced_handle.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/indexing.h"
#include "c/ops/plans/collective_attributes.h"
#include "c/ops/slice_ops.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/device_scope.h"
#include "c/tensor/run_op.h"

namespace backtape::internal {
namespace {

const OpDef& DefineCollective(const char* name, const char* summary, DTypeSet dtypes,
                              std::vector<AttributeDef> attributes, ShapeRule shape_rule) {
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {{.name = "input",
                               .dtypes = dtypes,
                               .summary = "This rank's tensor, whose dtype all ranks share."}},
                   .attributes = std::move(attributes),
                   .outputs = {"output"},
                   .shape_rule = std::move(shape_rule),
                   .stateful = true,
                   .linearity = LinearIn({"input"})});
}

absl::Status AllReduceShape(const ShapeCall& call) {
  const AllReduceAttributes attributes(call.attributes());
  if (attributes.mean && !kInexactTypes.Contains(call.input(0).dtype())) {
    return InvalidArgument(call.Describe(0), " must be floating-point or complex for a mean");
  }
  return SameAsFirstInput(call);
}

absl::Status BroadcastShape(const ShapeCall& call) {
  const BroadcastFromAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const std::shared_ptr<Group> group,
                            Group::Find(attributes.communicator));
  const int64_t root = attributes.root;
  const int size = group->channel().size();
  if (root >= 0 && root < size) return SameAsFirstInput(call);
  return InvalidArgument("`root` is ", root, ", but the ranks are 0 to ", size - 1);
}

absl::Status AllGatherShape(const ShapeCall& call) {
  const AllGatherAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const std::shared_ptr<Group> group,
                            Group::Find(attributes.communicator));
  const IntList& rows = attributes.rows;
  Shape shape = call.input(0).shape();
  bool fits = std::ssize(rows) == group->channel().size() && !shape.empty() &&
              rows[group->channel().rank()] == shape[0];
  int64_t total = 0;
  for (const int64_t count : rows) {
    fits = fits && count >= 0 && !__builtin_add_overflow(total, count, &total);
  }
  if (!fits) {
    return InvalidArgument("`rows` is ", rows.ToString(), ", but must give each rank's rows of ",
                           call.Describe(0));
  }
  shape[0] = total;
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& AllReduceOp() {
  static const OpDef& op =
      DefineCollective("AllReduce", "The sum or mean over all ranks.", kSummedTypes,
                       AllReduceAttributes::Schema(), AllReduceShape);
  return op;
}

const OpDef& BroadcastOp() {
  static const OpDef& op =
      DefineCollective("Broadcast", "The input of the rank `root`.", kStoredTypes,
                       BroadcastFromAttributes::Schema(), BroadcastShape);
  return op;
}

const OpDef& AllGatherOp() {
  static const OpDef& op =
      DefineCollective("AllGather", "The inputs of all ranks, joined along the first axis.",
                       kStoredTypes, AllGatherAttributes::Schema(), AllGatherShape);
  return op;
}

// Runs `transfer(channel, transfers, input, output)` and waits, if all ranks make the same call.
template <typename Transfer>
absl::Status Exchange(const OpDef& op, const KernelCall& call,
                      const CollectiveAttributes& attributes, Transfer transfer) {
  BACKTAPE_ASSIGN_OR_RETURN(const std::shared_ptr<Group> group,
                            Group::Find(attributes.communicator));
  const Lockstep lockstep(group->channel());
  ++thread_state.collectives_run;
  const int64_t forward_call = attributes.gradient_of;
  const std::string facts = absl::StrCat(
      forward_call == 0 ? "a call of its own"
                        : absl::StrCat("the gradient of collective call ", forward_call),
      "\na result of ", call.output(0).TypeString(), "\n",
      CollectiveAttributes::DescribeOwn(op, call.attributes()));
  BACKTAPE_RETURN_IF_ERROR(group->Agree(op.name(), facts));
  Transfers transfers(group->channel());
  transfer(group->channel(), transfers, call.dense_input(0).buffer(),
           static_cast<const DenseTensor&>(call.output(0)).buffer());
  return transfers.Wait();
}

absl::Status AllReduceKernel(const KernelCall& call) {
  const AllReduceAttributes attributes(call.attributes());
  const DType dtype = call.input(0).dtype();
  const size_t count = call.input(0).num_elements();
  int ranks = 0;
  BACKTAPE_RETURN_IF_ERROR(Exchange(
      AllReduceOp(), call, attributes,
      [&](const Channel& channel, Transfers& transfers, const Block& from, const Block& to) {
        ranks = channel.size();
        transfers.Sum(dtype, count, from, to);
      }));
  void* const sums = call.output_data<void>(0);
  if (attributes.mean) DivideElements(dtype, count, sums, ranks, sums);
  return absl::OkStatus();
}

absl::Status BroadcastKernel(const KernelCall& call) {
  const BroadcastFromAttributes attributes(call.attributes());
  const size_t bytes = call.input(0).num_bytes();
  const auto root = static_cast<int>(attributes.root);
  return Exchange(
      BroadcastOp(), call, attributes,
      [&](const Channel& channel, Transfers& transfers, const Block& from, const Block& to) {
        if (channel.rank() == root)
          std::copy_n(ElementsOf<char>(from), bytes, ElementsOf<char>(to));
        transfers.Broadcast(to, bytes, root);
      });
}

absl::Status AllGatherKernel(const KernelCall& call) {
  const AllGatherAttributes attributes(call.attributes());
  const AbstractTensorHandle& output = call.output(0);
  const size_t row_bytes = output.num_bytes() / std::max<int64_t>(output.shape()[0], 1);
  std::vector<size_t> bytes;
  for (const int64_t rows : attributes.rows) bytes.push_back(rows * row_bytes);
  return Exchange(AllGatherOp(), call, attributes,
                  [&](const Channel& /*channel*/, Transfers& transfers, const Block& from,
                      const Block& to) { transfers.AllGather(from, bytes, to); });
}

// A rank whose call fails before its kernel runs still meets the others, to tell them why.
Tensor RunCollective(const OpDef& op, Group& group, Operand input, const Attribute& attribute,
                     int64_t gradient_of = 0) {
  const int64_t agreements = group.num_agreements();
  Tensor output =
      RunOp(op, {&input, 1}, CollectiveAttributes::Encode(group.id(), attribute, gradient_of));
  if (output.ok() || group.num_agreements() != agreements) return output;
  return Tensor(group.Agree(op.name(), "", output.status()));
}

// The gradients are those of the sum of all ranks' targets, so each is `rule(rank, g)` of the sum
// or `mean` of the ranks' upstream gradients. A tape does not keep the group alive.
template <typename Rule>
GradientFunction* MakeCollectiveGradient(const ForwardOperation& op, int64_t id, bool mean,
                                         Rule rule) {
  const std::shared_ptr<Group> forward = Group::Find(id).value_or(nullptr);
  // Ranks need not trace at the same step, so a trace holds no number.
  const bool is_numbered = forward != nullptr && TraceRecording::Current() == nullptr;
  const int64_t call = is_numbered ? forward->num_agreements() : 0;
  return MakeGradient(op, [id, call, mean, rule = std::move(rule)](Tensor g) {
    const absl::StatusOr<std::shared_ptr<Group>> group = Group::Find(id);
    if (!group.ok()) return Tensor(group.status());
    return rule((*group)->channel().rank(),
                RunCollective(AllReduceOp(), **group, std::move(g), mean, call));
  });
}

GradientFunction* AllReduceRegisterer(const ForwardOperation& op) {
  const AllReduceAttributes attributes(op.attrs);
  return MakeCollectiveGradient(op, attributes.communicator, attributes.mean,
                                [](int /*rank*/, Tensor g) { return g; });
}

// The other ranks' zeros still depend on the sum, so that all ranks take part at higher orders.
GradientFunction* BroadcastRegisterer(const ForwardOperation& op) {
  const BroadcastFromAttributes attributes(op.attrs);
  const auto rule = [root = attributes.root](int rank, Tensor g) {
    return SelectV2(HostScalar(rank == root), std::move(g), 0);
  };
  return MakeCollectiveGradient(op, attributes.communicator, /*mean=*/false, rule);
}

GradientFunction* AllGatherRegisterer(const ForwardOperation& op) {
  AllGatherAttributes attributes(op.attrs);
  auto rule = [rows = std::move(attributes.rows)](int rank, Tensor g) {
    if (!g.ok()) return g;
    IntList size = g.shape();
    IntList begin = size;
    std::ranges::fill(begin, 0);
    begin[0] = std::accumulate(rows.begin(), rows.begin() + rank, int64_t{0});
    size[0] = rows[rank];
    return Slice(std::move(g), begin, size);
  };
  return MakeCollectiveGradient(op, attributes.communicator, /*mean=*/false, std::move(rule));
}

absl::StatusOr<IntList> GatherRows(Group& group, const Tensor& input) {
  BACKTAPE_RETURN_IF_ERROR(group.Agree("AllGather's count of rows", "", input.status()));
  const int64_t own = input.size(0);
  BACKTAPE_ASSIGN_OR_RETURN(
      const std::vector<std::string> all,
      GatherBytes(group.channel(), {reinterpret_cast<const char*>(&own), sizeof(own)}));
  std::vector<int64_t> rows(all.size());
  for (size_t i = 0; i < all.size(); ++i) std::memcpy(&rows[i], all[i].data(), sizeof(own));
  return IntList(absl::MakeConstSpan(rows));
}

}  // namespace

absl::Status RegisterCollectiveOps(Runtime& runtime) {
  struct Entry {
    const OpDef& op;
    Kernel kernel;
    GradientFunctionFactory registerer;
  };
  static ForkSafeMutex mutex;
  const std::scoped_lock lock(mutex);
  for (const Entry& entry : {Entry{AllReduceOp(), AllReduceKernel, AllReduceRegisterer},
                             Entry{BroadcastOp(), BroadcastKernel, BroadcastRegisterer},
                             Entry{AllGatherOp(), AllGatherKernel, AllGatherRegisterer}}) {
    if (runtime.ops().Lookup(entry.op.name()).value_or(nullptr) == &entry.op) continue;
    BACKTAPE_RETURN_IF_ERROR(runtime.RegisterOp(entry.op, entry.kernel));
    BACKTAPE_RETURN_IF_ERROR(runtime.gradients().Register(entry.op.name(), entry.registerer));
  }
  return absl::OkStatus();
}

Tensor AllReduce(Group& group, Operand input, bool mean) {
  return RunCollective(AllReduceOp(), group, std::move(input), mean);
}

Tensor BroadcastFrom(Group& group, Operand input, int64_t root) {
  return RunCollective(BroadcastOp(), group, std::move(input), root);
}

Tensor AllGather(Group& group, Operand input) {
  if (TraceRecording::Current() != nullptr) {
    return Tensor(absl::FailedPreconditionError(
        "AllGather: it cannot be traced, since its shape depends on the other ranks"));
  }
  const Lockstep lockstep(group.channel());
  const CallerScope caller(input.place());
  Tensor tensor = std::move(input).ToTensor();
  if (tensor.rank() == 0) tensor = ExpandDims(std::move(tensor), 0);
  const absl::StatusOr<IntList> rows = GatherRows(group, tensor);
  if (rows.ok()) return RunCollective(AllGatherOp(), group, std::move(tensor), *rows);
  return Tensor(tensor.ok() ? WithPrefix("AllGather", rows.status()) : rows.status());
}

}  // namespace backtape::internal
