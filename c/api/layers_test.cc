// Layers and initializers through the C API, beside their twins in C++.

#include <cstdint>
#include <string>
#include <vector>

#include "c/api/test_support.h"
#include "c/backtape.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using OptionList = std::vector<BT_NamedAttribute>;

const BT_NamedAttribute kFloat64 = {"dtype", Int(BT_FLOAT64, BT_ATTRIBUTE_DTYPE)};
constexpr DType kDouble = DType::kFloat64;

BT_Attribute Flag(bool value) { return Int(value ? 1 : 0, BT_ATTRIBUTE_BOOL); }
BT_Attribute Word(absl::string_view text) {
  return {BT_ATTRIBUTE_STRING, std::ssize(text), {.string = text.begin()}};
}

BT_Status* TryLayer(BT_Context* context, const char* name, OptionList options, BT_Layer** layer,
                    const BT_Initializer* initializer = nullptr) {
  options.push_back(kFloat64);
  return BT_NewLayer(context, name, options.data(), options.size(), initializer, layer);
}

Owned<BT_Layer> NewLayer(BT_Context* context, const char* name, const OptionList& options,
                         const BT_Initializer* initializer = nullptr) {
  Owned<BT_Layer> layer;
  EXPECT_OK(TryLayer(context, name, options, layer.out(), initializer));
  return layer;
}

Owned<BT_TensorMap> StateOf(const BT_Layer* layer) {
  Owned<BT_TensorMap> map;
  EXPECT_OK(BT_NewTensorMap(map.out()));
  EXPECT_OK(BT_LayerCollect(layer, "", map));
  return map;
}

BT_Status* TryCall(const BT_Layer* layer, BT_Context* context,
                   const std::vector<BT_Tensor*>& inputs, const OptionList& options,
                   BT_Tensor** output) {
  return BT_LayerCall(layer, context, inputs.data(), inputs.size(), options.data(), options.size(),
                      output, 1);
}

Values ValuesOf(const Tensor& tensor) { return Cast(tensor, kDouble).ToVector<double>().value(); }

Owned<BT_Tensor> Twin(const Tensor& tensor) {
  Owned<BT_Tensor> twin;
  const Values values = ValuesOf(tensor);
  EXPECT_OK(BT_NewTensor(BT_FLOAT64, tensor.shape().data(), tensor.rank(), values.data(),
                         8 * values.size(), twin.out()));
  return twin;
}

// A new context's stream is that of `Generator(0)`.
void ExpectTwins(const char* name, const OptionList& options, const NamedVariables& state,
                 const Tensor& input, const Tensor& output, const OptionList& call_options = {}) {
  SCOPED_TRACE(name);
  const Owned<BT_Context> context = NewContext();
  const Owned<BT_Layer> layer = NewLayer(context, name, options);
  Owned<BT_Tensor> result;
  EXPECT_OK(TryCall(layer, context, {Twin(input)}, call_options, result.out()));
  EXPECT_EQ(Read(result), ValuesOf(output));
  const Owned<BT_TensorMap> map = StateOf(layer);
  ASSERT_EQ(BT_TensorMapSize(map), state.size());
  for (int64_t i = 0; i < std::ssize(state); ++i) {
    ASSERT_EQ(BT_TensorMapName(map, i), state[i].name);
    if (state[i].variable.dtype() != kDouble) continue;
    EXPECT_EQ(Read(BT_TensorMapGet(map, state[i].name.c_str())), ValuesOf(state[i].variable));
  }
}

