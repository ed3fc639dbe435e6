// An op as data: its name, its arguments, and the rule that checks a call and gives the dtype and
// shape of each output. The rule serves every device, so kernels only compute.
//
//   const OpDef kCube({.name = "Cube",
//                      .summary = "The third power of each element.",
//                      .inputs = {{"x", kFloatTypes}},
//                      .outputs = {"y"},
//                      .shape_rule = SameAsFirstInput});

#ifndef BACKTAPE_C_EAGER_OP_DEF_H_
#define BACKTAPE_C_EAGER_OP_DEF_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/core/attribute.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/eager/abstract_tensor_handle.h"

namespace backtape {

class OpDef;

using HandleSpan = absl::Span<AbstractTensorHandle* const>;

enum class InputKind : uint8_t {
  kTensor,
  // A variable that the op reads, or whose whole value it replaces.
  kVariable,
  // A variable that the op updates in place.
  kUpdatedVariable,
};

struct InputDef {
  std::string name;
  DTypeSet dtypes;
  InputKind kind = InputKind::kTensor;
  // A list takes one or more consecutive inputs. All lists of an op have the same length.
  bool is_list = false;
  // One line of documentation.
  std::string summary;
  // A bool, an integer or a float. Bindings pass it, as a scalar, if a caller leaves the input out.
  std::optional<Attribute> default_value;
};

// What a transform must know about an attribute. One that adds an axis, say, has to shift axes.
enum class AttributeRole : uint8_t {
  kPlain,
  // An axis of the first input, or a list of them. A negative one counts from the end.
  kAxis,
  // Likewise for an axis that the op inserts, and that only its first output has.
  kNewAxis,
  // The name of the device to run on, or "" for the context's. The inputs may be on any device.
  kDevice,
};

//   AttributeDef("axis", -1, "The axis to sort along.").As(AttributeRole::kAxis)
//   AttributeDef("mode", AttributeKind::kString, "How to pad.").OneOf({"REFLECT", "SYMMETRIC"})
struct AttributeDef {
  // An attribute that a caller must give.
  AttributeDef(std::string name, AttributeKind kind, std::string summary = "")
      : name(std::move(name)), kind(kind), summary(std::move(summary)) {}
  // An attribute that bindings let a caller leave out.
  AttributeDef(std::string name, const Attribute& default_value, std::string summary = "")
      : name(std::move(name)),
        kind(default_value.kind()),
        default_value(default_value),
        summary(std::move(summary)) {}

  AttributeDef As(AttributeRole new_role) &&;
  AttributeDef OneOf(absl::Span<const char* const> strings) &&;

  std::string name;
  AttributeKind kind;
  std::optional<Attribute> default_value;
  // One line of documentation.
  std::string summary;
  AttributeRole role = AttributeRole::kPlain;
  // The legal values of a string, or none if any will do. The shape rule sees no others.
  std::vector<std::string> choices;
};

struct TensorSpec {
  DType dtype = DType::kInvalid;
  Shape shape;
};

// What a shape rule sees: a call whose counts, dtypes and attribute kinds match the schema.
class ShapeCall {
 public:
  ShapeCall(const OpDef& op, HandleSpan inputs, Attributes attributes,
            absl::Span<TensorSpec> outputs)
      : op_(op), inputs_(inputs), attributes_(attributes), outputs_(outputs) {}

  size_t num_inputs() const { return inputs_.size(); }
  size_t num_outputs() const { return outputs_.size(); }
  const AbstractTensorHandle& input(size_t i) const { return *inputs_[i]; }
  const Attribute& attribute(size_t i) const { return attributes_[i]; }
  Attributes attributes() const { return attributes_; }

  void SetOutput(size_t i, DType dtype, const Shape& shape) const {
    outputs_[i].dtype = dtype;
    outputs_[i].shape = shape;
  }

  // Such as "`x` (float32[2, 3])", for error messages.
  std::string Describe(size_t input) const;

