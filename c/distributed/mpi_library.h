// Open MPI's library, loaded when a job first needs it, so that nothing of ours needs MPI to build,
// link or start. This is the part of its ABI that we use; own_mpi_test compares it with <mpi.h>.

#ifndef BACKTAPE_C_DISTRIBUTED_MPI_LIBRARY_H_
#define BACKTAPE_C_DISTRIBUTED_MPI_LIBRARY_H_

#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"

// NOLINTBEGIN(readability-identifier-naming): Open MPI's names.
struct ompi_communicator_t;
struct ompi_datatype_t;
struct ompi_errhandler_t;
struct ompi_op_t;
struct ompi_request_t;
struct ompi_status_public_t;
// NOLINTEND(readability-identifier-naming)

namespace backtape::internal {

using MpiComm = ompi_communicator_t*;
using MpiDatatype = ompi_datatype_t*;
using MpiOp = ompi_op_t*;
using MpiRequest = ompi_request_t*;

inline constexpr int kMpiSuccess = 0;
inline constexpr int kMpiThreadMultiple = 3;
inline constexpr int kMpiMaxErrorString = 256;

// X(member, MPI's function, its type)
#define BACKTAPE_MPI_FUNCTIONS(X)                                                           \
  X(initialized, MPI_Initialized, int(int*))                                                \
  X(finalized, MPI_Finalized, int(int*))                                                    \
  X(init_thread, MPI_Init_thread, int(int*, char***, int, int*))                            \
  X(query_thread, MPI_Query_thread, int(int*))                                              \
  X(finalize, MPI_Finalize, int())                                                          \
  X(error_string, MPI_Error_string, int(int, char*, int*))                                  \
  X(comm_f2c, MPI_Comm_f2c, MpiComm(int))                                                   \
  X(comm_test_inter, MPI_Comm_test_inter, int(MpiComm, int*))                               \
  X(comm_rank, MPI_Comm_rank, int(MpiComm, int*))                                           \
  X(comm_size, MPI_Comm_size, int(MpiComm, int*))                                           \
  X(comm_idup, MPI_Comm_idup, int(MpiComm, MpiComm*, MpiRequest*))                          \
  X(comm_set_errhandler, MPI_Comm_set_errhandler, int(MpiComm, ompi_errhandler_t*))         \
  X(comm_free, MPI_Comm_free, int(MpiComm*))                                                \
  X(iallreduce, MPI_Iallreduce,                                                             \
    int(const void*, void*, int, MpiDatatype, MpiOp, MpiComm, MpiRequest*))                 \
  X(ibcast, MPI_Ibcast, int(void*, int, MpiDatatype, int, MpiComm, MpiRequest*))            \
  X(iallgatherv, MPI_Iallgatherv,                                                           \
    int(const void*, int, MpiDatatype, void*, const int*, const int*, MpiDatatype, MpiComm, \
        MpiRequest*))                                                                       \
  X(testall, MPI_Testall, int(int, MpiRequest*, int*, ompi_status_public_t*))

// X(member, MPI's constant, the object whose address that is, its type)
#define BACKTAPE_MPI_CONSTANTS(X)                             \
  X(comm_world, MPI_COMM_WORLD, ompi_mpi_comm_world, MpiComm) \
  X(comm_null, MPI_COMM_NULL, ompi_mpi_comm_null, MpiComm)    \
  X(sum, MPI_SUM, ompi_mpi_op_sum, MpiOp)                     \
  X(max, MPI_MAX, ompi_mpi_op_max, MpiOp)                     \
  X(byte, MPI_BYTE, ompi_mpi_byte, MpiDatatype)               \
  X(int32, MPI_INT32_T, ompi_mpi_int32_t, MpiDatatype)        \
  X(int64, MPI_INT64_T, ompi_mpi_int64_t, MpiDatatype)        \
  X(float32, MPI_FLOAT, ompi_mpi_float, MpiDatatype)          \
  X(float64, MPI_DOUBLE, ompi_mpi_double, MpiDatatype)        \
  X(errors_return, MPI_ERRORS_RETURN, ompi_mpi_errors_return, ompi_errhandler_t*)

struct Mpi {
#define BACKTAPE_DECLARE(member, name, ...) std::add_pointer_t<__VA_ARGS__> member;
  BACKTAPE_MPI_FUNCTIONS(BACKTAPE_DECLARE)
#undef BACKTAPE_DECLARE
#define BACKTAPE_DECLARE(member, name, object, type) type member;
  BACKTAPE_MPI_CONSTANTS(BACKTAPE_DECLARE)
#undef BACKTAPE_DECLARE

  // The answer of a function such as `initialized`.
  static int Ask(int (*query)(int*)) {
    int answer = 0;
    query(&answer);
    return answer;
  }

  std::string ErrorText(int code) const;
};

// Whether the process has an MPI library already.
bool IsMpiLoaded();

// The file in BACKTAPE_MPI_LIBRARY alone, if that is set. Otherwise, in order: the launcher's
// library, that of the `mpirun` on the PATH, and the system's.
std::vector<std::string> MpiLibraryCandidates();

// The process's own library, or else the first candidate that loads. It stays loaded for good.
absl::StatusOr<const Mpi*> LoadMpi();

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_MPI_LIBRARY_H_