TEST(CLayers, HaveTheNamesAndBitsOfTheirTwins) {
  const Tensor x = Generator(1).Normal({2, 5, 4}, kDouble);
  const auto expect = [&](const char* name, const OptionList& options, const auto& twin) {
    ExpectTwins(name, options, twin.State(), x, twin(x));
  };
  const int64_t two = 2, three = 3, four = 4, one = 1;
  const BT_NamedAttribute inputs = {"inputs", Int(4)}, outputs = {"outputs", Int(6)};
  expect("Dense", {inputs, outputs},
         nn::Dense(4, 6, {.dtype = kDouble, .generator = Generator(0)}));
  expect("Dense", {inputs, outputs, {"bias", Flag(false)}, {"seed", Int(7)}},
         nn::Dense(4, 6, {.bias = false, .dtype = kDouble, .generator = Generator(7)}));
  expect("Conv1D",
         {inputs,
          outputs,
          {"window", Ints(&three, 1)},
          {"padding", Word("SAME")},
          {"dilations", Ints(&two, 1)},
          {"groups", Int(2)}},
         nn::Conv1D(4, 6, 3,
                    {.padding = Padding::kSame,
                     .dilations = {2},
                     .groups = 2,
                     .dtype = kDouble,
                     .generator = Generator(0)}));
  expect("Conv1DTranspose",
         {inputs,
          outputs,
          {"window", Ints(&three, 1)},
          {"strides", Ints(&two, 1)},
          {"output_padding", Ints(&one, 1)}},
         nn::Conv1DTranspose(
             4, 6, 3,
             {.strides = {2}, .output_padding = {1}, .dtype = kDouble, .generator = Generator(0)}));
  expect("LayerNorm", {{"shape", Ints(&four, 1)}}, nn::LayerNorm(4, {.dtype = kDouble}));
  expect("RmsNorm", {{"shape", Ints(&four, 1)}}, nn::RmsNorm(4, {.dtype = kDouble}));
  expect("GroupNorm", {{"groups", Int(2)}, {"channels", Int(4)}},
         nn::GroupNorm(2, 4, {.dtype = kDouble}));

  const nn::BatchNorm norm(4, {.dtype = kDouble});
  ExpectTwins("BatchNorm", {{"channels", Int(4)}}, norm.State(), x, norm(x, true),
              {{"training", Flag(true)}});
  const Generator stream(0);
  const nn::MultiHeadAttention attention(4, 2, {.dtype = kDouble, .generator = stream});
  ExpectTwins("MultiHeadAttention", {{"width", Int(4)}, {"heads", Int(2)}}, attention.State(), x,
              attention(x, {.causal = true, .dropout = 0.5, .generator = &stream}),
              {{"causal", Flag(true)}, {"dropout", Float(0.5)}});
  const nn::Lstm lstm(4, 3,
                      {.layers = 2,
                       .bidirectional = true,
                       .dropout = 0.5,
                       .dtype = kDouble,
                       .generator = Generator(0)});
  ExpectTwins("Lstm",
              {inputs,
               {"width", Int(3)},
               {"layers", Int(2)},
               {"bidirectional", Flag(true)},
               {"dropout", Float(0.5)}},
              lstm.State(), x, lstm(x, {.training = true}).y, {{"training", Flag(true)}});
  const nn::Gru gru(4, 3, {.time_first = true, .dtype = kDouble, .generator = Generator(0)});
  ExpectTwins("Gru", {inputs, {"width", Int(3)}, {"time_first", Flag(true)}}, gru.State(), x,
              gru(x).y);
}