 private:
  const OpDef& op_;
  HandleSpan inputs_;
  Attributes attributes_;
  absl::Span<TensorSpec> outputs_;
};

// Sets every output, or returns an error, to which the context adds the op's name.
using ShapeRule = std::function<absl::Status(const ShapeCall&)>;

// The shape rule of an op whose one output has its first input's dtype and shape.
absl::Status SameAsFirstInput(const ShapeCall& call);

// The inputs in which an op is linear over the real numbers, while its other inputs stay fixed.
// Forward mode lets a gradient's upstream gradient pass through an op only by these. The claim is
// about calls whose outputs are all floating-point or complex, and it ignores rounding.
struct Linearity {
  // Their names. A list's name stands for all of its tensors.
  std::vector<std::string> inputs;
  // True if the op is linear in each of them alone, as Mul is. False if it is linear in all of them
  // together, as Add is: x + y is linear in x alone only where y is zero.
  bool in_each_alone = false;
  // Leaves out the tensors of a call that come before this position, such as the first of a list.
  size_t first_position = 0;
};

// Linear in the named inputs together: `LinearIn({"x", "y"})` for x + y, and `LinearIn({"x"})` for
// x / y.
Linearity LinearIn(std::initializer_list<absl::string_view> inputs);

// Linear in each of the named inputs alone: `LinearInEach({"x", "y"})` for x * y.
Linearity LinearInEach(std::initializer_list<absl::string_view> inputs);

namespace internal {

// What the function that an op carries as its last input is for; see carried_function.h.
enum class FunctionRole : uint8_t { kNone, kGradient, kOutputsAndGradient };

}  // namespace internal

// From `broadcasts` on, most fields are *traits*: the facts about an op that tapes, traces and
// other transforms go by, so that none of them needs to know an op's name.
struct OpSchema {
  std::string name;
  // One line of documentation.
  std::string summary;
  std::vector<InputDef> inputs;
  std::vector<AttributeDef> attributes;
  // The outputs' names.
  std::vector<std::string> outputs;
  ShapeRule shape_rule;
  // Set when the one output is a list: gives its length, which must not be negative.
  std::function<int64_t(size_t num_inputs, Attributes attributes)> output_list_length;
  // The op broadcasts its inputs. Its gradient rule may then return gradients of the broadcast
  // shape, and the tape sums them back.
  bool broadcasts = false;
  // The op reads or changes state, so no call may be dropped, merged or reordered.
  bool stateful = false;
  // The op makes a tensor out of scalars, as Fill does. If those are all on the host, or if there
  // are no inputs, it runs on the context's device. Any other op runs where its inputs are.
  bool creates = false;
  // When all inputs have one dtype and one shape, so has the one output. Such calls skip the shape
  // rule. It holds only for ops without attributes, lists or variables.
  bool keeps_type = false;
  // One line of documentation on what the gradient does at ties, zeros and other kinks, if any.
  std::string kinks;
  // The shape rule reads the values of inputs, and so waits for any that is on a GPU.
  bool shape_depends_on_values = false;
  // An op that declares nothing counts as linear in none of its inputs.
  Linearity linearity;
  // The outputs depend on the inputs' dtypes and shapes but not on their values, as for OnesLike.
  bool ignores_values = false;
  // The inputs broadcast, and each element of the one output follows from theirs at its position.
  bool elementwise = false;
  // An output that has the dtype and shape of the input in its position has that input's value too,
  // as for Cast. A trace drops such a call.
  bool identity = false;
  // Each output has the elements of the input in its position, in their order, as for Reshape.
  // This implies `identity`.
  bool is_view = false;
  // A call matters even if nothing uses its outputs, as for CheckNumerics. Unlike a stateful call,
  // it is repeated when a block is recomputed.
  bool has_effects = false;
  // No derivative passes through the op, whatever gradient a registry has for it.
  bool stops_gradients = false;
  // The op exists for the sake of other ops' gradients, as TanhGrad does. A reference lists it
  // apart.
  bool helper = false;
  internal::FunctionRole function_role = internal::FunctionRole::kNone;
};

// Immutable and thread-safe. It must outlive the registries and tapes that have seen it.
class OpDef {
 public:
  explicit OpDef(OpSchema schema);
  OpDef(const OpDef&) = delete;
  OpDef& operator=(const OpDef&) = delete;

