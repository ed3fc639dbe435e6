// Rows for reading by index, and its adjoint.

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

// Per element that a gather gives, the offset in `in[0]` that it comes from.
Array Sources(const Arrays& in, Attributes attributes) {
  const Array& params = in[0];
  const Array& indices = in[1];
  const auto wrap = [](int64_t axis, const Array& array) {
    return axis < 0 ? axis + array.shape.size() : axis;
  };
  const size_t axis = wrap(attributes[0].AsInt(), params);
  const size_t batch = wrap(attributes[1].AsInt(), indices);
  const size_t num_new = indices.shape.size() - batch;
  Shape shape;
  for (size_t k = 0; k < axis; ++k) shape.push_back(params.shape[k]);
  for (size_t k = 0; k < num_new; ++k) shape.push_back(indices.shape[batch + k]);
  for (size_t k = axis + 1; k < params.shape.size(); ++k) shape.push_back(params.shape[k]);
  IntList which = indices.shape;
  IntList source = params.shape;
  return Generate(params.dtype, shape, [&](const IntList& i) {
    for (size_t k = 0; k < which.size(); ++k) which[k] = i[k < batch ? k : axis + k - batch];
    for (size_t k = 0; k < axis; ++k) source[k] = i[k];
    source[axis] = static_cast<int64_t>(indices.At(which));
    for (size_t k = axis + 1; k < source.size(); ++k) source[k] = i[k + num_new - 1];
    return static_cast<double>(params.Offset(source));
  });
}

Arrays GatherReference(const Arrays& in, Attributes attributes) {
  return {Read(in[0], Sources(in, attributes))};
}

Arrays ScatterAddReference(const Arrays& in, Attributes attributes) {
  return {AddAt(in[0], Sources(in, attributes), in[2])};
}

// Per element that GatherNd gives, its offset in `indexed`.
Array NdSources(const Array& indexed, const Array& indices) {
  const size_t num_outer = indices.shape.size() - 1;
  const auto depth = static_cast<size_t>(indices.shape.back());
  Shape shape = indices.shape;
  shape.pop_back();
  for (size_t k = depth; k < indexed.shape.size(); ++k) shape.push_back(indexed.shape[k]);
  IntList which = indices.shape;
  IntList source = indexed.shape;
  return Generate(indexed.dtype, shape, [&](const IntList& i) {
    for (size_t k = 0; k < num_outer; ++k) which[k] = i[k];
    for (size_t k = 0; k < source.size(); ++k) {
      which[num_outer] = static_cast<int64_t>(k);
      source[k] = k < depth ? static_cast<int64_t>(indices.At(which)) : i[num_outer + k - depth];
    }
    return static_cast<double>(indexed.Offset(source));
  });
}

Arrays GatherNdReference(const Arrays& in, Attributes /*attributes*/) {
  return {Read(in[0], NdSources(in[0], in[1]))};
}

Arrays TensorScatterAddReference(const Arrays& in, Attributes /*attributes*/) {
  return {AddAt(in[0], NdSources(in[0], in[1]), in[2])};
}

Arrays ScatterNdReference(const Arrays& in, Attributes attributes) {
  const Shape& shape = attributes[0].AsIntList();
  const Array zeros = {in[1].dtype, shape, std::vector<double>(Count(shape))};
  return TensorScatterAddReference({zeros, in[0], in[1]}, {});
}

Arrays TensorScatterUpdateReference(const Arrays& in, Attributes /*attributes*/) {
  Array y = in[0];
  const Array places = NdSources(in[0], in[1]);
  for (size_t i = 0; i < places.values.size(); ++i) {
    y.values[static_cast<size_t>(places.values[i])] = in[2].values[i];
  }
  return {y};
}