TEST(CLayers, TieWeightsAndCollectThemOnce) {
  const Owned<BT_Context> context = NewContext();
  const Owned<BT_Layer> tokens =
      NewLayer(context, "Embedding", {{"count", Int(1)}, {"width", Int(2)}});
  const Owned<BT_Layer> head =
      NewLayer(context, "Dense", {{"inputs", Int(2)}, {"outputs", Int(1)}});
  const Owned<BT_TensorMap> table = StateOf(tokens);
  Owned<BT_Layer> tied;
  EXPECT_OK(BT_LayerWithVariables(head, table, tied.out()));

  const Owned<BT_Tensor> x = Vector({3, 5});
  BT_Tensor* const weight = BT_TensorMapGet(table, "weight");
  const Owned<BT_Tape> tape = Watching(context, weight);
  Owned<BT_Tensor> y;
  EXPECT_OK(TryCall(tied, BT_TapeContext(tape), {NewVariable({3, 5})}, {}, y.out()));
  EXPECT_EQ(Read(Gradient(tape, context, y, weight)), Read(x));
  EXPECT_NE(BT_TensorMapGet(StateOf(head), "weight"), weight);

  EXPECT_OK(BT_LayerCollect(tied, "head", table));
  EXPECT_EQ(BT_TensorMapGet(table, "head.weight"), weight);
  EXPECT_INVALID(BT_LayerCollect(head, "head", table), "has \"head.weight\" already");
  EXPECT_INVALID(BT_LayerWithVariables(head, table, tied.out()), "no variable \"head.weight\"");
  const Owned<BT_Layer> wider =
      NewLayer(context, "Embedding", {{"count", Int(1)}, {"width", Int(3)}});
  EXPECT_INVALID(BT_LayerWithVariables(head, StateOf(wider), tied.out()),
                 "must be float64[1, 2], but is float64[1, 3]");
}

TEST(CLayers, ACacheAppendsAndForgets) {
  const Owned<BT_Context> context = NewContext();
  const Owned<BT_Layer> cache =
      NewLayer(context, "KeyValueCache",
               {{"batch", Int(1)}, {"heads", Int(1)}, {"capacity", Int(2)}, {"depth", Int(1)}});
  const Owned<BT_Tensor> zero = Twin(Zeros({1, 1, 1, 1}));
  const auto attend = [&](double value) {
    Owned<BT_Tensor> mean;
    const Owned<BT_Tensor> row = Twin(Constant({value}, {1, 1, 1, 1}));
    EXPECT_OK(TryCall(cache, context, {zero, zero, row}, {}, mean.out()));
    return Read(mean);
  };
  EXPECT_EQ(attend(2), Values{2});
  EXPECT_EQ(attend(4), Values{3});
  const int64_t kept = 1;
  Owned<BT_Tensor> length;
  EXPECT_OK(BT_NewTensor(BT_INT64, nullptr, 0, &kept, sizeof kept, length.out()));
  EXPECT_OK(BT_KeyValueCacheTruncate(cache, context, length));
  EXPECT_EQ(attend(8), Values{5});
  const Owned<BT_Layer> norm = NewLayer(context, "BatchNorm", {{"channels", Int(1)}});
  EXPECT_INVALID(BT_KeyValueCacheTruncate(norm, context, length), "is a BatchNorm");
}

TEST(CLayers, SayWhatIsWrong) {
  const Owned<BT_Context> context = NewContext();
  Owned<BT_Layer> layer;
  const BT_NamedAttribute inputs = {"inputs", Int(2)}, outputs = {"outputs", Int(2)};
  const int64_t three = 3;
  const BT_NamedAttribute window = {"window", Ints(&three, 1)};
  EXPECT_TRUE(Fails(TryLayer(context, "Linear", {}, layer.out()), BT_NOT_FOUND, "Dense, Embed"));
  EXPECT_INVALID(TryLayer(context, "Dense", {inputs}, layer.out()), "Dense: `outputs` is missing");
  EXPECT_INVALID(TryLayer(context, "Dense", {inputs, {"outputs", Int(-1)}}, layer.out()),
                 "Dense: ");
  EXPECT_INVALID(TryLayer(context, "Conv2D", {inputs, outputs, window}, layer.out()),
                 "must have 2");
  EXPECT_INVALID(TryLayer(context, "Conv1D", {inputs, outputs, window, {"padding", Word("same")}},
                          layer.out()),
                 "`padding` is \"same\", but must be one of \"VALID\"");

  const Owned<BT_Tensor> x = Twin(Ones({1, 2}));
  Owned<BT_Tensor> y;
  const Owned<BT_Layer> dense = NewLayer(context, "Dense", {inputs, outputs});
  EXPECT_INVALID(TryCall(dense, context, {}, {}, y.out()), "`input` is missing");
  EXPECT_INVALID(TryCall(dense, context, {x, x}, {}, y.out()), "got 2 inputs for (input)");
  EXPECT_INVALID(TryCall(dense, context, {x}, {{"training", Flag(true)}}, y.out()), "`training`");
  EXPECT_INVALID(TryCall(dense, context, {Vector({1})}, {}, y.out()), "must be float64[..., 2]");
  EXPECT_INVALID(BT_LayerCall(dense, context, x.array(), 1, nullptr, 0, nullptr, 0), "gives 1");
  const Owned<BT_Layer> norm = NewLayer(context, "BatchNorm", {{"channels", Int(2)}});
  EXPECT_INVALID(TryCall(norm, context, {x}, {}, y.out()), "`training` is missing");
  const Owned<BT_Layer> attention =
      NewLayer(context, "MultiHeadAttention", {{"width", Int(2)}, {"heads", Int(1)}});
  EXPECT_INVALID(TryCall(attention, context, {x, x}, {}, y.out()), "both `key` and `value`");
}

