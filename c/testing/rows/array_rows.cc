// Rows for the ops that make, copy and reshape tensors.

#include <algorithm>
#include <cstdint>

#include "c/testing/rows/op_table.h"
#include "c/testing/rows/unit_axes.h"

namespace backtape::internal::op_table {
namespace {

Arrays Unchanged(const Arrays& in, Attributes /*attributes*/) { return in; }

Arrays BroadcastReference(const Arrays& in, Attributes attributes) {
  return {Generate(in[0].dtype, attributes[0].AsIntList(),
                   [&](const IntList& i) { return in[0].At(i); })};
}

Row ConstantLikeRow(const char* op, double (*value)(double)) {
  Row row = Unary(op, value);
  row.complex_reference = [value](const Arrays& in, Attributes /*attributes*/) -> Arrays {
    return {
        Generate(in[0].dtype, in[0].shape, [&](const IntList& i) { return value(in[0].At(i)); })};
  };
  row.opt_out_reason = "The output does not depend on the input's values.";
  return row;
}

Row StopGradientRow() {
  return {.op = "StopGradient",
          .reference = Unchanged,
          .cases = UnaryCases(),
          .pinned_gradients = {{Call({In({2})}), {{0, 0}}}},
          .opt_out_reason = "Hiding the gradient is its purpose.",
          .hides_gradient = true};
}

Row CopyToDeviceRow() {
  return {
      .op = "CopyToDevice",
      .reference = Unchanged,
      .cases = {Call({In({2, 3})}, {""}), Call({In({2, 3})}, {"CPU:0"}), Call({In({})}, {"CPU:0"}),
                Call({In({0, 2})}, {"CPU:0"}), Call({In(Rank16())}, {"CPU:0"})}};
}

Row IdentityNRow() {
  return {.op = "IdentityN",
          .reference = Unchanged,
          .cases = {Call({In({})}), Call({In({2, 3}), In({0}), In(Rank16())}),
                    Call({In({2}), Typed(DType::kInt32, {3}), In({})})}};
}

Row CheckNumericsRow() {
  Input late_nan = Given({262147}, {1});
  late_nan.values.resize(262147, 1);
  late_nan.values.back() = kNan;
  const Case small = Call({In({3})}, {"loss"});
  return {
      .op = "CheckNumerics",
      .reference = Unchanged,
      .cases = {small, Call({In({})}, {""}), Call({In({0, 2})}, {""}), Call({In(Rank16())}, {""}),
                Call({In({131139})}, {""}), Call({Given({67}, {3e38, -3e38, 0, 1e-40})}, {""})},
      .bad_calls = {{Call({Given({2}, {1, kNan})}, {"loss"}), "loss: `tensor` holds NaN at [1]"},
                    {Call({Given({67}, {1, 2, -kInf})}, {""}), "infinity at [2]"},
                    {Call({late_nan}, {""}), "NaN at [262146]"}},
      .pinned_gradients = {{.call = small,
                            .gradients = {{0, 0, 0}},
                            .upstream = {1, kInf, 1},
                            .error = "loss (in its gradient): `tensor` holds infinity at [1]"}}};
}

Arrays ReshapeReference(const Arrays& in, Attributes attributes) {
  Array y = in[0];
  y.shape = attributes[0].AsIntList();
  int64_t* unknown = std::ranges::find(y.shape, -1);
  if (unknown != y.shape.end()) *unknown = Count(in[0].shape) / -Count(y.shape);
  return {y};
}

Row ReshapeRow() {
  return {.op = "Reshape",
          .reference = ReshapeReference,
          .cases = {Call({In({2, 3})}, {Shape{3, 2}}), Call({In({2, 3})}, {Shape{-1, 1, 2}}),
                    Call({In({1, 1})}, {Shape{}}), Call({In({})}, {Shape{-1}}),
                    Call({In({0, 3})}, {Shape{2, -1}}), Call({In({12})}, {Rank16()})},
          .bad_calls = {{Call({In({6})}, {Shape{4}}), "the number of elements differs"},
                        {Call({In({6})}, {Shape{-1, -1}}), "only one size may be -1"},
                        {Call({In({6})}, {Shape{-2, -3}}), "the shape [-2, -3]"},
                        {Call({In({0})}, {Shape{0, -1}}), "-1 could be any size"}}};
}

Row BroadcastToRow() {
  return {.op = "BroadcastTo",
          .reference = BroadcastReference,
          .cases = {Call({In({})}, {Shape{}}), Call({In({3})}, {Shape{2, 3}}),
                    Call({In({2, 1})}, {Shape{2, 2, 3}}), Call({In({1, 2})}, {Shape{0, 2}}),
                    Call({In({2, 1})}, {Rank16()}), Call({In({257})}, {Shape{259, 257}}),
                    Call({In({259, 1})}, {Shape{259, 257}})},
          .bad_calls = {{Call({In({2})}, {Shape{3}}), "does not broadcast to `shape` [3]"},
                        {Call({In({1, 2})}, {Shape{2}}), "does not broadcast"}}};
}

Row FillRow() {
  return {.op = "Fill",
          .reference = BroadcastReference,
          .cases = {Call({In({})}, {Shape{}}), Call({In({})}, {Shape{2, 0}}),
                    Call({In({})}, {Rank16()}), Call({In({})}, {Shape{131139}})},
          .bad_calls = {{Call({In({1})}, {Shape{2}}), "must have rank 0"},
                        {Call({In({})}, {Shape{2, -1}}), "[2, -1]"}}};
}

Row ExpandDimsRow() {
  return {.op = "ExpandDims",
          .reference = ExpandDimsReference,
          .cases = {Call({In({2, 3})}, {1}), Call({In({2, 3})}, {-1}), Call({In({0, 3})}, {-3}),
                    Call({In({})}, {0})},
          .bad_calls = {{Call({In({2})}, {2}), "`axis` 2 is out of range for a new axis"},
                        {Call({In({2})}, {-3}), "`axis` -3 is out of range"},
                        {Call({In(Rank16())}, {0}), "rank 17 is above the limit"}}};
}

Row SqueezeRow() {
  return {.op = "Squeeze",
          .reference = SqueezeReference,
          .cases = {Call({In({1, 3, 1, 1})}, {IntList{0, -2}}), Call({In({})}, {IntList{}}),
                    Call({In({1, 0})}, {IntList{}}), Call({In(Rank16())}, {IntList{}})},
          .bad_calls = {{Call({In({2, 1})}, {IntList{0}}), "whose size is not 1"},
                        {Call({In({1})}, {IntList{1}}), "`axis` 1 is out of range"}}};
}

}  // namespace

Rows ArrayRows() {
  return {
      ExpandDimsRow(),
      SqueezeRow(),
      Unary("Identity", [](double x) { return x; }),
      ConstantLikeRow("ZerosLike", [](double /*x*/) { return 0.0; }),
      ConstantLikeRow("OnesLike", [](double /*x*/) { return 1.0; }),
      StopGradientRow(),
      CopyToDeviceRow(),
      IdentityNRow(),
      CheckNumericsRow(),
      ReshapeRow(),
      BroadcastToRow(),
      FillRow(),
  };
}

}  // namespace backtape::internal::op_table
