// Determinants, inverses, solutions and Cholesky factors. Each matrix is copied into double
// precision and handled by one thread.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/core/shape.h"
#include "c/core/status_macros.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/linalg/determinant.h"
#include "c/kernels/cpu/linalg/factorizations.h"
#include "c/kernels/cpu/linalg/matrix.h"
#include "c/ops/plans/factorization_attributes.h"
#include "c/ops/plans/matrix_shapes.h"

namespace backtape::internal {
namespace {

using Complex = std::complex<double>;

// In multiply-adds: the work that repays a thread, and what any matrix costs on top of its own.
constexpr double kFactorizationChunkWork = 1 << 17;
constexpr double kWorkPerMatrix = 1 << 10;

double Conjugate(double x) { return x; }
Complex Conjugate(Complex x) { return std::conj(x); }

// The position in `batch` of its matrix number `index`.
IntList PositionIn(const Shape& batch, int64_t index) {
  IntList position = batch;
  for (size_t axis = batch.size(); axis-- > 0; index /= batch[axis]) {
    position[axis] = index % batch[axis];
  }
  return position;
}

// A call whose first output is not empty, as one task per matrix. T is its dtype, widened.
template <typename T>
class MatrixTasks {
 public:
  MatrixTasks(const KernelCall& call, Shape batch) : call_(call), batch_(std::move(batch)) {}

  // The matrix of an input that goes with a task, or its adjoint.
  Matrix<T> Load(size_t input, int64_t task, bool adjoint = false) const {
    const Shape& shape = call_.input(input).shape();
    const IntList strides = BatchStrides(shape, batch_.size());
    const IntList position = PositionIn(batch_, task);
    int64_t offset = 0;
    for (size_t axis = 0; axis < batch_.size(); ++axis) offset += position[axis] * strides[axis];
    Matrix<T> matrix(RowsOf(shape), ColumnsOf(shape));
    Dispatch(StoredTypes{}, call_.input(0).dtype(), [&]<typename Stored>() {
      const Stored* from = call_.input_data<Stored>(input) + offset;
      const int64_t stride = matrix.columns();
      matrix.ForEach([&](int64_t i, int64_t j) {
        matrix(i, j) = adjoint ? Conjugate(T(from[j * stride + i])) : T(from[i * stride + j]);
      });
    });
    return matrix;
  }

  void Store(int64_t task, const Matrix<T>& matrix) const {
    Dispatch(StoredTypes{}, call_.input(0).dtype(), [&]<typename Stored>() {
      const int64_t stride = matrix.columns();
      Stored* to = call_.output_data<Stored>(0) + task * matrix.rows() * stride;
      matrix.ForEach(
          [&](int64_t i, int64_t j) { to[i * stride + j] = static_cast<Stored>(matrix(i, j)); });
    });
  }

  void Store(int64_t task, size_t output, T number) const {
    Dispatch(StoredTypes{}, call_.input(0).dtype(), [&]<typename Stored>() {
      call_.output_data<Stored>(output)[task] = static_cast<Stored>(number);
    });
  }

 private:
  using StoredTypes = std::conditional_t<std::is_same_v<T, double>, FloatTypes,
                                         TypeList<std::complex<float>, Complex>>;

