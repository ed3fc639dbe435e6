// Statuses, tensors, variables and DLPack.

#include <cstdint>
#include <cstring>
#include <string>

#include "c/api/test_support.h"
#include "dlpack/dlpack.h"

namespace backtape {
namespace {

const void* Data(const BT_Tensor* tensor) {
  const void* data = nullptr;
  EXPECT_OK(BT_TensorData(tensor, &data));
  return data;
}

TEST(CVersion, MatchesTheHeader) {
  EXPECT_EQ(BT_VersionNumber(), BT_VERSION_NUMBER);
  EXPECT_EQ(BT_Version(), std::to_string(BT_VERSION_MAJOR) + "." +
                              std::to_string(BT_VERSION_MINOR) + "." +
                              std::to_string(BT_VERSION_PATCH));
}

TEST(CStatus, OwnsItsPayload) {
  int destroyed = 0;
  BT_Status* status = BT_NewStatus(1234, "mine", &destroyed, Count);
  EXPECT_EQ(BT_StatusPayload(status, Count), &destroyed);
  EXPECT_EQ(BT_StatusPayload(status, nullptr), nullptr);
  EXPECT_TRUE(Fails(status, 1234, "mine"));
  EXPECT_INVALID(BT_NewStatus(BT_OK, "", &destroyed, Count), "BT_OK");
  EXPECT_INVALID(BT_NewStatus(1, nullptr, &destroyed, Count), "`message` is null");
  EXPECT_EQ(destroyed, 3);
}

TEST(CTensor, DescribesItself) {
  const int32_t values[] = {1, 2, 3, 4, 5, 6};
  const int64_t shape[] = {2, 3};
  Owned<BT_Tensor> x;
  EXPECT_OK(BT_NewTensor(BT_INT32, shape, 2, values, sizeof(values), x.out()));
  BT_RetainTensor(x);
  BT_ReleaseTensor(x);
  EXPECT_STREQ(BT_DTypeName(BT_TensorDType(x)), "int32");
  EXPECT_EQ(BT_DTypeSize(BT_COMPLEX128), 16);
  EXPECT_EQ(BT_TensorRank(x), 2);
  EXPECT_EQ(BT_TensorShape(x)[1], 3);
  EXPECT_EQ(BT_TensorNumBytes(x), 24);
  EXPECT_STREQ(BT_TensorDevice(x), "CPU:0");
  EXPECT_EQ(std::memcmp(Data(x), values, sizeof(values)), 0);
  Owned<BT_String> text;
  EXPECT_OK(BT_TensorToString(x, text.out()));
  EXPECT_STREQ(BT_StringData(text), "int32[2, 3]\n[[1, 2, 3],\n [4, 5, 6]]");
}

TEST(CTensor, ComplexPartsAlternate) {
  const double parts[] = {3, 4};
  Owned<BT_Tensor> z;
  EXPECT_OK(BT_NewTensor(BT_COMPLEX128, nullptr, 0, parts, sizeof(parts), z.out()));
  const Owned<BT_Context> context = NewContext();
  EXPECT_EQ(Read(Apply(context, "ComplexAbs", {z})), Values{5});
  EXPECT_EQ(Read(Apply(context, "Imag", {Apply(context, "Square", {z})})), Values{24});
}

TEST(CTensor, RefusesBadArguments) {
  double value = 1;
  const int64_t shape[BT_MAX_RANK + 1] = {-1};
  Owned<BT_Tensor> x;
  EXPECT_INVALID(BT_NewTensor(256 + BT_FLOAT64, nullptr, 0, &value, 8, x.out()), "not a dtype");
  EXPECT_INVALID(BT_NewTensor(BT_FLOAT64, shape, 1, &value, 8, x.out()), "-1");
  EXPECT_INVALID(BT_NewTensor(BT_FLOAT64, shape, 17, &value, 8, x.out()), "limit is 16");
  EXPECT_INVALID(BT_NewTensor(BT_FLOAT64, shape, -1, &value, 8, x.out()), "`rank` is negative");
  EXPECT_INVALID(BT_NewTensor(BT_FLOAT64, nullptr, 0, &value, 4, x.out()), "4 bytes");
  EXPECT_INVALID(BT_NewTensor(BT_FLOAT64, nullptr, 0, nullptr, 8, x.out()), "`data` is null");
  EXPECT_INVALID(BT_NewTensor(BT_FLOAT64, nullptr, 0, &value, 8, nullptr), "`tensor` is null");
  EXPECT_INVALID(BT_TensorCopyTo(Vector({1, 2}), &value, 8), "needs 16 bytes");
  EXPECT_INVALID(BT_TensorCopyTo(nullptr, &value, 8), "BT_TensorCopyTo: `tensor` is null");
  EXPECT_INVALID(BT_TensorData(Vector({1}), nullptr), "`data` is null");
  EXPECT_INVALID(BT_TensorToString(Vector({1}), nullptr), "`string` is null");
  EXPECT_INVALID(BT_NewVariable(Vector({1}), 2, x.out()), "`flags` is 2");
  EXPECT_INVALID(BT_NewVariable(nullptr, 0, x.out()), "`initial_value` is null");
  const void* data = nullptr;
  EXPECT_INVALID(BT_TensorData(NewVariable({1}), &data), "read the variable");
  EXPECT_EQ(BT_DTypeName(0), nullptr);
  EXPECT_EQ(BT_DTypeSize(-1), 0);
}

TEST(CTensor, BorrowsWhatItCanAndCopiesTheRest) {
  alignas(8) char bytes[16] = {};
  const double value = 2.5;
  int destroyed = 0;
  Owned<BT_Tensor> x;
  EXPECT_OK(BT_BorrowTensor(BT_FLOAT64, nullptr, 0, bytes, 8, &destroyed, Count, x.out()));
  EXPECT_EQ(Data(x), bytes);
  EXPECT_EQ(destroyed, 0);
  x.reset();
  std::memcpy(bytes + 1, &value, 8);
  EXPECT_OK(BT_BorrowTensor(BT_FLOAT64, nullptr, 0, bytes + 1, 8, &destroyed, Count, x.out()));
  EXPECT_EQ(Read(x), Values{2.5});
  bytes[0] = 7;
  EXPECT_OK(BT_BorrowTensor(BT_BOOL, nullptr, 0, bytes, 1, &destroyed, Count, x.out()));
  EXPECT_EQ(*static_cast<const char*>(Data(x)), 1);
  EXPECT_INVALID(BT_BorrowTensor(BT_FLOAT64, nullptr, 0, bytes, 9, &destroyed, Count, x.out()),
                 "9");
  EXPECT_INVALID(BT_BorrowTensor(BT_BOOL, nullptr, 0, bytes, 1, &destroyed, Count, nullptr),
                 "null");
  EXPECT_EQ(destroyed, 5);
}

TEST(CTensor, DonatedMemoryIsReusedUnlessItWasShown) {
  const auto context = NewContext();
  const BT_Op* neg = Lookup(context, "Neg");
  for (const bool shown : {false, true}) {
    const auto x = Vector({1, 2});
    if (shown) Data(x);
    Owned<BT_Tensor> y;
    EXPECT_OK(BT_Execute(context, neg, x.array(), 1, 1, nullptr, 0, y.out(), 1));
    EXPECT_EQ(Read(y), (Values{-1, -2}));
    EXPECT_EQ(Data(x) == Data(y), !shown);
  }
}

TEST(CVariable, UpdatesLeaveBorrowedMemoryAlone) {
  const auto context = NewContext();
  double value = 3;
  const int64_t size = 1;
  Owned<BT_Tensor> first, variable;
  EXPECT_OK(BT_BorrowTensor(BT_FLOAT64, &size, 1, &value, 8, nullptr, nullptr, first.out()));
  EXPECT_OK(BT_NewVariable(first, 0, variable.out()));
  first.reset();
  EXPECT_TRUE(BT_TensorIsVariable(variable) && !BT_TensorIsTrainable(variable));
  EXPECT_TRUE(BT_TensorIsTrainable(NewVariable({1})));
  BT_Tensor* inputs[] = {variable, variable};
  EXPECT_OK(BT_ExecuteByName(context, "AssignAddVariableOp", inputs, 2, nullptr, 0, nullptr, 0));
  EXPECT_EQ(Read(variable), Values{6});
  EXPECT_EQ(value, 3);
}

TEST(CDLPack, RoundTripsShareMemoryUnlessAskedToCopy) {
  const auto x = Vector({1, 2, 3});
  Owned<BT_Tensor> y;
  DLManagedTensorVersioned* versioned = nullptr;
  DLManagedTensor* legacy = nullptr;
  for (const uint32_t flags : {0U, BT_DLPACK_COPY}) {
    EXPECT_OK(BT_TensorToDLPack(x, flags, &versioned));
    EXPECT_EQ(versioned->flags,
              flags != 0 ? DLPACK_FLAG_BITMASK_IS_COPIED : DLPACK_FLAG_BITMASK_READ_ONLY);
    EXPECT_EQ(versioned->dl_tensor.dtype.code, kDLFloat);
    EXPECT_EQ(versioned->dl_tensor.strides[0], 1);
    EXPECT_OK(BT_TensorFromDLPack(versioned, 0, y.out()));
    EXPECT_EQ(Data(y) == Data(x), flags == 0);
    EXPECT_OK(BT_TensorToLegacyDLPack(y, 0, &legacy));
    EXPECT_OK(BT_TensorFromLegacyDLPack(legacy, flags, y.out()));
    EXPECT_EQ(Data(y) == Data(x), flags == 0);
    EXPECT_EQ(Read(y), (Values{1, 2, 3}));
  }
  EXPECT_INVALID(BT_TensorToDLPack(NewVariable({1}), 0, &versioned), "read the variable");
  EXPECT_INVALID(BT_TensorToLegacyDLPack(x, 4, &legacy), "`flags`");
  EXPECT_INVALID(BT_TensorFromLegacyDLPack(nullptr, 0, y.out()), "`source` is null");
}

TEST(CDLPack, PacksStridedInputAndAlwaysDeletesTheSource) {
  double values[] = {0, 1, 2, 3, 4, 5};
  int64_t shape[] = {3, 2}, strides[] = {-1, 3};
  int deleted = 0;
  DLManagedTensorVersioned source{
      .version = {1, 0},
      .manager_ctx = &deleted,
      .deleter = [](DLManagedTensorVersioned* self) { Count(self->manager_ctx); },
      .dl_tensor = {values, {kDLCPU, 0}, 2, {kDLFloat, 64, 1}, shape, strides, 16}};
  Owned<BT_Tensor> x;
  EXPECT_OK(BT_TensorFromDLPack(&source, 0, x.out()));
  EXPECT_EQ(Read(x), (Values{2, 5, 1, 4, 0, 3}));
  source.dl_tensor.dtype.lanes = 2;
  EXPECT_INVALID(BT_TensorFromDLPack(&source, 0, x.out()), "2 lanes");
  source.dl_tensor.device.device_type = kDLMetal;
  EXPECT_TRUE(Fails(BT_TensorFromDLPack(&source, 0, x.out()), BT_UNIMPLEMENTED, "device type"));
  source.version.major = 2;
  EXPECT_INVALID(BT_TensorFromDLPack(&source, 0, x.out()), "version 2.0");
  EXPECT_EQ(deleted, 4);
}

TEST(CNull, GivesZeroFromEveryFunctionWithoutAStatus) {
  const auto expect_zero = [](auto... functions) {
    const auto expect = [](bool is_set) { EXPECT_FALSE(is_set); };
    (expect(static_cast<bool>(functions(nullptr))), ...);
  };
  expect_zero(BT_StringData, BT_ContextNumThreads, BT_ContextInstructionSet, BT_ContextRandomState,
              BT_ContextParent, BT_ContextNumDevices, BT_ContextDevice, BT_TensorDType,
              BT_TensorRank, BT_TensorShape, BT_TensorNumElements, BT_TensorNumBytes,
              BT_TensorDevice, BT_TensorIsVariable, BT_TensorIsTrainable, BT_OpName, BT_OpSummary,
              BT_OpNumAliases, BT_OpFlags, BT_OpNumInputs, BT_OpNumAttributes, BT_OpNumOutputs,
              BT_TapeContext, BT_TapeIsRecording, BT_OptimizerLearningRate, BT_CallNumInputs,
              BT_CallNumOutputs, BT_CallNumAttributes, BT_CheckReportPassed, BT_CheckReportText,
              BT_ContextStackTop);
  const auto expect_zero_at = [](auto... functions) {
    const auto expect = [](bool is_set) { EXPECT_FALSE(is_set); };
    (expect(static_cast<bool>(functions(nullptr, 0))), ...);
  };
  expect_zero_at(BT_ContextDeviceName, BT_ContextDeviceProblem, BT_OpAlias, BT_OpInputName,
                 BT_OpInputDTypes, BT_OpInputFlags, BT_OpAttributeName, BT_OpAttributeKind,
                 BT_OpOutputName, BT_CallInput, BT_CallOutput, BT_CallInputData, BT_CallOutputData,
                 BT_CallNeedsGradient, BT_OpInputSummary, BT_OpAttributeSummary,
                 BT_OpAttributeNumChoices, BT_OpAttributeRole);
  EXPECT_EQ(BT_OpAttributeChoice(nullptr, 0, 0), nullptr);
  EXPECT_EQ(BT_ContextStackContains(nullptr, nullptr), 0);
  EXPECT_EQ(AttributeFrom(BT_OpInputDefault, nullptr, 0).kind, BT_ATTRIBUTE_DEFAULT);
  EXPECT_EQ(BT_StatusPayload(nullptr, nullptr), nullptr);
  EXPECT_EQ(AttributeFrom(BT_OpAttributeDefault, nullptr, 0).kind, BT_ATTRIBUTE_DEFAULT);
  EXPECT_EQ(AttributeFrom(BT_CallAttribute, nullptr, 0).kind, BT_ATTRIBUTE_DEFAULT);
  EXPECT_EQ(AttributeFrom(BT_CheckReportField, nullptr, "order").kind, BT_ATTRIBUTE_DEFAULT);
  BT_RetainContext(nullptr);
  BT_RetainTensor(nullptr);
  BT_ContextStackEndCallback(nullptr);
  BT_TapeStop(nullptr);
  BT_TapeResume(nullptr);
}

}  // namespace
}  // namespace backtape
