// Reading and writing .npz, and refusing PyTorch's pickles.

#include "c/io/npz.h"

#include <cstdint>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "c/backtape.h"
#include "c/io/test_archives.h"
#include "c/io/test_files.h"
#include "gmock/gmock.h"

namespace backtape {
namespace {

using namespace std::string_literals;

class Npz : public FileTest {
 protected:
  static testing::Matcher<const absl::Status&> IsDamaged(const std::string& text) {
    return FailsWith(absl::StatusCode::kDataLoss, text);
  }

  const std::string bytes_ = Npy(Dictionary("|u1", "3,"), "\1\2\3");
  const std::string floats_ = Npy(Dictionary(">f2", "2, 2", "True"), "\x3C\0\x42\0\x40\0\x44\0"s);
};

TEST_F(Npz, ComesBack) {
  const Variable variable(RandomNormal({3, 2}));
  const TensorMap tensors = {{"", Constant(true)},
                             {"a/\xC3\xA9.npy", Zeros({2, 0}, DType::kComplex128)},
                             {"large", RandomNormal({300, 301})},
                             {"variable", variable.resource()}};
  ASSERT_OK(SaveNpz(Path(), tensors));
  const absl::StatusOr<TensorMap> loaded = LoadNpz(Path());
  ASSERT_OK(loaded.status());
  ASSERT_EQ(loaded->size(), tensors.size());
  for (const auto& [name, tensor] : tensors) EXPECT_EQ(Exactly(loaded->at(name)), Exactly(tensor));

  ASSERT_OK(SaveNpz(Path(), {}));
  EXPECT_THAT(LoadNpz(Path()).value(), testing::IsEmpty());
}

TEST_F(Npz, RefusesToSaveWhatCouldNotBeLoaded) {
  const Tensor x = Constant(1.0F);
  EXPECT_THAT(SaveNpz(Path(), {{"a", x}, {"h", Cast(x, DType::kBFloat16)}}),
              IsInvalid("\"h\": .npy has no bfloat16"));
  EXPECT_THAT(SaveNpz(Path(), {{"\xFF", x}}), IsInvalid("not UTF-8"));
  EXPECT_THAT(SaveNpz(Path(), {{std::string(65532, 'n'), x}}), IsInvalid("at most 65535"));
  EXPECT_THAT(Listing(), testing::IsEmpty());
}

TEST_F(Npz, LoadsIntoAModelAndSkipsWhatItIsToldTo) {
  for (const bool zip64 : {false, true}) {
    for (const int method : {0, 8}) {
      std::ofstream(Path()) << Zip({{"folder/", ""},
                                    {"w.npy", floats_, method},
                                    {"objects.npy", Npy(Dictionary("|O", ""), "\x80\4N."), method},
                                    {"notes.txt", "text", method}},
                                   zip64, "a comment with PK\5\6 in it");
      const Variable w(Zeros({2, 2}));
      SkippedNames skipped;
      ASSERT_OK(LoadWeights(Path(), {{"w", w}}, {.allow_extra = true}, &skipped));
      EXPECT_THAT(w.Read(), HasValues({1, 2, 3, 4}));
      EXPECT_THAT(skipped.extra, testing::ElementsAre("notes.txt", "objects"));
      EXPECT_THAT(LoadWeights(Path(), {{"objects", w}}, {.allow_extra = true}),
                  FailsWith(absl::StatusCode::kUnimplemented, "Python objects"));
      EXPECT_THAT(LoadNpz(Path()).status(),
                  FailsWith(absl::StatusCode::kUnimplemented, "\"notes.txt\": it is not a .npy"));
    }
  }
}

TEST_F(Npz, RefusesDamage) {
  const std::string four = Npy(Dictionary("|u1", "4,"), "\1\2\3");
  const std::pair<std::string, const char*> files[] = {
      {"", "it is empty"},
      {bytes_, "it looks like a .npy file"},
      {Zip({{"a.npy", bytes_}, {"a", bytes_}}), "\"a\" occurs twice"},
      {Zip({{"\xFF", bytes_}}), "not UTF-8"},
      {Zip({{"a", four}}), "takes 4 bytes"},
      {Zip({{"a", "\x93NUMPY\1\0\xFF\0{"s, 8}}), "cut short"},
      {Zip({{.name = "a", .content = bytes_, .size = 999}}), "claims 999 bytes"},
      {Zip({{.name = "a", .content = four, .method = 8, .size = four.size() + 1}}), "but has"},
      {Zip({{.name = "a", .content = bytes_ + "x", .method = 8, .size = bytes_.size()}}),
       "but has more"},
      {Zip({{.name = "a", .content = bytes_, .method = 8, .stored_bytes = 9}}),
       "the compressed data is cut short"},
      {Zip({{.name = "a", .content = bytes_, .method = 8, .stored_bytes = ~uint64_t{0}}}, true),
       "which the archive does not have"},
      {Zip({{.name = "a", .content = "x", .size = 2, .stored_bytes = 2}, {"b", bytes_}}),
       "overlap"},
  };
  for (const auto& [bytes, message] : files) {
    EXPECT_THAT(ParseNpz(bytes).status(), IsDamaged(message));
  }
  EXPECT_THAT(ParseNpz(Zip({{"a", bytes_, 14}})).status(),
              FailsWith(absl::StatusCode::kUnimplemented, "method 14"));
  EXPECT_THAT(ParseNpz(Zip({{"a", bytes_, 0, 1}})).status(),
              FailsWith(absl::StatusCode::kUnimplemented, "encrypted"));
}

TEST_F(Npz, ASizeThatLiesAllocatesNothing) {
  const std::string header = Npy(Dictionary("|u1", "1000000,"), "");
  const std::string file = Zip({{.name = "a",
                                 .content = header + std::string(999'999, '\0'),
                                 .method = 8,
                                 .size = header.size() + 1'000'000}});
  ResetPeakMemory(CpuDevice());
  const int64_t before = GetMemoryInfo(CpuDevice()).peak;
  EXPECT_THAT(ParseNpz(file).status(), IsDamaged("claims"));
  EXPECT_EQ(GetMemoryInfo(CpuDevice()).peak, before);
}

TEST_F(Npz, EveryTruncationFailsAndNoChangedByteChangesAValue) {
  const auto describe = [](const std::string& bytes) {
    const absl::StatusOr<TensorMap> tensors = ParseNpz(bytes);
    if (!tensors.ok()) return "refused"s;
    std::string text;
    for (const auto& [name, tensor] : *tensors) text += name + Exactly(tensor);
    return text;
  };
  ASSERT_OK(SaveNpz(Path(), {{"a", Constant({1, 2})}}));
  for (const std::string& whole :
       {Contents(Path()), Zip({{"a.npy", bytes_, 8}, {"b.npy", floats_}})}) {
    const std::string expected = describe(whole);
    ASSERT_NE(expected, "refused");
    for (size_t i = 0; i < whole.size(); ++i) {
      EXPECT_EQ(describe(whole.substr(0, i)), "refused") << i;
      for (const int flipped : {0x01, 0x80, 0xFF}) {
        std::string changed = whole;
        changed[i] = static_cast<char>(changed[i] ^ flipped);
        EXPECT_THAT(describe(changed), testing::AnyOf("refused", expected)) << i;
      }
    }
  }
}

TEST_F(Npz, AWrongChecksumChangesNoVariable) {
  std::string file = Zip({{"a.npy", floats_}, {"b.npy", floats_}});
  file[file.rfind('\x44', file.find("PK\1\2"))] = '\x45';
  std::ofstream(Path()) << file;
  const Variable a(Zeros({2, 2}));
  EXPECT_THAT(LoadWeights(Path(), {{"a", a}, {"b", Variable(Zeros({2, 2}))}}),
              IsDamaged("\"b\": it has changed since it was saved"));
  EXPECT_THAT(a.Read(), HasValues({0, 0, 0, 0}));
}

TEST_F(Npz, EveryLoaderSaysHowToConvertAPickle) {
  const std::string archive = Zip({{"model/data.pkl", "\x80\2}."}, {"model/data/0", "1234"}});
  const std::string files[] = {
      archive, archive.substr(0, 60),
      Zip({{"model/data/0", std::string(600, 'x')}, {"model/data.pkl", "\x80\2}."}}),
      "\x80\2\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.", "\x80\4\x95\x0D\0\0\0\0\0\0\0"s};
  std::ofstream(Path("index")) << R"({"weight_map": {"w": "file"}})";
  for (const std::string& bytes : files) {
    std::ofstream(Path()) << bytes;
    const std::vector<absl::Status> errors = {
        LoadSafetensors(Path()).status(),   LoadSafetensors(Path("index")).status(),
        ParseSafetensors(bytes).status(),   LoadNpy(Path()).status(),
        ParseNpy(bytes).status(),           LoadNpz(Path()).status(),
        ParseNpz(bytes).status(),           LoadWeights(Path(), {}),
        LoadCheckpoint(Path(), {}).status()};
    EXPECT_THAT(errors, testing::Each(IsDamaged("safetensors.torch.save_file")));
  }
}

}  // namespace
}  // namespace backtape