  const KernelCall& call_;
  Shape batch_;
};

// Runs the tasks, and gives the first for which `run` is false, or else `count`.
int64_t FirstFailure(const KernelCall& call, int64_t count, absl::FunctionRef<bool(int64_t)> run) {
  const auto n = static_cast<double>(RowsOf(call.input(0).shape()));
  const auto columns = static_cast<double>(ColumnsOf(call.input(call.num_inputs() - 1).shape()));
  const double chunk =
      std::max(1.0, kFactorizationChunkWork / (kWorkPerMatrix + n * n * (n + columns)));
  std::atomic<int64_t> first = count;
  CpuBackend::Of(call).pool().ForChunks(
      count, static_cast<int64_t>(chunk), [&](int64_t begin, int64_t end) {
        while (begin < end && run(begin)) ++begin;
        for (int64_t known = first; begin < end && begin < known;) {
          if (first.compare_exchange_weak(known, begin)) break;
        }
      });
  return first;
}

// What is wrong with a matrix of the first input on which a task fails.
struct Complaint {
  const char* argument = "input";
  const char* problem = "singular";
};

// Calls `run(tasks, task)` for each matrix of `batch`.
template <typename Run>
absl::Status ForEachMatrix(const KernelCall& call, const Shape& batch, Complaint complaint,
                           Run run) {
  if (call.output(0).num_elements() == 0) return absl::OkStatus();
  const int64_t count = NumElements(batch);
  const auto run_all = [&](const auto& tasks) {
    return FirstFailure(call, count, [&](int64_t task) { return run(tasks, task); });
  };
  const int64_t failed = IsComplex(call.input(0).dtype())
                             ? run_all(MatrixTasks<Complex>(call, batch))
                             : run_all(MatrixTasks<double>(call, batch));
  if (failed == count) return absl::OkStatus();
  // The first task that uses a matrix is at 0 on each axis along which that is repeated.
  const Shape& shape = call.input(0).shape();
  const IntList position = Sizes(PositionIn(batch, failed), batch.size() + 2 - shape.size());
  return InvalidArgument("`", complaint.argument, "` (", DTypeName(call.input(0).dtype()),
                         shape.ToString(), ") is ", complaint.problem,
                         position.empty() ? "" : absl::StrCat(" at ", position.ToString()));
}

template <typename Run>
absl::Status ForEachResultMatrix(const KernelCall& call, Complaint complaint, Run run) {
  return ForEachMatrix(call, BatchOf(call.output(0).shape()), complaint, run);
}

// Both determinant ops. The second output, if there is one, makes it the logarithmic form.
absl::Status DeterminantKernel(const KernelCall& call) {
  const bool is_empty = RowsOf(call.input(0).shape()) == 0;
  const auto run = [&]<typename T>(const MatrixTasks<T>& tasks, int64_t task) {
    const ScaledNumber<T> det = is_empty ? ScaledNumber<T>{} : Determinant(tasks.Load(0, task));
    if (call.num_outputs() == 1) {
      tasks.Store(task, 0, det.Value());
      return true;
    }
    const double size = std::abs(det.mantissa);
    if constexpr (std::is_same_v<T, double>) {
      tasks.Store(task, 0, size > 0 ? std::copysign(1.0, det.mantissa) : size);
    } else {
      tasks.Store(task, 0, size == 0 ? T{0} : det.mantissa / size);
    }
    tasks.Store(task, 1, std::log(size) + static_cast<double>(det.exponent) * std::numbers::ln2);
    return true;
  };
  return ForEachMatrix(call, call.output(0).shape(), {}, run);
}

absl::Status CofactorsKernel(const KernelCall& call) {
  return ForEachResultMatrix(call, {}, [&]<typename T>(const MatrixTasks<T>& tasks, int64_t task) {
    PooledVector<Matrix<T>> directions;
    for (size_t i = 1; i < call.num_inputs(); ++i) directions.push_back(tasks.Load(i, task));
    tasks.Store(task, Cofactors<T>(tasks.Load(0, task), directions));
    return true;
  });
}

// Stores the solution for a right-hand side whose elements are `rhs(i, j)`.
template <typename T, typename Rhs>
bool Solve(const MatrixTasks<T>& tasks, int64_t task, bool adjoint, int64_t columns, Rhs rhs) {
  Matrix<T> a = tasks.Load(0, task, adjoint);
  PooledVector<int64_t> rows(a.rows());
  FactorizationsOf<T>().lu(a.rows(), a.data(), rows.data());
  if (a.HasZeroOnDiagonal()) return false;
  Matrix<T> x(a.rows(), columns);
  x.ForEach([&](int64_t i, int64_t j) { x(i, j) = rhs(rows[i], j); });
  x.SolveWith(Triangle::kUnitLower, a);
  x.SolveWith(Triangle::kUpper, a);
  tasks.Store(task, x);
  return true;
}

absl::Status InverseKernel(const KernelCall& call) {
  const SolveAttributes attributes(call.attributes());
  return ForEachResultMatrix(call, {}, [&](const auto& tasks, int64_t task) {
    return Solve(tasks, task, attributes.adjoint, ColumnsOf(call.output(0).shape()),
                 [](int64_t i, int64_t j) { return i == j ? 1.0 : 0.0; });
  });
}

absl::Status SolveKernel(const KernelCall& call) {
  const SolveAttributes attributes(call.attributes());
  return ForEachResultMatrix(call, {"matrix"}, [&](const auto& tasks, int64_t task) {
    return Solve(tasks, task, attributes.adjoint, ColumnsOf(call.output(0).shape()),
                 tasks.Load(1, task));
  });
}

absl::Status TriangularSolveKernel(const KernelCall& call) {
  const TriangularSolveAttributes attributes(call.attributes());
  return ForEachResultMatrix(call, {"matrix"}, [&](const auto& tasks, int64_t task) {
    const auto a = tasks.Load(0, task, attributes.adjoint);
    if (a.HasZeroOnDiagonal()) return false;
    auto x = tasks.Load(1, task);
    x.SolveWith(attributes.lower != attributes.adjoint ? Triangle::kLower : Triangle::kUpper, a);
    tasks.Store(task, x);
    return true;
  });
}

absl::Status CholeskyKernel(const KernelCall& call) {
  const auto run = []<typename T>(const MatrixTasks<T>& tasks, int64_t task) {
    Matrix<T> a = tasks.Load(0, task);
    if (!FactorizationsOf<T>().cholesky(a.rows(), a.data())) return false;
    a.ForEach([&](int64_t i, int64_t j) {
      if (i < j) a(i, j) = 0;
    });
    tasks.Store(task, a);
    return true;
  };
  return ForEachResultMatrix(call, {.problem = "not positive definite"}, run);
}

}  // namespace

void AddFactorizationCpuKernels(KernelSet& kernels) {
  kernels.Add("Cholesky", CholeskyKernel);
  kernels.Add("LogMatrixDeterminant", DeterminantKernel);
  kernels.Add("MatrixCofactors", CofactorsKernel);
  kernels.Add("MatrixDeterminant", DeterminantKernel);
  kernels.Add("MatrixInverse", InverseKernel);
  kernels.Add("MatrixSolve", SolveKernel);
  kernels.Add("MatrixTriangularSolve", TriangularSolveKernel);
}

}  // namespace backtape::internal
