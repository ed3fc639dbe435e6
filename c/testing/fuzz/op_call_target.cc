// Calls of any op through the C API, with their gradients. An input is a list of bytes:
//
//   op (2 bytes), donated, count, count tensors, count, count attributes
//   tensor:    dtype, rank, rank numbers, count, count numbers (repeated to fill it)
//   attribute: kind, count, count numbers (a string has characters instead)

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <deque>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/backtape.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/testing/fuzz/targets.h"
#include "c/testing/rows/op_table.h"
#include "c/testing/suites/op_calls.h"

namespace backtape::internal {
namespace {

constexpr int64_t kMostFuzzedElements = 1024;
constexpr int64_t kMostFuzzedOutputs = 64;

// A byte stands for a small number, or for one of these.
constexpr int kSmallNumbers = 240;
constexpr int kZeroByte = 100;
constexpr int64_t kExtremeIntegers[] = {INT32_MAX,        INT32_MIN,        int64_t{1} << 31,
                                        int64_t{1} << 32, int64_t{1} << 44, int64_t{1} << 62,
                                        INT64_MAX,        INT64_MIN};
constexpr double kExtremeReals[] = {1e-310,         1e-40,           1e30,          -1e300, 3e38,
                                    op_table::kInf, -op_table::kInf, op_table::kNan};
constexpr double kRealStep = 1.0 / 16;

int64_t IntegerOf(uint8_t byte) {
  return byte < kSmallNumbers ? byte - kZeroByte : kExtremeIntegers[byte % 8];
}
double RealOf(uint8_t byte) {
  return byte < kSmallNumbers ? (byte - kZeroByte) * kRealStep : kExtremeReals[byte % 8];
}
char ByteNear(double integer) {
  if (std::isnan(integer)) integer = 0;
  return static_cast<char>(std::lround(std::clamp<double>(integer + kZeroByte, 0, 239)));
}

// Gives zeros past the end.
struct ByteReader {
  uint8_t Next() {
    const std::string one = Take(1);
    return one.empty() ? 0 : one[0];
  }
  std::string Take(size_t count) {
    std::string taken(rest.substr(0, count));
    rest.remove_prefix(taken.size());
    return taken;
  }
  std::vector<int64_t> Integers() {
    std::vector<int64_t> integers;
    for (const char byte : Take(Next())) integers.push_back(IntegerOf(byte));
    return integers;
  }

  absl::string_view rest;
};

absl::Status FromC(BT_Status* status) {
  absl::Status result(static_cast<absl::StatusCode>(BT_StatusCode(status)),
                      BT_StatusMessage(status));
  BT_ReleaseStatus(status);
  return result;
}

struct OwnedTensors {
  explicit OwnedTensors(size_t count) : list(count) {}
  OwnedTensors(const OwnedTensors&) = delete;
  ~OwnedTensors() { std::ranges::for_each(list, BT_ReleaseTensor); }

  std::vector<BT_Tensor*> list;
};

struct FuzzedRuntime {
  FuzzedRuntime() {
    int64_t count = 0;
    FromC(BT_NewContext(nullptr, 0, &context)).IgnoreError();
    FromC(BT_ContextSetNumThreads(context, 1)).IgnoreError();
    FromC(BT_ListOps(context, nullptr, 0, &count)).IgnoreError();
    ops.resize(count);
    FromC(BT_ListOps(context, ops.data(), count, &count)).IgnoreError();
  }
  static const FuzzedRuntime& Get() {
    static const auto& runtime = *new FuzzedRuntime;
    return runtime;
  }

