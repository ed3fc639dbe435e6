#include <cstdint>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <string>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

class Files : public testing::Test {
 protected:
  ~Files() override { std::remove(path_); }

  static Owned<BT_TensorMap> MapOf(const char* name, BT_Tensor* tensor) {
    Owned<BT_TensorMap> map;
    EXPECT_OK(BT_NewTensorMap(map.out()));
    EXPECT_OK(BT_TensorMapSet(map, name, tensor));
    return map;
  }

  std::string Contents() const {
    std::ostringstream contents;
    contents << std::ifstream(path_).rdbuf();
    return contents.str();
  }

  const Owned<BT_Context> context_ = NewContext();
  const Owned<BT_Tensor> w_ = NewVariable({1, 2});
  const Owned<BT_TensorMap> model_ = MapOf("w", w_);
  const std::string path_text_ = testing::TempDir() + "/c_api_file";
  const char* const path_ = path_text_.c_str();
};

TEST_F(Files, MapsListAndReplaceTheirEntries) {
  EXPECT_OK(BT_TensorMapSet(model_, "a", Vector({3})));
  EXPECT_OK(BT_TensorMapSet(model_, "a", Vector({4})));
  EXPECT_OK(BT_TensorMapSetMetadata(model_, "k", "v"));
  EXPECT_EQ(BT_TensorMapSize(model_), 2);
  EXPECT_STREQ(BT_TensorMapName(model_, 1), "a");
  EXPECT_EQ(Read(BT_TensorMapGet(model_, "a")), Values{4});
  EXPECT_EQ(BT_TensorMapMetadataSize(model_), 1);
  EXPECT_STREQ(BT_TensorMapMetadataKey(model_, 0), "k");

  EXPECT_EQ(BT_TensorMapSize(nullptr) + BT_TensorMapMetadataSize(nullptr), 0);
  EXPECT_EQ(BT_TensorMapName(model_, 2), nullptr);
  EXPECT_EQ(BT_TensorMapMetadataKey(model_, -1), nullptr);
  EXPECT_EQ(BT_TensorMapGet(model_, "k"), nullptr);
  EXPECT_EQ(BT_TensorMapGetMetadata(model_, nullptr), nullptr);
  EXPECT_INVALID(BT_NewTensorMap(nullptr), "map");
  EXPECT_INVALID(BT_TensorMapSet(model_, "a", nullptr), "tensor");
  EXPECT_INVALID(BT_TensorMapSetMetadata(model_, "k", nullptr), "value");
}

TEST_F(Files, SafetensorsComeBack) {
  EXPECT_OK(BT_TensorMapSetMetadata(model_, "k", "v"));
  EXPECT_OK(BT_SaveSafetensors(path_, model_));
  Owned<BT_TensorMap> map;
  EXPECT_OK(BT_LoadSafetensors(context_, path_, map.out()));
  EXPECT_EQ(Read(BT_TensorMapGet(map, BT_TensorMapName(map, 0))), (Values{1, 2}));
  const std::string bytes = Contents();
  EXPECT_OK(BT_ParseSafetensors(context_, bytes.data(), bytes.size(), map.out()));
  EXPECT_STREQ(BT_TensorMapGetMetadata(map, "k"), "v");

  EXPECT_TRUE(Fails(BT_ParseSafetensors(context_, nullptr, 0, map.out()), BT_DATA_LOSS, "empty"));
  EXPECT_INVALID(BT_LoadSafetensors(context_, nullptr, map.out()), "path");
  EXPECT_INVALID(BT_SaveSafetensors(path_, nullptr), "map");
}

TEST_F(Files, NpyComesBack) {
  Owned<BT_Tensor> tensor;
  EXPECT_TRUE(Fails(BT_LoadNpy(context_, path_, tensor.out()), BT_NOT_FOUND, path_));
  EXPECT_OK(BT_SaveNpy(path_, w_));
  EXPECT_OK(BT_LoadNpy(context_, path_, tensor.out()));
  EXPECT_EQ(Read(tensor), (Values{1, 2}));
  const std::string bytes = Contents();
  EXPECT_OK(BT_ParseNpy(context_, bytes.data(), bytes.size(), tensor.out()));
  EXPECT_EQ(Read(tensor), (Values{1, 2}));
  EXPECT_INVALID(BT_ParseNpy(context_, bytes.data(), -1, tensor.out()), "num_bytes");
  EXPECT_INVALID(BT_SaveNpy(path_, nullptr), "tensor");
}

