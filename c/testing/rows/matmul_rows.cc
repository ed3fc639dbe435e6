// Rows for products of matrices and of tensors.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

// Sums of products, with the size that their rounding error follows.
class Sums {
 public:
  Sums(DType dtype, const Shape& shape) : array_{dtype, shape} {
    array_.values.resize(Count(shape));
    array_.magnitudes.resize(Count(shape));
    if (IsComplex(dtype)) array_.imag.resize(Count(shape));
  }

  void Add(int64_t offset, ComplexValue term) {
    array_.values[offset] += term.real();
    if (!array_.imag.empty()) array_.imag[offset] += term.imag();
    array_.magnitudes[offset] += std::max(std::abs(term.real()), std::abs(term.imag()));
  }

  const Array& array() const { return array_; }

 private:
  Array array_;
};

// The batches of matrices in `in`, times each other.
Arrays Product(const Arrays& in, Attributes attributes, bool conjugate) {
  const bool flip_a = attributes[0].AsBool();
  const bool flip_b = attributes[1].AsBool();
  const auto size = [&](size_t input, bool last) {
    return *(in[input].shape.end() - (last ? 1 : 2));
  };
  const int64_t m = size(0, flip_a);
  const int64_t depth = size(0, !flip_a);
  const int64_t n = size(1, !flip_b);
  const auto at = [&](size_t input, bool flip, int64_t offset) {
    const ComplexValue value = in[input].ComplexAtOffset(offset);
    return flip && conjugate ? std::conj(value) : value;
  };
  const auto batch_of = [&](size_t input) {
    return Array{.shape = absl::MakeConstSpan(in[input].shape).first(in[input].shape.size() - 2)};
  };
  const Arrays batches = {batch_of(0), batch_of(1)};
  const Shape batch = BroadcastShape(batches);
  Shape shape = batch;
  shape.append({m, n});
  Sums c(in[0].dtype, shape);
  int64_t next = 0;
  ForEachIndex(batch, [&](const IntList& index) {
    const int64_t a = batches[0].Offset(index) * m * depth;
    const int64_t b = batches[1].Offset(index) * depth * n;
    for (int64_t i = 0; i < m; ++i) {
      for (int64_t j = 0; j < n; ++j, ++next) {
        for (int64_t k = 0; k < depth; ++k) {
          c.Add(next, at(0, flip_a, a + (flip_a ? k * m + i : i * depth + k)) *
                          at(1, flip_b, b + (flip_b ? j * depth + k : k * n + j)));
        }
      }
    }
  });
  return {c.array()};
}

Arrays MatMulReference(const Arrays& in, Attributes attributes) {
  return Product(in, attributes, false);
}

Arrays BatchMatMulReference(const Arrays& in, Attributes attributes) {
  return Product(in, attributes, true);
}

Row MatMulRow() {
  Row row = {
      .op = "MatMul",
      .reference = MatMulReference,
      .epsilons = 4,
      // Enough work for several threads.
      .cases = {Call({In({131, 261}), In({261, 139})}, {false, false}),
                For({DType::kInt32},
                    Call({Given({2, 3}, {0x1p31 - 1, 65537}), Given({3, 17}, {65537, -3})},
                         {false, false}))},
      .bad_calls = {{Call({In({2, 3}), In({2, 3})}, {false, false}), "must have the same size"},
                    {Call({In({3}), In({3, 1})}, {false, false}), "[3]) must have rank 2"}},
      .complex_reference = MatMulReference};
  constexpr std::array<int64_t, 3> kSizes[] = {{2, 3, 4},    {1, 1, 1},   {0, 2, 3},   {2, 0, 3},
                                               {2, 3, 0},    {1, 67, 33}, {33, 67, 1}, {17, 1, 65},
                                               {25, 35, 67}, {7, 523, 10}};
  for (const auto& [m, k, n] : kSizes) {
    row.cases.push_back(Call({In({m, k}), In({k, n})}, {false, false}));
    row.cases.push_back(Call({In({k, m}), In({k, n})}, {true, false}));
    row.cases.push_back(Call({In({m, k}), In({n, k})}, {false, true}));
    row.cases.push_back(Call({In({k, m}), In({n, k})}, {true, true}));
  }
  return row;
}

