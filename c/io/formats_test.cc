// Reading and writing safetensors and .npy.

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/backtape.h"
#include "c/io/test_archives.h"
#include "c/io/test_files.h"
#include "gmock/gmock.h"

namespace backtape {
namespace {

using namespace std::string_literals;
using Formats = FileTest;

constexpr auto kDataLoss = absl::StatusCode::kDataLoss;
constexpr auto kUnimplemented = absl::StatusCode::kUnimplemented;

std::string Safetensors(const std::string& header, const std::string& data = "") {
  return LittleEndian(header.size(), 8) + header + data;
}

std::string Entry(const char* name, const char* dtype, const char* shape, const char* offsets) {
  return absl::StrCat("\"", name, R"(":{"dtype":")", dtype, R"(","shape":[)", shape,
                      R"(],"data_offsets":[)", offsets, "]}");
}

TEST_F(Formats, EveryDTypeAndShapeComesBack) {
  TensorMap tensors;
  for (int i = 1; i < internal::kNumDTypes; ++i) {
    const auto dtype = static_cast<DType>(i);
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 0, 5}, Shape{3, 1, 2}}) {
      const Tensor tensor = Cast(RandomNormal(shape) * 50, dtype);
      if (dtype != DType::kComplex128) tensors[tensor.handle()->TypeString()] = tensor;
      if (dtype == DType::kBFloat16) continue;
      ASSERT_OK(SaveNpy(Path(), tensor));
      EXPECT_EQ(Exactly(LoadNpy(Path())), Exactly(tensor));
      EXPECT_EQ((Contents(Path()).size() - tensor.handle()->num_bytes()) % 64, 0U);
    }
  }
  tensors["\"\\\n\xC3\xA9"] = tensors[""] = Constant(1.0F);
  const FileMetadata metadata = {{"format", "pt"}, {"shape", "\xE2\x82\xAC\t"}, {"", ""}};
  ASSERT_OK(SaveSafetensors(Path(), tensors, metadata));
  const absl::StatusOr<TensorFile> file = LoadSafetensors(Path());
  ASSERT_OK(file.status());
  EXPECT_EQ(file->metadata, metadata);
  ASSERT_EQ(file->tensors.size(), tensors.size());
  for (const auto& [name, tensor] : file->tensors) {
    EXPECT_EQ(Exactly(tensor), Exactly(tensors[name]));
    EXPECT_EQ(&tensor.device(), &Zeros({1}).device());
  }
}

TEST_F(Formats, RefusesToSaveWhatCouldNotBeLoaded) {
  const Tensor x = Constant(1.0F);
  EXPECT_THAT(SaveNpy(Path(), Zeros({}, DType::kBFloat16)), IsInvalid("no bfloat16"));
  EXPECT_THAT(SaveNpy(Path(), Reshape(x, {2})), IsInvalid("Reshape"));
  EXPECT_THAT(SaveSafetensors(Path(), {{"z", Zeros({}, DType::kComplex128)}}),
              IsInvalid("\"z\" is complex128"));
  EXPECT_THAT(SaveSafetensors(Path(), {{"y", Reshape(x, {2})}}), IsInvalid("\"y\": Reshape"));
  EXPECT_THAT(SaveSafetensors(Path(), {{"__metadata__", x}}), IsInvalid("reserves"));
  EXPECT_THAT(SaveSafetensors(Path(), {{"\xFF", x}}), IsInvalid("not UTF-8"));
  EXPECT_THAT(SaveSafetensors(Path(), {}, {{"k", "a\0"s}}), IsInvalid("zero byte"));
  EXPECT_THAT(Listing(), testing::IsEmpty());
}

TEST_F(Formats, SafetensorsTakesUnalignedDataInAnyOrderAndSkipsUnknownFields) {
  const auto file = ParseSafetensors(Safetensors(
      R"({"__metadata__":null, "f":{"note":{"a":[1,[-2.5]]},"data_offsets":[3,7],"shape":[],)"
      R"("dtype":"F32"},)" +
          Entry("b", "BOOL", "2", "0,2") + "," + Entry("i", "I8", "1", "2,3") + "," +
          Entry("e", "F64", "0", "0,0") + "} ",
      "\x07\x00\xFE\x00\x00\xC0\x3F"s));
  ASSERT_OK(file.status());
  EXPECT_EQ(Exactly(file->tensors.at("f")), Exactly(Constant(1.5F)));
  EXPECT_EQ(Exactly(file->tensors.at("b")), Exactly(Constant({true, false})));
  EXPECT_EQ(Exactly(file->tensors.at("i")), Exactly(Constant({-2})));
  EXPECT_EQ(file->tensors.at("e").shape(), Shape({0}));
  EXPECT_OK(ParseSafetensors(Safetensors("{}")).status());
}