// The four ops take the same indices, and the scatters have updates of the gathered shape.
Rows NdRows() {
  Rows rows = {{.op = "GatherNd", .reference = GatherNdReference},
               {.op = "ScatterNd", .reference = ScatterNdReference, .epsilons = 4},
               {.op = "TensorScatterAdd", .reference = TensorScatterAddReference, .epsilons = 4},
               {.op = "TensorScatterUpdate", .reference = TensorScatterUpdateReference}};
  const auto add = [&](const Shape& shape, const Input& indices, const Shape& gathered,
                       const char* error = nullptr, size_t first_row = 0) {
    const Case into = Call({In(shape), indices, In(gathered)});
    const Case calls[] = {Call({In(shape), indices}), Call({indices, In(gathered)}, {shape}), into,
                          into};
    for (size_t i = first_row; i < rows.size(); ++i) {
      if (error == nullptr) {
        rows[i].cases.push_back(calls[i]);
      } else {
        rows[i].bad_calls.push_back({calls[i], error});
      }
    }
  };
  add({3, 2}, Given({4, 1}, {2, 0, 2, 2}), {4, 2});
  add({2, 3}, Given({2, 2, 2}, {1, 2, 0, 1, 1, 0, 1, 2}), {2, 2});
  add({3}, Given({1}, {1}), {});
  add({2}, In({2, 0}), {2, 2});
  add({}, In({0}), {});
  add({3, 2}, In({0, 1}), {0, 2});
  add({3, 0}, In({2, 1}, Below(3)), {2, 0});
  add(Rank16(), Given({16}, {1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2}), {});
  add({5, 4, 48}, In({9, 2}, Below(4)), {9, 48});
  add({2, 16411}, Given({3, 1}, {1, 0, 1}), {3, 16411});
  add({131, 129}, In({16411, 2}, Below(129)), {16411});
  add({4, 2}, Given({2, 2}, {3, 1, 3, 2}), {2}, "holds 2 at [1, 1], which is outside [0, 2)");
  add({4}, Given({1}, {0x1p31 - 1}), {}, "`indices` holds 2147483647");
  add({4, 0}, Given({1}, {-1}), {0}, "`indices` holds -1");
  add({0}, Given({1}, {0}), {}, "outside [0, 0)");
  add({4}, In({2}), {}, "2 coordinates per place, which is too many for the shape [4]");
  add({4}, In({}), {}, "must have rank 1 or more");
  add({4}, In({2, 1}), {3}, "must have the shape [2]", /*first_row=*/1);
  rows[1].bad_calls.push_back({Call({In({1}), In({})}, {Shape{-1}}), "has a negative size"});
  return rows;
}

// Per element that TakeAlongAxis gives, its offset in `in[0]`.
Array SourcesAlongAxis(const Arrays& in, Attributes attributes) {
  const size_t rank = in[0].shape.size();
  const size_t axis = (attributes[0].AsInt() + rank) % rank;
  Shape places = BroadcastShape({in[0], in[1]});
  places[axis] = in[1].shape[axis];
  return Generate(in[0].dtype, places, [&](IntList i) {
    const int64_t size = in[0].shape[axis];
    i[axis] = (static_cast<int64_t>(in[1].At(i)) + size) % size;
    return static_cast<double>(in[0].Offset(i));
  });
}

Arrays TakeAlongAxisReference(const Arrays& in, Attributes attributes) {
  return {Read(in[0], SourcesAlongAxis(in, attributes))};
}

template <bool kAdds>
Arrays ScatterAlongAxisReference(const Arrays& in, Attributes attributes) {
  const Array places = SourcesAlongAxis(in, attributes);
  const Array values =
      Generate(in[0].dtype, places.shape, [&](const IntList& i) { return in[2].At(i); });
  if (kAdds) return {AddAt(in[0], places, values)};
  Array y = in[0];
  for (size_t i = 0; i < places.values.size(); ++i) {
    y.values[static_cast<size_t>(places.values[i])] = values.values[i];
  }
  return {y};
}