TEST(CInitializers, DrawAsTheirTwinsDo) {
  const Owned<BT_Context> context = NewContext();
  const Generator stream(0);
  const int64_t shape[] = {2, 3};
  const auto expect = [&](const char* name, const OptionList& options,
                          const nn::Initializer& twin) {
    Owned<BT_Initializer> initializer;
    EXPECT_OK(BT_NewInitializer(name, options.data(), options.size(), initializer.out()));
    Owned<BT_Tensor> value;
    EXPECT_OK(BT_InitializerDraw(initializer, context, BT_FLOAT64, shape, 2, value.out()));
    EXPECT_EQ(Read(value), ValuesOf(twin({2, 3}, kDouble, stream))) << name;
  };
  expect("GlorotUniform", {}, nn::GlorotUniform);
  expect("GlorotNormal", {}, nn::GlorotNormal);
  expect("HeUniform", {}, nn::HeUniform);
  expect("HeNormal", {}, nn::HeNormal);
  expect("LeCunUniform", {}, nn::LeCunUniform);
  expect("LeCunNormal", {}, nn::LeCunNormal);
  expect("Uniform", {{"limit", Float(3)}}, nn::Uniform(3));
  expect("Normal", {{"standard_deviation", Float(3)}}, nn::Normal(3));

  Owned<BT_Initializer> initializer;
  EXPECT_TRUE(
      Fails(BT_NewInitializer("Xavier", nullptr, 0, initializer.out()), BT_NOT_FOUND, "He"));
  EXPECT_INVALID(BT_NewInitializer("Uniform", nullptr, 0, initializer.out()), "`limit` is missing");
}

BT_Status* FillWithSevens(void*, BT_Context*, int32_t dtype, const int64_t* shape, int64_t rank,
                          BT_Tensor** value) {
  const double sevens[] = {7, 7};
  return BT_NewTensor(dtype, shape, rank, sevens, sizeof sevens, value);
}

TEST(CInitializers, MayBeCallbacks) {
  const Owned<BT_Context> context = NewContext();
  int destroyed = 0;
  Owned<BT_Initializer> sevens;
  EXPECT_OK(BT_NewCustomInitializer(context, FillWithSevens, &destroyed, Count, sevens.out()));
  const Owned<BT_Layer> dense =
      NewLayer(context, "Dense", {{"inputs", Int(2)}, {"outputs", Int(1)}}, sevens);
  Owned<BT_Layer> failed;
  EXPECT_INVALID(
      TryLayer(context, "Dense", {{"inputs", Int(3)}, {"outputs", Int(1)}}, failed.out(), sevens),
      "bytes");
  EXPECT_INVALID(TryLayer(context, "BatchNorm", {{"channels", Int(2)}}, failed.out(), sevens),
                 "takes no `initializer`");
  sevens.reset();
  EXPECT_EQ(destroyed, 1);
  EXPECT_EQ(Read(BT_TensorMapGet(StateOf(dense), "weight")), (Values{7, 7}));
}

}  // namespace
}  // namespace backtape