Row BatchMatMulRow() {
  Row row = {
      .op = "BatchMatMulV2",
      .reference = BatchMatMulReference,
      .epsilons = 4,
      // Threads that share the batch, and threads that share each product.
      .cases = {Call({In({301, 13, 17}), In({301, 17, 19})}, {false, false}),
                Call({In({2, 131, 67}), In({2, 139, 67})}, {false, true})},
      .bad_calls = {{Call({In({2, 2, 3}), In({2, 2, 3})}, {false, false}),
                     "must have the same size"},
                    {Call({In({2, 2, 2}), In({3, 2, 2})}, {false, false}), "do not broadcast"},
                    {Call({In({2, 3}), In({3})}, {false, false}), "must have rank 2 or more"}},
      .complex_reference = BatchMatMulReference};
  struct Sizes {
    Shape x, y;
    int64_t m, k, n;
  };
  Shape rank14;
  rank14.resize(13, 1);
  rank14.push_back(2);
  const Sizes all[] = {{{2}, {2}, 2, 3, 2},        {{}, {}, 2, 3, 1},
                       {{2}, {}, 2, 3, 2},         {{1}, {2}, 2, 2, 3},
                       {{2, 1}, {3}, 1, 2, 2},     {rank14, {2, 1}, 1, 2, 1},
                       {{0}, {1}, 2, 2, 2},        {{2}, {}, 2, 0, 3},
                       {{2}, {2}, 0, 2, 3},        {{3, 1, 2}, {4, 1}, 7, 19, 17},
                       {{2, 3}, {2, 3}, 1, 33, 1}, {{3}, {3}, 1, 1, 1}};
  const auto matrices = [](Shape batch, int64_t rows, int64_t columns, bool adjoint) {
    batch.append({adjoint ? columns : rows, adjoint ? rows : columns});
    return In(batch);
  };
  for (const auto& [x, y, m, k, n] : all) {
    for (bool adj_x : {false, true}) {
      for (bool adj_y : {false, true}) {
        row.cases.push_back(
            Call({matrices(x, m, k, adj_x), matrices(y, k, n, adj_y)}, {adj_x, adj_y}));
      }
    }
  }
  return row;
}

// Visits every value of every label. Digits stand for the axes of an ellipsis, 0 for the last.
Arrays EinsumReference(const Arrays& in, Attributes attributes) {
  std::vector<std::string> terms =
      absl::StrSplit(absl::StrReplaceAll(attributes[0].AsString(), {{"->", ","}}), ',');
  const auto expand = [](std::string& term, size_t width) {
    const absl::string_view digits = "9876543210";
    absl::StrReplaceAll({{"...", digits.substr(digits.size() - width)}}, &term);
  };
  std::map<char, int64_t> sizes;
  size_t widest = 0;
  for (size_t i = 0; i < in.size(); ++i) {
    if (absl::StrContains(terms[i], "...")) {
      const size_t width = in[i].shape.size() + 3 - terms[i].size();
      widest = std::max(widest, width);
      expand(terms[i], width);
    }
    for (size_t axis = 0; axis < terms[i].size(); ++axis) {
      int64_t& size = sizes.try_emplace(terms[i][axis], 1).first->second;
      if (size == 1) size = in[i].shape[axis];
    }
  }
  expand(terms.back(), widest);
  std::string labels;
  Shape all;
  for (const auto& [label, size] : sizes) {
    labels += label;
    all.push_back(size);
  }
  const auto pick = [&](const IntList& values, const std::string& term) {
    IntList picked;
    for (char label : term) picked.push_back(values[labels.find(label)]);
    return picked;
  };
  Sums result(in[0].dtype, pick(all, terms.back()));
  ForEachIndex(all, [&](const IntList& index) {
    ComplexValue term = 1;
    for (size_t i = 0; i < in.size(); ++i) term *= in[i].ComplexAt(pick(index, terms[i]));
    result.Add(result.array().Offset(pick(index, terms.back())), term);
  });
  return {result.array()};
}