TEST_F(Formats, SafetensorsRefusesDamage) {
  const std::string a = Entry("a", "U8", "4", "0,4");
  const std::pair<std::string, const char*> headers[] = {
      {a + "," + a, "\"a\" occurs twice"},
      {a + "," + Entry("b", "U8", "2", "2,4"), "overlap"},
      {Entry("a", "U8", "3", "1,4"), "1 bytes of the data belong to no tensor"},
      {Entry("a", "U8", "1099511627776", "0,1099511627776"), "cut short"},
      {Entry("a", "F32", "4", "0,4"), "takes 16 bytes"},
      {Entry("a", "U8", "4", "4,0"), "takes 4 bytes"},
      {Entry("a", "U8", "4294967296,4294967296", "0,0"), "more than 2^58"},
      {Entry("a", "U8", "-4", "0,4"), "list of integers"},
      {Entry("a", "U8", "4.0", "0,4"), "list of integers"},
      {Entry("a", "U8", "[4]", "0,4"), "list of integers"},
      {Entry("a", "U8", "4", "0,18446744073709551615"), "list of integers"},
      {Entry("a", "U8", "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,4", "0,4"), "more than 16"},
      {Entry("a", "U8", "4", "0"), "two data_offsets"},
      {Entry("a\\u0000", "U8", "4", "0,4"), "zero byte"},
      {R"("a":{"shape":[],"shape":[]})", "occurs twice"},
      {R"("a":{"x":)" + std::string(100000, '['), "nested too deeply"},
      {R"("a":3)", "must be a JSON object"},
      {R"("__metadata__":{"k":1})", "must be a string"},
      {R"("__metadata__":{"k":"1","k":"2"})", "occurs twice"},
      {a + ",", "not valid JSON"},
      {"\"\xFF\":{}", "not valid JSON"},
  };
  for (const auto& [members, message] : headers) {
    EXPECT_THAT(ParseSafetensors(Safetensors("{" + members + "}", "1234")).status(),
                FailsWith(kDataLoss, message));
  }
  const std::pair<std::string, const char*> files[] = {
      {"", "it is empty"},
      {Safetensors("[]"), "must be a JSON object"},
      {LittleEndian(~uint64_t{0}, 8) + "{}", "claims 18446744073709551615 bytes"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {Npy(Dictionary("|u1", ""), "1"), "a .npy file"},
  };
  for (const auto& [bytes, message] : files) {
    EXPECT_THAT(ParseSafetensors(bytes).status(), FailsWith(kDataLoss, message));
  }
  EXPECT_THAT(
      ParseSafetensors(Safetensors("{" + Entry("a", "F8_E4M3", "", "0,1") + "}", "1")).status(),
      FailsWith(kUnimplemented, "\"a\": the dtype \"F8_E4M3\""));

  std::ofstream(Path()) << LittleEndian(100'000'001, 8);
  std::filesystem::resize_file(Path(), 200'000'000);
  EXPECT_THAT(LoadSafetensors(Path()).status(), FailsWith(kDataLoss, "the limit is 100000000"));
}

TEST_F(Formats, ATensorThatIsSkippedMayHaveAnyDType) {
  const auto write = [&](const char* offsets) {
    std::ofstream(Path()) << Safetensors(
        "{" + Entry("q", "F4", "6", offsets) + "," + Entry("w", "F32", "", "3,7") + "}",
        "abc\x00\x00\xC0\x3F"s);
  };
  const Variable w(Zeros({}));
  write("0,3");
  ASSERT_OK(LoadWeights(Path(), {{"w", w}}, {.allow_extra = true}));
  EXPECT_THAT(w.Read(), HasValues({1.5}));
  EXPECT_THAT(LoadWeights(Path(), {{"w", w}}), IsInvalid("extra: \"q\""));
  EXPECT_THAT(LoadWeights(Path(), {{"q", w}}, {.allow_extra = true}),
              FailsWith(kUnimplemented, "\"q\": the dtype \"F4\""));
  for (const char* offsets : {"0,4", "0,2", "3,0"}) {
    write(offsets);
    EXPECT_EQ(LoadWeights(Path(), {{"w", w}}, {.allow_extra = true}).code(), kDataLoss);
  }
}

TEST_F(Formats, NpyTakesEveryVersionOrderAndInteger) {
  for (const char version : {'\1', '\2', '\3'}) {
    const Tensor x =
        ParseNpy(Npy(Dictionary(">i2", "2, 3", "True"), "\0\1\0\4\0\2\0\5\0\3\xFF\xFA"s, version));
    EXPECT_EQ(Exactly(x), Exactly(Constant({1, 2, 3, 4, 5, -6}, {2, 3})));
  }
  const auto parse = [](const char* descr, const std::string& data) {
    return ParseNpy(Npy(Dictionary(descr, "", "True"), data));
  };
  EXPECT_EQ(Exactly(parse("<u2", "\xFF\xFF")), Exactly(Constant(65535)));
  EXPECT_EQ(Exactly(parse(">u4", "\xFF\0\0\1"s)), Exactly(Constant(int64_t{0xFF000001})));
  EXPECT_EQ(Exactly(parse("<u8", LittleEndian(7, 8))), Exactly(Constant(int64_t{7})));
  EXPECT_EQ(parse(">c8", "\x3F\x80\0\0\xC0\0\0\0"s).ToString(), "complex64[] 1-2j");
  EXPECT_THAT(parse("<u8", LittleEndian(uint64_t{1} << 63, 8)).status(),
              FailsWith(absl::StatusCode::kOutOfRange, "cannot hold 9223372036854775808"));
  for (const char* spelling : {"f", "=f", "float32", "single", "|f04", "()<f4"}) {
    EXPECT_EQ(Exactly(parse(spelling, "\0\0\xC0\x3F"s)), Exactly(Constant(1.5F))) << spelling;
  }
  EXPECT_EQ(Exactly(parse("b", "\xFE")), Exactly(Constant(-2)));
  EXPECT_THAT(parse("|O", "").status(), FailsWith(kUnimplemented, "\"O\""));
  EXPECT_THAT(parse("", "12").status(), FailsWith(kUnimplemented, "\"\""));
  EXPECT_THAT(ParseNpy(Npy(R"({"shape":(2L,),u'fortran_order':False,"descr":"u1"})", "\1\2")),
              HasValues({1, 2}));
}

TEST_F(Formats, NpyRefusesDamage) {
  const std::pair<std::string, const char*> files[] = {
      {Npy(Dictionary("<f8", "1099511627776,"), "12345678"), "takes 8796093022208 bytes"},
      {Npy(Dictionary("|u1", "1,"), "12"), "the file has 2"},
      {Npy(Dictionary("|u1", "-1,"), ""), "negative"},
      {Npy(Dictionary("|u1", "99999999999999999999,"), ""), "a size"},
      {Npy(Dictionary("|u1", "4294967296, 4294967296"), ""), "more than 2^58"},
      {Npy(Dictionary("|u1", "", "1"), "1"), "True or False"},
      {Npy("{'shape': (), 'shape': ()}", ""), "repeated key"},
      {Npy("{'shape': ()}", ""), "lacks"},
      {"\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s, "the limit is"},
      {"PK\3\4", ".npz"},
  };
  for (const auto& [bytes, message] : files) {
    EXPECT_THAT(ParseNpy(bytes).status(), FailsWith(kDataLoss, message));
  }
  EXPECT_THAT(ParseNpy(Npy("{}", "", 4)).status(), FailsWith(kUnimplemented, "version is 4.0"));
  EXPECT_THAT(ParseNpy(Npy("{'descr': [('a', '<f4')]}", "")).status(),
              FailsWith(kUnimplemented, "structured"));
}

// Under a sanitizer this also shows that no such file makes the parsers read out of bounds.
TEST_F(Formats, EveryTruncationFailsAndNoChangedByteInventsData) {
  const auto check = [&](auto count_bytes) {
    const std::string whole = Contents(Path());
    ASSERT_EQ(count_bytes(whole), 24);
    for (size_t i = 0; i < whole.size(); ++i) {
      EXPECT_EQ(count_bytes(whole.substr(0, i)), -1) << i;
      for (const char byte : "\xFF{}[](),:'\"-19 "s + '\0') {
        std::string changed = whole;
        changed[i] = byte;
        EXPECT_THAT(count_bytes(changed), testing::AnyOf(-1, 24)) << i;
      }
    }
  };
  ASSERT_OK(SaveNpy(Path(), Ones({2, 3})));
  check([](const std::string& bytes) {
    const Tensor tensor = ParseNpy(bytes);
    return tensor.ok() ? static_cast<int>(tensor.handle()->num_bytes()) : -1;
  });
  ASSERT_OK(SaveSafetensors(Path(), {{"a", Ones({2, 2})}, {"b", Ones({2})}}, {{"k", "v"}}));
  check([](const std::string& bytes) {
    const absl::StatusOr<TensorFile> file = ParseSafetensors(bytes);
    if (!file.ok()) return -1;
    size_t total = 0;
    for (const auto& [name, tensor] : file->tensors) total += tensor.handle()->num_bytes();
    return static_cast<int>(total);
  });
}

}  // namespace
}  // namespace backtape
