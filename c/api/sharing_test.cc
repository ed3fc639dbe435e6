// Who may reach a tensor's memory, and who follows its value.

#include <cstdint>
#include <future>

#include "c/api/test_support.h"
#include "dlpack/dlpack.h"

namespace backtape {
namespace {

void Assign(BT_Context* context, BT_Tensor* variable, BT_Tensor* value) {
  BT_Tensor* const inputs[] = {variable, value};
  EXPECT_OK(BT_ExecuteByName(context, "AssignVariableOp", inputs, 2, nullptr, 0, nullptr, 0));
}

// What a consumer that ignores the rules does.
template <typename Managed>
void OverwriteAndDelete(Managed* exported) {
  *static_cast<double*>(exported->dl_tensor.data) = -1;
  exported->deleter(exported);
}

TEST(CSharing, AVariableCopiesBorrowedMemory) {
  const auto context = NewContext();
  double values[] = {1, 2};
  const int64_t size = 2;
  int released = 0;
  Owned<BT_Tensor> borrowed;
  EXPECT_OK(BT_BorrowTensor(BT_FLOAT64, &size, 1, values, sizeof values, &released, Count,
                            borrowed.out()));
  Owned<BT_Tensor> made;
  EXPECT_OK(BT_NewVariable(borrowed, 0, made.out()));
  const auto assigned = NewVariable({0, 0});
  Assign(context, assigned, Apply(context, "Identity", {borrowed}));
  borrowed.reset();
  EXPECT_EQ(released, 1);
  values[0] = -1;
  EXPECT_EQ(Read(made), (Values{1, 2}));
  EXPECT_EQ(Read(assigned), (Values{1, 2}));
}

TEST(CSharing, NoExportWritesAVariable) {
  const auto context = NewContext();
  const auto first_value = Vector({1});
  Owned<BT_Tensor> variable;
  EXPECT_OK(BT_NewVariable(first_value, 0, variable.out()));
  DLManagedTensor* legacy = nullptr;
  DLManagedTensorVersioned* versioned = nullptr;
  EXPECT_OK(BT_TensorToLegacyDLPack(first_value, 0, &legacy));
  OverwriteAndDelete(legacy);
  EXPECT_OK(BT_TensorToDLPack(Apply(context, "ReadVariableOp", {variable}), 0, &versioned));
  EXPECT_EQ(versioned->flags, DLPACK_FLAG_BITMASK_IS_COPIED);
  OverwriteAndDelete(versioned);
  EXPECT_EQ(Read(variable), Values{1});

  const auto exported_first = Vector({2});
  EXPECT_OK(BT_TensorToLegacyDLPack(exported_first, 0, &legacy));
  Assign(context, variable, exported_first);
  OverwriteAndDelete(legacy);
  EXPECT_EQ(Read(variable), Values{2});
}

TEST(CSharing, AVariablesMemoryIsSharedOnlyAsReadOnly) {
  const auto context = NewContext();
  const auto snapshot = Apply(context, "ReadVariableOp", {NewVariable({1})});
  const void* data = nullptr;
  EXPECT_OK(BT_TensorData(snapshot, &data));
  DLManagedTensorVersioned* versioned = nullptr;
  EXPECT_OK(BT_TensorToDLPack(snapshot, BT_DLPACK_NO_COPY, &versioned));
  EXPECT_EQ(versioned->dl_tensor.data, data);
  EXPECT_EQ(versioned->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  versioned->deleter(versioned);
  DLManagedTensor* legacy = nullptr;
  EXPECT_TRUE(Fails(BT_TensorToLegacyDLPack(snapshot, BT_DLPACK_NO_COPY, &legacy),
                    BT_FAILED_PRECONDITION, "a variable's"));
  EXPECT_INVALID(BT_TensorToDLPack(snapshot, BT_DLPACK_COPY | BT_DLPACK_NO_COPY, &versioned),
                 "exclude each other");
}

TEST(CSharing, AnImportWithoutACopySharesOrFails) {
  double values[] = {0, 1, 2, 3};
  int64_t size = 2;
  int64_t stride = 1;
  DLManagedTensorVersioned source{
      .version = {1, 0}, .dl_tensor = {values, {kDLCPU, 0}, 1, {kDLFloat, 64, 1}, &size, &stride}};
  Owned<BT_Tensor> x;
  const auto import = [&] { return BT_TensorFromDLPack(&source, BT_DLPACK_NO_COPY, x.out()); };
  EXPECT_OK(import());
  const void* data = nullptr;
  EXPECT_OK(BT_TensorData(x, &data));
  EXPECT_EQ(data, values);
  source.flags = DLPACK_FLAG_BITMASK_IS_COPIED;
  EXPECT_TRUE(Fails(import(), BT_FAILED_PRECONDITION, "producer"));
  source.flags = 0;
  source.dl_tensor.byte_offset = 4;
  EXPECT_TRUE(Fails(import(), BT_FAILED_PRECONDITION, "aligned"));
  stride = 2;
  EXPECT_TRUE(Fails(import(), BT_FAILED_PRECONDITION, "strided"));
}

TEST(CSharing, ReleasingPooledMemoryLeavesTensorsAlone) {
  const auto kept = Vector(Values(1000, 7));
  Vector(Values(1000, 1)).reset();
  EXPECT_OK(BT_DeviceReleasePooledMemory("CPU:0"));
  EXPECT_EQ(Read(kept), Values(1000, 7));
  EXPECT_INVALID(BT_DeviceReleasePooledMemory(nullptr), "`device` is null");
}

TEST(CSharing, AContextSaysWhatItFollows) {
  const auto context = NewContext();
  const auto x = Vector({1});
  const auto w = NewVariable({2});
  const auto tape = Watching(context, x);
  BT_Context* const recording = BT_TapeContext(tape);
  const auto y = Apply(recording, "Square", {x});
  EXPECT_TRUE(BT_ContextFollows(recording, nullptr, y));
  EXPECT_TRUE(BT_ContextFollows(recording, nullptr, w));
  EXPECT_FALSE(BT_ContextFollows(recording, nullptr, Apply(recording, "StopGradient", {y})));
  EXPECT_FALSE(BT_ContextFollows(context, nullptr, y));
  const auto inner = Watching(recording, x, BT_TAPE_WATCH_EXPLICITLY);
  EXPECT_TRUE(BT_ContextFollows(BT_TapeContext(inner), nullptr, w));
  EXPECT_FALSE(BT_ContextFollows(BT_TapeContext(inner), recording, w));
  EXPECT_TRUE(BT_ContextFollows(BT_TapeContext(inner), recording, x));
  BT_TapeStop(tape);
  EXPECT_FALSE(BT_ContextFollows(recording, nullptr, y));
  EXPECT_FALSE(BT_ContextFollows(nullptr, nullptr, y));
  EXPECT_FALSE(BT_ContextFollows(context, nullptr, nullptr));
}

TEST(CSharing, AWorkerLearnsWhatOtherThreadsAreRecording) {
  const auto context = NewContext();
  const auto x = Vector({3});
  const auto is_followed = [&](BT_Tensor* tensor) {
    return std::async(std::launch::async, BT_ContextFollows, static_cast<BT_Context*>(context),
                      nullptr, tensor)
        .get();
  };
  const auto tape = Watching(context, x);
  const auto y = Apply(BT_TapeContext(tape), "Square", {x});
  EXPECT_TRUE(is_followed(y));
  BT_TapeStop(tape);
  EXPECT_FALSE(is_followed(y));

  BT_Accumulator* accumulator = nullptr;
  EXPECT_OK(BT_NewAccumulator(context, x.array(), Vector({1}).array(), 1, &accumulator));
  BT_Context* const forward = BT_AccumulatorContext(accumulator);
  EXPECT_TRUE(is_followed(x));
  BT_AccumulatorStop(accumulator);
  EXPECT_FALSE(is_followed(x));
  const auto constant = Apply(forward, "Square", {x});
  BT_AccumulatorResume(accumulator);
  Owned<BT_Tensor> tangent;
  EXPECT_OK(BT_AccumulatorJvp(accumulator, Apply(forward, "Mul", {constant, x}), 0, tangent.out()));
  EXPECT_EQ(Read(tangent), Values({9}));
  BT_ReleaseAccumulator(accumulator);
  BT_AccumulatorStop(nullptr);
  BT_AccumulatorResume(nullptr);
}

}  // namespace
}  // namespace backtape