Row EinsumRow() {
  const auto one = [](const char* equation, const Shape& a) { return Call({In(a)}, {equation}); };
  const auto two = [](const char* equation, const Shape& a, const Shape& b) {
    return Call({In(a), In(b)}, {equation});
  };
  return {.op = "Einsum",
          .reference = EinsumReference,
          .epsilons = 4,
          .cases = {two("ij,jk->ik", {2, 3}, {3, 2}),
                    two("ji,kj->ki", {3, 2}, {2, 3}),
                    two("ij,jk->ki", {2, 3}, {3, 2}),
                    two("i,i->", {3}, {3}),
                    two("i,j->ij", {2}, {3}),
                    two(",->", {}, {}),
                    two(",ij->ji", {}, {2, 3}),
                    two("ij,ij->ij", {2, 3}, {2, 3}),
                    two("ib,jb->ijb", {2, 2}, {3, 2}),
                    two("ijb,jkb->ikb", {2, 2, 2}, {2, 2, 2}),
                    two("ijk,kjl->li", {2, 2, 2}, {2, 2, 2}),
                    two("ij,k->i", {2, 3}, {2}),
                    two("iij,jk->ik", {2, 2, 3}, {3, 2}),
                    two("ii,j->j", {3, 3}, {2}),
                    two("ij,j->ii", {2, 3}, {3}),
                    two("ik,jl->ijkl", {2, 2}, {2, 2}),
                    two("...ij,...j->...i", {2, 1, 2, 2}, {3, 2}),
                    two("i...,...i->...", {2, 3}, {2, 1, 2}),
                    two("ij,jk->ik", {2, 0}, {0, 3}),
                    two("...j,...j->...", {0, 2}, {1, 2}),
                    two("ij,jk->ik", {1, 3}, {3, 1}),
                    two("ij,jk->ik", {2, 1}, {3, 2}),
                    two("ij,ij->ij", {2, 1}, {1, 3}),
                    two("bij,bj->bi", {2, 2, 2}, {1, 2}),
                    two("ii,i->i", {1, 1}, {3}),
                    two("i,i->", {1}, {0}),
                    one("->", {}),
                    one("ij->ji", {2, 3}),
                    one("ij->i", {2, 3}),
                    one("ij->j", {2, 3}),
                    one("ij->i", {2, 0}),
                    one("ijk->j", {2, 3, 2}),
                    one("ii->", {3, 3}),
                    one("iji->ji", {2, 3, 2}),
                    one("i->ii", {3}),
                    one("a...b->b...a", {2, 1, 3, 2}),
                    one("abcdefghijklmnop->ponmlkjihgfedcba", Rank16()),
                    two("bqhd,bkhd->bhqk", {2, 17, 3, 9}, {2, 19, 3, 9}),
                    two("bhqk,bkhd->bqhd", {2, 3, 17, 19}, {2, 19, 3, 9}),
                    two("btd,de->bte", {3, 7, 33}, {33, 18}),
                    two("btd,bte->ed", {3, 7, 33}, {3, 7, 18}),
                    one("ij->", {259, 257}),
                    one("ijk->kj", {67, 31, 33})},
          .bad_calls = {{two("ij,jk->ik", {2, 3}, {2, 3}), "'j' has size 3, and then size 2"},
                        {two("i,ii->", {3}, {1, 3}), "'i' has size 1, and then size 3"},
                        {one("ii->", {2, 3}), "'i' has size 2, and then size 3"},
                        {one("ij->i", {2}), "`inputs[0]` (shape [2]) must have rank 2"},
                        {one("i...j->i", {2}), "must have rank 2 or more"},
                        {one("i,j->ij", {2}), "input terms is 2, but that of `inputs` is 1"},
                        {one("i->j", {2}), "the output's 'j' is in no input"},
                        {one("i1->i", {2, 2}), "'1' at position 1 is out of place"},
                        {one("i..->i", {2}), "'.' at position 1"},
                        {one("i->i->i", {2}), "'-' at position 4"},
                        {one("i->i,i", {2}), "',' at position 4"},
                        {one("...i...->i", {2}), "a second ellipsis at position 4"},
                        {one("...i->i", {3, 2}), "the output needs an ellipsis"},
                        {one("i->iiiiiiiiiiiiiiiii", {1}), "rank"},
                        {two("...,...->...", {2}, {3}), "does not broadcast with [2]"},
                        {Call({In({}), In({}), In({})}, {",,->"}), "must have 1 or 2"}},
          .complex_reference = EinsumReference};
}

}  // namespace

Rows MatmulRows() { return {BatchMatMulRow(), EinsumRow(), MatMulRow()}; }

}  // namespace backtape::internal::op_table
