// Indexing through the C API.

#include <cstdint>
#include <vector>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

class CIndex : public testing::Test {
 protected:
  template <typename T>
  static Owned<BT_Tensor> Make(int32_t dtype, const std::vector<int64_t>& shape,
                               const std::vector<T>& values) {
    Owned<BT_Tensor> tensor;
    EXPECT_OK(BT_NewTensorOn("CPU:0", dtype, shape.data(), shape.size(), values.data(),
                             values.size() * sizeof(T), tensor.out()));
    return tensor;
  }

  static BT_Subscript At(int64_t position) {
    return {.kind = BT_SUBSCRIPT_POSITION, .start = position};
  }
  static BT_Subscript By(BT_Tensor* tensor, int32_t kind = BT_SUBSCRIPT_TENSOR) {
    return {.kind = kind, .tensor = tensor};
  }

  BT_Status* Index(const std::vector<BT_Subscript>& subscripts) {
    return BT_Index(context_, x_, subscripts.data(), subscripts.size(), y_.out());
  }

  const Owned<BT_Context> context_ = NewContext();
  const Owned<BT_Tensor> x_ = Apply(context_, "Reshape", {Vector({0, 1, 2, 3, 4, 5})},
                                    {{"shape", Ints(std::vector<int64_t>{2, 3}.data(), 2)}});
  Owned<BT_Tensor> y_;
};

TEST_F(CIndex, TakesEveryKindOfSubscript) {
  const uint32_t open = BT_SLICE_OPEN_START | BT_SLICE_OPEN_STOP;
  EXPECT_OK(Index({At(-1), {.kind = BT_SUBSCRIPT_SLICE, .flags = open, .step = -2}}));
  EXPECT_EQ(Read(y_), (Values{5, 3}));
  EXPECT_OK(Index({{BT_SUBSCRIPT_NEW_AXIS},
                   {BT_SUBSCRIPT_ELLIPSIS},
                   {.kind = BT_SUBSCRIPT_SLICE, .start = 1, .stop = 2, .step = 1}}));
  EXPECT_EQ(Read(y_), (Values{1, 4}));
  EXPECT_EQ(BT_TensorRank(y_), 3);
  const auto rows = Make<uint8_t>(BT_UINT8, {2, 1}, {1, 0});
  const auto columns = Make<int32_t>(BT_INT32, {2}, {-1, 0});
  EXPECT_OK(Index({By(rows), By(columns, BT_SUBSCRIPT_ARRAY)}));
  EXPECT_EQ(Read(y_), (Values{5, 3, 2, 0}));
  EXPECT_OK(Index({By(Make<uint8_t>(BT_BOOL, {2, 3}, {0, 1, 0, 1, 0, 1}))}));
  EXPECT_EQ(Read(y_), (Values{1, 3, 5}));
  EXPECT_OK(Index({}));
  EXPECT_EQ(Read(y_), Read(x_));
}

TEST_F(CIndex, ReadsVariablesInTheGivenContext) {
  const auto w = NewVariable({1, 2, 3});
  Owned<BT_Tensor> ids;
  EXPECT_OK(BT_NewVariable(Make<int64_t>(BT_INT64, {3}, {2, -1, 0}), 0, ids.out()));
  const auto tape = Watching(context_, w);
  const BT_Subscript subscript = By(ids);
  EXPECT_OK(BT_Index(BT_TapeContext(tape), w, &subscript, 1, y_.out()));
  EXPECT_EQ(Read(y_), (Values{3, 3, 1}));
  EXPECT_EQ(Read(Gradient(tape, context_, y_, w)), (Values{1, 0, 2}));
}

TEST_F(CIndex, GivesOutOfRangeForNumPysIndexError) {
  const auto two = Make<int32_t>(BT_INT32, {2}, {0, -3});
  const auto three = Make<int32_t>(BT_INT32, {3}, {0, 0, 0});
  const auto mask = Make<uint8_t>(BT_BOOL, {3}, {1, 0, 1});
  const auto misfits = [&](const std::vector<BT_Subscript>& subscripts, const char* text) {
    return Fails(Index(subscripts), BT_OUT_OF_RANGE, text);
  };
  EXPECT_TRUE(misfits({At(2)}, "position 2 is out of range"));
  EXPECT_TRUE(misfits({By(two, BT_SUBSCRIPT_ARRAY)}, "position -3 is out of range"));
  EXPECT_TRUE(misfits({At(0), At(0), At(0)}, "too many"));
  EXPECT_TRUE(misfits({{BT_SUBSCRIPT_ELLIPSIS}, {BT_SUBSCRIPT_ELLIPSIS}}, "one ellipsis"));
  EXPECT_TRUE(misfits({By(mask)}, "does not match"));
  EXPECT_TRUE(misfits({By(three), By(two)}, "do not broadcast"));
  EXPECT_INVALID(Index({By(two)}), "holds -3");
  EXPECT_EQ(y_, nullptr);
}

TEST_F(CIndex, RefusesBadArguments) {
  EXPECT_INVALID(Index({At(0), {}}), "subscript 1 has the unknown kind 0");
  EXPECT_INVALID(Index({{.kind = BT_SUBSCRIPT_SLICE, .flags = 4, .step = 1}}), "flags 4");
  EXPECT_INVALID(Index({{.kind = BT_SUBSCRIPT_POSITION, .flags = 1}}), "flags 1");
  EXPECT_INVALID(Index({{BT_SUBSCRIPT_SLICE}}), "a step of 0");
  EXPECT_INVALID(Index({By(nullptr)}), "null `tensor`");
  EXPECT_INVALID(Index({By(nullptr, BT_SUBSCRIPT_ARRAY)}), "null `tensor`");
  EXPECT_INVALID(Index({By(x_)}), "is float64");
  EXPECT_INVALID(BT_Index(nullptr, x_, nullptr, 0, y_.out()), "`context`");
  EXPECT_INVALID(BT_Index(context_, nullptr, nullptr, 0, y_.out()), "`tensor`");
  EXPECT_INVALID(BT_Index(context_, x_, nullptr, 1, y_.out()), "`subscripts`");
  EXPECT_INVALID(BT_Index(context_, x_, nullptr, 0, nullptr), "`result`");
}

}  // namespace
}  // namespace backtape