// The three ops take the same indices.
void AddRowsAlongAxis(Rows& rows) {
  Row take = {.op = "TakeAlongAxis", .reference = TakeAlongAxisReference};
  Row put = {.op = "PutAlongAxis", .reference = ScatterAlongAxisReference<false>};
  Row sum = {.op = "AddAlongAxis", .reference = ScatterAlongAxisReference<true>, .epsilons = 4};
  const auto add = [&](const Shape& shape, const Input& indices, int axis, const Shape& values,
                       const char* error = nullptr) {
    for (Row* row : {&take, &put, &sum}) {
      Case call = Call({In(shape), indices}, {axis});
      if (row != &take) call.inputs.push_back(In(values));
      // Larger cases are about threads and strips, which a few dtypes show as well as all.
      if (Count(indices.shape) > 1000) call.dtypes = {DType::kFloat32, DType::kUInt8};
      if (error == nullptr) {
        row->cases.push_back(call);
      } else {
        row->bad_calls.push_back({call, error});
      }
    }
  };
  add({2, 3}, Given({2, 3}, {2, 0, 2, -1, 2, -3}), -1, {2, 3});
  add({3, 2}, Given({2, 1}, {1, -2}), 0, {2});
  add({1, 3}, Given({2, 2}, {0, 1, 1, 2}), 1, {});
  add({1}, Given({1}, {-1}), 0, {1});
  add({3, 2}, In({0, 2}), 0, {0, 2});
  add({0, 2}, In({1, 3}), 1, {3});
  add({4, 1, 5, 6}, In({1, 3, 7, 6}, Below(5)), 2, {4, 1, 7, 1});
  add(Rank16(), In(Rank16(), Below(2)), 14, Rank16());
  add({2, 300}, In({2, 16411}, Below(300)), 1, {2, 16411});
  add({2, 3}, Given({2, 1}, {0, 3}), 1, {}, "holds 3 at [1, 0], which is outside [0, 3)");
  add({3}, Given({1}, {-4}), 0, {}, "`indices` holds -4");
  add({0}, Given({1}, {0}), 0, {}, "outside [0, 0)");
  add({2, 3}, In({2}), 0, {}, "must have the same rank");
  add({2, 3}, In({3, 3}), 1, {}, "do not broadcast along the axes other than 1");
  add({}, In({}), 0, {}, "`axis` 0 is out of range");
  for (Row* row : {&put, &sum}) {
    row->bad_calls.push_back({Call({In({3}), In({2}), In({3})}, {0}), "to the shape [2]"});
  }
  rows.insert(rows.end(), {take, put, sum});
}

}  // namespace

// The two ops take the same calls, to which the second adds updates of the gathered shape.
Rows GatherRows() {
  Row gather = {.op = "GatherV2", .reference = GatherReference};
  Row scatter = {.op = "AxisScatterAdd", .reference = ScatterAddReference, .epsilons = 4};
  const auto add = [&](Case call, const Shape& gathered, const char* error = nullptr) {
    for (Row* row : {&gather, &scatter}) {
      if (row == &scatter) call.inputs.push_back(In(gathered));
      if (error == nullptr) {
        row->cases.push_back(call);
      } else {
        row->bad_calls.push_back({call, error});
      }
    }
  };
  add(Call({In({3}), In({}, Below(3))}, {0, 0}), {});
  add(Call({In({3, 2}), Given({4}, {2, 0, 2, 2})}, {0, 0}), {4, 2});
  add(Call({In({2, 3}), In({2, 2}, Below(3))}, {-1, 0}), {2, 2, 2});
  add(Call({In({2, 3}), In({2, 2}, Below(3))}, {1, -1}), {2, 2});
  add(Call({In({2, 3, 5, 4}), In({2, 7}, Below(5))}, {2, 1}), {2, 3, 7, 4});
  add(Call({In({3, 2}), In({0})}, {0, 0}), {0, 2});
  add(Call({In({3, 0}), In({2}, Below(3))}, {0, 0}), {2, 0});
  add(Call({In(Rank16()), In({3}, Below(3))}, {15, 0}), Rank16());
  add(Call({In({50, 257}), In({259}, Below(50))}, {0, 0}), {259, 257});
  add(Call({In({259, 50}), In({257}, Below(50))}, {1, 0}), {259, 257});
  add(Call({In({3}), Given({2}, {0, 3})}, {0, 0}), {2}, "holds 3 at [1], which is outside [0, 3)");
  add(Call({In({3}), Given({}, {-1})}, {0, 0}), {}, "`indices` holds -1");
  add(Call({In({3}), In({})}, {1, 0}), {}, "`axis` 1 is out of range");
  add(Call({In({3}), In({3})}, {0, 1}), {}, "`batch_dims` 1 must be at most");
  add(Call({In({2, 3}), In({3})}, {1, 1}), {}, "differ in their 1 batch axes");
  scatter.bad_calls.push_back({Call({In({3}), In({2}), In({3})}, {0, 0}), "have the shape [2]"});
  Rows rows = NdRows();
  rows.insert(rows.end(), {gather, scatter});
  AddRowsAlongAxis(rows);
  return rows;
}

}  // namespace backtape::internal::op_table
