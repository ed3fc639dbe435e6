/* Training on several processes or machines, in C99: #include <backtape/c_api_distributed.h>
 *
 * The rules of c_api.h hold here, and the functions are in the same libraries. Open MPI is loaded
 * at run time, and only under a launcher. A communicator, with its helpers, is used by one thread
 * at a time.
 *
 * The processes of a job are called ranks. A collective function must be called by every rank, in
 * the same order. It succeeds on all of them or fails on all of them, and one rank's error reaches
 * the rest, unless it is a null pointer, an unknown constant or an unknown option. If the ranks
 * make different calls (BT_ABORTED), or one is late by more than the timeout
 * (BT_DEADLINE_EXCEEDED), every later call fails at once: report the error and exit, and the
 * launcher ends the job.
 */

#ifndef BACKTAPE_C_C_API_DISTRIBUTED_H_
#define BACKTAPE_C_C_API_DISTRIBUTED_H_

/* NOLINTBEGIN(modernize-*): this header is C. */

#include <stdint.h>

#include "c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct BT_Communicator BT_Communicator;
typedef struct BT_DataParallel BT_DataParallel;

/* ---- Communicators ---- */

/* Collective. It uses MPI if the application has started that, and otherwise starts it, to be
 * finalized at exit. Without a launcher it is a world of one. It serves the runtime of `context`.
 * It fails in a process that is one of several which Open MPI cannot connect.
 *   "timeout" (float, 600):  the seconds that a rank waits for the others, in any one call
 *   "share_cores" (bool, 1): lowers the runtime's threads to this rank's share of its machine
 *   "mpi_comm" (int, -1):    MPI_Comm_c2f of a communicator of your own; negative for the job */
BT_Status* BT_NewCommunicator(BT_Context* context, const BT_NamedAttribute* options,
                              int64_t num_options, BT_Communicator** communicator);

/* Once its helpers are gone too, this waits for the other ranks to release theirs. */
void BT_ReleaseCommunicator(BT_Communicator* communicator);

/* This rank and the number of ranks: in the job, and on this machine. */
int64_t BT_CommunicatorRank(const BT_Communicator* communicator);
int64_t BT_CommunicatorSize(const BT_Communicator* communicator);
int64_t BT_CommunicatorLocalRank(const BT_Communicator* communicator);
int64_t BT_CommunicatorLocalSize(const BT_Communicator* communicator);

/* This rank's part of `count` items. Sizes differ by 1 at most, and may be 0. */
BT_Status* BT_CommunicatorShard(const BT_Communicator* communicator, int64_t count, int64_t* begin,
                                int64_t* size);

/* Collective: waits for all ranks, and fails on all if any passes an error. `error` may be NULL. */
BT_Status* BT_CommunicatorAgree(BT_Communicator* communicator, const BT_Status* error);

/* ---- Collective ops ----
 *
 * They run in `context`, and are differentiable. A rank's gradient is that of the sum of all ranks'
 * targets, so every rank must watch the input and run the backward pass. */

#define BT_REDUCE_SUM 0
/* Not for int32 and int64. */
#define BT_REDUCE_MEAN 1

BT_Status* BT_AllReduce(BT_Communicator* communicator, BT_Context* context, const BT_Tensor* input,
                        int32_t reduction, BT_Tensor** output);

/* The input of the rank `root`. The others' inputs have its dtype and shape. */
BT_Status* BT_Broadcast(BT_Communicator* communicator, BT_Context* context, const BT_Tensor* input,
                        int64_t root, BT_Tensor** output);

/* The inputs joined along the first axis, whose size may differ. A scalar counts as one row. */
BT_Status* BT_AllGather(BT_Communicator* communicator, BT_Context* context, const BT_Tensor* input,
                        BT_Tensor** output);

/* ---- Data-parallel training ---- */

/* Collective. It fails unless all ranks' maps have the same variables in the same order, which is
 * best that of their use. Every variable then gets rank 0's value, and every other rank's runtime a
 * random stream of its own, which stays so if a seed is set or a checkpoint is loaded later.
 *   "bucket_bytes" (int, 2^20): gradients are sent once this many bytes of them are ready
 *   "check_interval" (int, 100): every so many steps the weights are compared; 0 for never */
BT_Status* BT_NewDataParallel(BT_Communicator* communicator, const BT_TensorMap* model,
                              const BT_NamedAttribute* options, int64_t num_options,
                              BT_DataParallel** parallel);
void BT_ReleaseDataParallel(BT_DataParallel* parallel);

/* The trainable variables in order, with tied weights once. */
int64_t BT_DataParallelNumVariables(const BT_DataParallel* parallel);
BT_Tensor* BT_DataParallelVariable(const BT_DataParallel* parallel, int64_t index);

/* Collective. `loss` is the mean over this rank's `examples`, and may be NULL if there are none.
 * The backward pass runs in `context`. Sets, per variable, the gradient of the mean over all ranks'
 * examples, the accumulated ones included; one that no rank has is NULL. An error on any rank drops
 * the step on all of them. */
BT_Status* BT_DataParallelGradient(BT_DataParallel* parallel, BT_Tape* tape, BT_Context* context,
                                   const BT_Tensor* loss, int64_t examples, BT_Tensor** gradients,
                                   int64_t num_gradients);

/* Adds a batch to the next BT_DataParallelGradient, which an error fails too. */
BT_Status* BT_DataParallelAccumulate(BT_DataParallel* parallel, BT_Tape* tape, BT_Context* context,
                                     const BT_Tensor* loss, int64_t examples);

/* Collective. As BT_SaveCheckpoint and BT_LoadCheckpoint for the model, but only rank 0 uses the
 * file. Loading works with any number of ranks. */
BT_Status* BT_DataParallelSaveCheckpoint(BT_DataParallel* parallel, const char* path,
                                         const BT_TensorMap* optimizer,
                                         const BT_TensorMap* metadata);
BT_Status* BT_DataParallelLoadCheckpoint(BT_DataParallel* parallel, const char* path,
                                         const BT_TensorMap* optimizer, BT_TensorMap* metadata);

#ifdef __cplusplus
} /* extern "C" */
#endif

/* NOLINTEND(modernize-*) */

#endif /* BACKTAPE_C_C_API_DISTRIBUTED_H_ */