TEST_F(Files, NpzComesBack) {
  Owned<BT_TensorMap> map;
  EXPECT_TRUE(Fails(BT_LoadNpz(context_, path_, map.out()), BT_NOT_FOUND, path_));
  EXPECT_OK(BT_SaveNpz(path_, model_));
  EXPECT_OK(BT_LoadNpz(context_, path_, map.out()));
  EXPECT_EQ(Read(BT_TensorMapGet(map, "w")), (Values{1, 2}));
  const std::string bytes = Contents();
  EXPECT_OK(BT_ParseNpz(context_, bytes.data(), bytes.size(), map.out()));
  EXPECT_EQ(Read(BT_TensorMapGet(map, "w")), (Values{1, 2}));
  const Owned<BT_Tensor> other = NewVariable({0, 0});
  EXPECT_OK(BT_LoadWeights(context_, path_, MapOf("w", other), 0));
  EXPECT_EQ(Read(other), (Values{1, 2}));
  EXPECT_INVALID(BT_LoadNpz(context_, nullptr, map.out()), "path");
  EXPECT_INVALID(BT_ParseNpz(context_, bytes.data(), -1, map.out()), "num_bytes");
  EXPECT_INVALID(BT_SaveNpz(path_, nullptr), "map");
}

TEST_F(Files, WeightsGoToVariables) {
  const Owned<BT_TensorMap> other = MapOf("x", Vector({5, 6}));
  EXPECT_OK(BT_SaveSafetensors(path_, model_));
  EXPECT_INVALID(BT_AssignWeights(context_, model_, other, BT_LOAD_ALLOW_EXTRA), "missing");
  EXPECT_OK(BT_TensorMapSet(other, "w", NewVariable({7, 8})));
  EXPECT_INVALID(BT_AssignWeights(context_, model_, other, BT_LOAD_ALLOW_MISSING), "extra");
  EXPECT_OK(BT_AssignWeights(context_, model_, other, BT_LOAD_ALLOW_EXTRA));
  EXPECT_EQ(Read(w_), (Values{7, 8}));
  EXPECT_OK(BT_LoadWeights(context_, path_, model_, 0));
  EXPECT_EQ(Read(w_), (Values{1, 2}));
  EXPECT_INVALID(BT_LoadWeights(context_, path_, other, 0), "\"x\" in `model` is not a variable");
  EXPECT_INVALID(BT_LoadWeights(context_, path_, model_, 4), "flags");
}

TEST_F(Files, APartialLoadSaysWhatItSkipped) {
  constexpr uint32_t kAnything = BT_LOAD_ALLOW_MISSING | BT_LOAD_ALLOW_EXTRA;
  const Owned<BT_TensorMap> values = MapOf("x", Vector({5, 6}));
  EXPECT_INVALID(BT_AssignWeights(context_, model_, values, kAnything), "no name matches");
  EXPECT_OK(BT_TensorMapSet(values, "w", Vector({7, 8})));
  EXPECT_OK(BT_TensorMapSet(model_, "b", NewVariable({0})));
  EXPECT_OK(BT_SaveSafetensors(path_, values));
  EXPECT_OK(BT_LoadMatchingWeights(context_, path_, model_, kAnything, model_));
  EXPECT_EQ(Read(w_), (Values{7, 8}));
  EXPECT_EQ(BT_TensorMapMetadataSize(model_), 2);
  EXPECT_STREQ(BT_TensorMapGetMetadata(model_, "b"), "missing");
  EXPECT_OK(BT_AssignMatchingWeights(context_, model_, values, kAnything, values));
  EXPECT_STREQ(BT_TensorMapGetMetadata(values, "x"), "extra");
  EXPECT_INVALID(BT_AssignMatchingWeights(context_, model_, values, 0, nullptr), "skipped");
}

TEST_F(Files, ACheckpointRestoresTheContextsRandomState) {
  EXPECT_OK(BT_ContextSetSeed(context_, 42));
  EXPECT_OK(BT_TensorMapSetMetadata(model_, "step", "7"));
  EXPECT_OK(BT_SaveCheckpoint(context_, path_, model_, MapOf("m", NewVariable({3})), model_));

  const Owned<BT_Context> context = NewContext();
  const Owned<BT_TensorMap> model = MapOf("w", NewVariable({0, 0}));
  const Owned<BT_TensorMap> optimizer = MapOf("m", NewVariable({0}));
  EXPECT_OK(BT_LoadCheckpoint(context, path_, model, optimizer, model));
  EXPECT_EQ(Read(BT_TensorMapGet(model, "w")), (Values{1, 2}));
  EXPECT_EQ(Read(BT_TensorMapGet(optimizer, "m")), Values{3});
  EXPECT_STREQ(BT_TensorMapGetMetadata(model, "step"), "7");
  int64_t random[2] = {};
  EXPECT_OK(BT_TensorCopyTo(BT_ContextRandomState(context), random, sizeof(random)));
  EXPECT_EQ(random[0], 42);

  EXPECT_OK(BT_LoadCheckpoint(context, path_, model, nullptr, model));
  EXPECT_INVALID(BT_LoadCheckpoint(context, path_, nullptr, nullptr, nullptr), "model");
  EXPECT_INVALID(BT_SaveCheckpoint(nullptr, path_, model, nullptr, model), "context");
}

}  // namespace
}  // namespace backtape
