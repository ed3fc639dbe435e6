// Rows for the random ops. Their references pin the stream that a seed gives.

#include <cmath>
#include <numbers>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

uint64_t Bits(double integer) { return static_cast<uint64_t>(static_cast<int64_t>(integer)); }

// Output number `n` of Steele, Lea and Flood's SplitMix64.
uint64_t SplitMix(uint64_t seed, uint64_t n) {
  uint64_t z = seed + n * 0x9e3779b97f4a7c15;
  z ^= z >> 30;
  z *= 0xbf58476d1ce4e5b9;
  z ^= z >> 27;
  z *= 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

Arrays NextKeyReference(const Arrays& in, Attributes /*attributes*/) {
  Array state = in[0];
  const uint64_t key = SplitMix(SplitMix(Bits(state.values[0]), 1), Bits(state.values[1]++));
  return {{DType::kInt64, {}, {static_cast<double>(static_cast<int64_t>(key))}}, state};
}

// The first `count` or more words of Philox4x32-10 in counter mode.
std::vector<uint32_t> PhiloxWords(uint64_t key, size_t count) {
  std::vector<uint32_t> words;
  for (uint32_t counter = 0; words.size() < count; ++counter) {
    uint32_t x[4] = {counter, 0, 0, 0};
    for (uint32_t round = 0; round < 10; ++round) {
      const uint64_t left = x[0] * uint64_t{0xd2511f53};
      const uint64_t right = x[2] * uint64_t{0xcd9e8d57};
      x[0] = (right >> 32) ^ x[1] ^ (key + round * uint64_t{0x9e3779b9});
      x[2] = (left >> 32) ^ x[3] ^ ((key >> 32) + round * uint64_t{0xbb67ae85});
      x[1] = right;
      x[3] = left;
    }
    words.insert(words.end(), x, x + 4);
  }
  return words;
}

// A float takes the top 24 bits of a word; a double takes 27 of one and 26 of the next.
std::vector<double> UniformNumbers(double key, DType dtype, size_t count) {
  const bool is_single = dtype == DType::kFloat32;
  const std::vector<uint32_t> words = PhiloxWords(Bits(key), is_single ? count : 2 * count);
  std::vector<double> numbers(count);
  for (size_t i = 0; i < count; ++i) {
    numbers[i] = is_single ? (words[i] >> 8) / 0x1p24
                           : ((words[2 * i] >> 5) * 0x1p26 + (words[2 * i + 1] >> 6)) / 0x1p53;
  }
  return numbers;
}

Arrays UniformReference(const Arrays& in, Attributes attributes) {
  Array y = {attributes[1].AsDType(), attributes[0].AsIntList()};
  y.values = UniformNumbers(in[0].values[0], y.dtype, Count(y.shape));
  return {y};
}

Arrays NormalReference(const Arrays& in, Attributes attributes) {
  Array y = {attributes[1].AsDType(), attributes[0].AsIntList()};
  const int64_t count = Count(y.shape);
  const std::vector<double> uniform = UniformNumbers(in[0].values[0], y.dtype, count + 1);
  for (int64_t i = 0; i < count; ++i) {
    const double radius = std::sqrt(-2 * std::log(1 - uniform[i - i % 2]));
    const double angle = 2 * std::numbers::pi * (uniform[i - i % 2 + 1] - 0.5);
    y.values.push_back(radius * (i % 2 == 0 ? std::cos(angle) : std::sin(angle)));
    y.magnitudes.push_back(radius);
  }
  return {y};
}

Row DrawRow(const char* op, const Reference& reference, double epsilons) {
  Row row = {.op = op,
             .reference = reference,
             .epsilons = epsilons,
             .bad_calls = {{Call({In({1})}, {Shape{}, DType::kFloat32}), "must have rank 0"},
                           {Call({In({})}, {Shape{}, DType::kInt32}), "`dtype` is int32"},
                           {Call({In({})}, {Shape{-1}, DType::kFloat32}), "[-1]"}}};
  for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
    for (const Shape& shape : {Shape{}, {0, 2}, Rank16(), {131}, {32771}}) {
      row.cases.push_back(Call({Given({}, {-0x1.23456789abcdep60})}, {shape, dtype}));
    }
    row.cases.push_back(Call({Given({}, {0})}, {Shape{5}, dtype}));
  }
  return row;
}

Arrays DropoutReference(const Arrays& in, Attributes attributes) {
  const double rate = attributes[0].AsFloat();
  Array y = in[0];
  const std::vector<double> uniform =
      UniformNumbers(in[1].values[0], DType::kFloat32, y.values.size());
  for (size_t i = 0; i < uniform.size(); ++i) {
    y.values[i] = uniform[i] < rate ? 0 : y.values[i] / (1 - rate);
  }
  return {y};
}

Row DropoutRow() {
  const Input key = Given({}, {-0x1.23456789abcdep60});
  Row row = {.op = "KeyedDropout",
             .reference = DropoutReference,
             .epsilons = 2,
             .bad_calls = {{Call({In({2}), In({1})}, {0.5}), "must have rank 0"},
                           {Call({In({2}), key}, {-0.5}), "`rate` is -0.5"},
                           {Call({In({2}), key}, {1.5}), "`rate` is 1.5"},
                           {Call({In({2}), key}, {kNan}), "must be from 0 to 1"}}};
  for (const Shape& shape : {Shape{}, {0, 2}, Rank16(), {32771}}) {
    row.cases.push_back(Call({In(shape), key}, {0.3}));
  }
  for (double rate : {0.0, 0.5, 1.0}) {
    row.cases.push_back(Call({Given({131}, {kInf, kNan, -1}), key}, {rate}));
  }
  return row;
}

}  // namespace

Rows RandomRows() {
  return {
      {.op = "NextRandomKey",
       .reference = NextKeyReference,
       .cases = {Call({Given({2}, {0, 0})}), Call({Given({2}, {-7, 0x1p40})})},
       .bad_calls = {{Call({In({3})}), "must hold a seed and a counter"}}},
      DrawRow("KeyedRandomUniform", UniformReference, 0),
      DrawRow("KeyedRandomNormal", NormalReference, 8),
      DropoutRow(),
  };
}

}  // namespace backtape::internal::op_table