  BT_Context* context = nullptr;
  std::vector<const BT_Op*> ops;
};

template <typename T>
void AppendAs(std::string& data, T value) {
  data.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

void AppendElement(std::string& data, int32_t dtype, uint8_t byte) {
  if (dtype == BT_FLOAT32 || dtype == BT_COMPLEX64) {
    AppendAs(data, static_cast<float>(RealOf(byte)));
  } else if (dtype == BT_FLOAT64 || dtype == BT_COMPLEX128) {
    AppendAs(data, RealOf(byte));
  } else {
    // The low bytes come first.
    AppendAs(data, IntegerOf(byte));
    data.resize(data.size() - sizeof(int64_t) + BT_DTypeSize(dtype));
  }
}

// The top bit of the dtype makes it a variable.
absl::Status ReadFuzzedTensor(ByteReader& reader, BT_Tensor** tensor) {
  const uint8_t type = reader.Next();
  const int32_t dtype = type % 16;
  const std::vector<int64_t> shape = reader.Integers();
  const std::string values = reader.Take(reader.Next()) + ByteNear(1);
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(size);
  std::string data;
  const double bytes = count <= kMostFuzzedElements ? count * BT_DTypeSize(dtype) : 0;
  for (size_t i = 0; data.size() < bytes; ++i)
    AppendElement(data, dtype, values[i % values.size()]);
  BACKTAPE_RETURN_IF_ERROR(FromC(
      BT_NewTensor(dtype, shape.data(), std::ssize(shape), data.data(), std::ssize(data), tensor)));
  if (type < 128) return absl::OkStatus();
  OwnedTensors value(1);
  value.list[0] = *tensor;
  return FromC(BT_NewVariable(value.list[0], BT_VARIABLE_TRAINABLE, tensor));
}

struct FuzzedAttributes {
  explicit FuzzedAttributes(ByteReader& reader) : list(reader.Next() % 16) {
    for (BT_Attribute& attribute : list) {
      attribute.kind = reader.Next() % 8;
      const std::string& bytes = texts.emplace_back(reader.Take(reader.Next()));
      attribute.length = std::ssize(bytes);
      if (attribute.kind == BT_ATTRIBUTE_STRING) {
        attribute.value.string = bytes.data();
      } else if (attribute.kind == BT_ATTRIBUTE_INT_LIST) {
        std::vector<int64_t>& integers = lists.emplace_back(bytes.size());
        std::ranges::transform(bytes, integers.begin(), IntegerOf);
        attribute.value.integers = integers.data();
      } else if (attribute.kind == BT_ATTRIBUTE_FLOAT) {
        attribute.value.real = RealOf(bytes[0]);
      } else {
        attribute.value.integer = IntegerOf(bytes[0]);
      }
    }
  }

  std::vector<BT_Attribute> list;
  std::deque<std::string> texts;
  std::deque<std::vector<int64_t>> lists;
};

// The call has run, so its gradient must too.
absl::Status Differentiate(BT_Tape* tape, const OwnedTensors& outputs,
                           const std::vector<BT_Tensor*>& sources) {
  if (outputs.list.empty()) return absl::OkStatus();
  OwnedTensors gradients(sources.size());
  const absl::Status status = FromC(BT_TapeGradient(
      tape, FuzzedRuntime::Get().context, outputs.list.data(), nullptr, std::ssize(outputs.list),
      sources.data(), std::ssize(sources), 0, gradients.list.data()));
  if (status.ok() || op_table::IsExcusedInGradient(status)) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("in the gradient: ", status.message()));
}

absl::Status FuzzOpCall(absl::string_view input) {
  const FuzzedRuntime& runtime = FuzzedRuntime::Get();
  ByteReader reader{input};
  const size_t low = reader.Next();
  const BT_Op* op = runtime.ops[(low + size_t{256} * reader.Next()) % runtime.ops.size()];
  const uint8_t donated = reader.Next();
  OwnedTensors inputs(reader.Next() % 32);
  for (BT_Tensor*& tensor : inputs.list)
    BACKTAPE_RETURN_IF_ERROR(ReadFuzzedTensor(reader, &tensor));
  const FuzzedAttributes attributes(reader);
  int64_t num_outputs = 0;
  BACKTAPE_RETURN_IF_ERROR(
      FromC(BT_OpCountOutputs(op, std::ssize(inputs.list), attributes.list.data(),
                              std::ssize(attributes.list), &num_outputs)));
  OwnedTensors outputs(std::min(num_outputs, kMostFuzzedOutputs));

  BT_Tape* tape = nullptr;
  BACKTAPE_RETURN_IF_ERROR(FromC(BT_NewTape(runtime.context, 0, &tape)));
  const std::unique_ptr<BT_Tape, void (*)(BT_Tape*)> owner(tape, BT_ReleaseTape);
  std::vector<BT_Tensor*> sources;
  for (size_t i = 0; i < inputs.list.size(); ++i) {
    const int32_t dtype = BT_TensorDType(inputs.list[i]);
    if ((donated >> i & 1) != 0 || dtype < BT_FLOAT32 || dtype > BT_COMPLEX128) continue;
    BACKTAPE_RETURN_IF_ERROR(FromC(BT_TapeWatch(tape, sources.emplace_back(inputs.list[i]))));
  }
  BACKTAPE_RETURN_IF_ERROR(
      FromC(BT_Execute(BT_TapeContext(tape), op, inputs.list.data(), std::ssize(inputs.list),
                       donated, attributes.list.data(), std::ssize(attributes.list),
                       outputs.list.data(), std::ssize(outputs.list))));
  return Differentiate(tape, outputs, sources);
}

template <typename Numbers>
std::string EncodeNumbers(const Numbers& numbers, double step = 1) {
  std::string bytes;
  for (const auto number : numbers) bytes.push_back(ByteNear(static_cast<double>(number) / step));
  return static_cast<char>(bytes.size()) + bytes;
}

std::string EncodeAttribute(const Attribute& attribute) {
  const auto one = [](char kind, double number) {
    return kind + EncodeNumbers(std::array{number});
  };
  switch (attribute.kind()) {
    case AttributeKind::kBool:
      return one(BT_ATTRIBUTE_BOOL, attribute.AsBool() ? 1 : 0);
    case AttributeKind::kInt:
      return one(BT_ATTRIBUTE_INT, static_cast<double>(attribute.AsInt()));
    case AttributeKind::kFloat:
      return one(BT_ATTRIBUTE_FLOAT, std::ceil(attribute.AsFloat() / kRealStep - 1e-9));
    case AttributeKind::kDType:
      return one(BT_ATTRIBUTE_DTYPE, static_cast<int>(attribute.AsDType()));
    case AttributeKind::kIntList:
      return char{BT_ATTRIBUTE_INT_LIST} + EncodeNumbers(attribute.AsIntList());
    case AttributeKind::kString:
      break;
  }
  return std::string{BT_ATTRIBUTE_STRING, static_cast<char>(attribute.AsString().size())} +
         attribute.AsString();
}

std::string EncodeSample(size_t op_index, const op_table::Sample& sample) {
  const size_t count = sample.inputs.size();
  std::string bytes = {static_cast<char>(op_index), static_cast<char>(op_index >> 8), 0,
                       static_cast<char>(count)};
  for (size_t i = 0; i < count; ++i) {
    const op_table::Array& array = sample.inputs[i];
    const bool is_variable = sample.op->ArgumentOf(i, count)->kind != InputKind::kTensor;
    bytes += static_cast<char>(static_cast<int>(array.dtype) + (is_variable ? 128 : 0));
    bytes += EncodeNumbers(array.shape);
    bytes += EncodeNumbers(array.values, IsDifferentiable(array.dtype) ? kRealStep : 1);
  }
  bytes += static_cast<char>(sample.attributes.size());
  for (const Attribute& attribute : sample.attributes) bytes += EncodeAttribute(attribute);
  return bytes;
}

// The op table's small samples, but for those that rounding has spoiled.
std::vector<std::string> OpCallSeeds() {
  constexpr size_t kSeedsPerOp = 12;
  const std::vector<const BT_Op*>& ops = FuzzedRuntime::Get().ops;
  std::vector<std::string> seeds;
  for (const op_table::Row& row : op_table::AllRows()) {
    const OpDef& op = *Runtime::Default().ops().Lookup(row.op).value();
    const size_t index = std::ranges::find(ops, row.op, BT_OpName) - ops.begin();
    std::vector<std::string> all;
    for (const op_table::Case& call : row.cases) {
      const auto is_small = [](const op_table::Input& x) { return op_table::Count(x.shape) < 128; };
      if (!std::ranges::all_of(call.inputs, is_small)) continue;
      op_table::ForEachSample(op, call, [&](const op_table::Sample& sample) {
        all.push_back(EncodeSample(index, sample));
      });
    }
    for (size_t i = 0; i < all.size(); i += all.size() / kSeedsPerOp + 1) {
      const absl::Status status = FuzzOpCall(all[i]);
      if (status.ok() || absl::IsInternal(status)) seeds.push_back(all[i]);
    }
  }
  return seeds;
}

}  // namespace

FuzzTarget OpCallFuzzTarget() {
  // Made now, so that its tensors do not count as a test's leak.
  FuzzedRuntime::Get();
  return {"op_call", FuzzOpCall, OpCallSeeds};
}

}  // namespace backtape::internal
