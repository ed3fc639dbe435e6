// Rows for the ops that put elements in order.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <tuple>
#include <vector>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

Arrays TopKReference(const Arrays& in, Attributes attributes) {
  const int64_t size = in[0].shape.back();
  const int64_t k = attributes[0].AsInt();
  Shape shape = in[0].shape;
  shape[shape.size() - 1] = k;
  Arrays out = {{in[0].dtype, shape}, {attributes[2].AsDType(), shape}};
  for (int64_t start = 0; start < std::ssize(in[0].values); start += size) {
    const double* row = &in[0].values[start];
    std::vector<int> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int i) {
      return std::isnan(row[i]) ? std::tuple(0, 0.0, i) : std::tuple(1, -row[i], i);
    });
    for (int64_t i = 0; i < k; ++i) {
      out[0].values.push_back(row[order[i]]);
      out[1].values.push_back(order[i]);
    }
  }
  return out;
}

Row TopKRow() {
  const auto top = [](const Input& input, int k, DType index_type = DType::kInt32) {
    return Call({input}, {k, true, index_type});
  };
  Input rising = In({1000});
  for (int i = 0; i < 1000; ++i) rising.values.push_back(i);
  return {
      .op = "TopKV2",
      .reference = TopKReference,
      .cases = {top(In({2, 5}), 3), top(In({4}), 4, DType::kInt64), top(In({2, 3}), 0),
                top(In({0, 3}), 2), top(In({2, 0}), 0), top(In(Rank16()), 1), top(rising, 9),
                For(kFloatTypes, top(Given({40}, {-0.0, 1, kNan, 0, -kInf, kInf, -kNan, -1}), 36)),
                For({DType::kInt64}, top(Given({4}, {0, -0x1p63, 0x1p62, -1}), 4)),
                top(In({3, 301}), 100), top(In({131, 301}), 5),
                // A GPU's tournament has three rounds here, and a last heat of fewer than `k`.
                top(In({2, 17 * 1024 + 3}), 64), top(In({301}), 65)},
      .bad_calls = {{top(In({3}), 4), "`k` 4 must be from 0 to the size of the last axis"},
                    {top(In({3}), -1), "`k` -1"},
                    {top(In({}), 0), "must have rank 1 or more"},
                    {top(In({3}), 1, DType::kFloat32), "`index_type` is float32"},
                    {top(In({0, int64_t{1} << 32}), 1), "int32 cannot hold the positions"}},
      .pinned_gradients = {{top(Given({4}, {1, 2, 2, 2}), 2), {{0, 3, 4, 0}}, {3, 4}}}};
}

}  // namespace

Rows SortRows() {
  return {
      TopKRow(),
  };
}

}  // namespace backtape::internal::op_table