  const OpSchema& schema() const { return schema_; }
  absl::string_view name() const { return schema_.name; }

  // The argument that input `i` of `num_inputs` belongs to, or null if the count is wrong.
  const InputDef* ArgumentOf(size_t i, size_t num_inputs) const;

  // Whether the schema's `linearity` covers input `i` of `num_inputs`.
  bool IsLinearIn(size_t i, size_t num_inputs) const;

  // How many outputs such a call has, or why the counts or attributes do not fit the schema.
  absl::StatusOr<size_t> CountOutputs(size_t num_inputs, Attributes attributes) const;

  // Checks a call against the schema and the shape rule, and describes its outputs.
  absl::Status Infer(HandleSpan inputs, Attributes attributes,
                     absl::Span<TensorSpec> outputs) const;

  // Whether the call is valid and its one output has the first input's dtype and shape, by
  // `keeps_type` alone. This is most calls of a small op, and much quicker to tell than `Infer`.
  bool KeepsTypeOf(HandleSpan inputs, Attributes attributes) const {
    if (inputs.size() != type_keeping_inputs_ || !attributes.empty()) return false;
    const AbstractTensorHandle* first = inputs[0];
    if (!IsDense(first) || !kept_dtypes_.Contains(first->dtype())) return false;
    for (const AbstractTensorHandle* input : inputs.subspan(1)) {
      if (!IsDense(input) || input->dtype() != first->dtype() || input->shape() != first->shape()) {
        return false;
      }
    }
    return true;
  }

  // A small number that stands for the name in this process, so that no call looks up a string.
  size_t index() const { return index_; }
  bool takes_variables() const { return takes_variables_; }

  // What follows from the schema's traits.

  // Its one output is a snapshot of its one input, a variable.
  bool reads_variable() const { return takes_variables_ && schema_.is_view; }
  // It assigns one tensor to one variable, in whole, as an increment, or at a place that further
  // inputs give. An optimizer's step does not.
  bool assigns_variable() const;
  // No call may be dropped or merged with another.
  bool has_effects() const { return schema_.has_effects || schema_.stateful || takes_variables_; }
  // Its outputs are constants to every tape.
  bool gives_constants() const { return gives_constants_; }
  bool carries_function() const { return schema_.function_role != internal::FunctionRole::kNone; }

  // How many of a call's inputs, from the first on, a derivative can flow to.
  size_t NumDifferentiatedInputs(size_t num_inputs, size_t num_outputs) const;

 private:
  static bool IsDense(const AbstractTensorHandle* input) {
    return input != nullptr && input->kind() == internal::HandleKind::kDense;
  }

  absl::Status CheckCounts(size_t num_inputs, Attributes attributes, size_t& num_outputs) const;

  absl::Status CheckChoices(Attributes attributes) const;

  OpSchema schema_;
  size_t index_;
  size_t num_lists_ = 0;
  bool takes_variables_ = false;
  bool gives_constants_ = false;
  bool has_choices_ = false;
  // No call has this many inputs unless `keeps_type` holds.
  size_t type_keeping_inputs_ = ~size_t{0};
  DTypeSet kept_dtypes_ = {};
};

namespace internal {
// Bounds the list that a caller allocates before the shape rule has seen the call.
inline constexpr int64_t kMaxOutputs = int64_t{1} << 20;
}  // namespace internal

}  // namespace backtape

#endif  // BACKTAPE_C_EAGER_OP_DEF_H_
