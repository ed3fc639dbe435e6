/* backtape's C API, in C99: #include <backtape/c_api.h>
 *
 * The ABI only ever grows. No function, struct or constant here changes or goes, but for the
 * version numbers. A new op, layer, optimizer or option needs no new function.
 *
 * Errors. A function that can fail returns a BT_Status*, which is NULL on success. After a failure
 * every object that it was to give is NULL. A null pointer, a negative count, an unknown constant
 * or flag and a short buffer are all errors; an array may be NULL if its count is 0. Outputs
 * must not overlap inputs. Functions that return no status cannot fail: for NULL, or an index out
 * of range, they give 0 or NULL.
 *
 * Ownership. You own one reference to each status that is returned to you, and to each non-const
 * object that comes through an output parameter. Drop it with the type's Release function, for
 * which NULL is harmless. Every other pointer is borrowed: an argument for the length of the call,
 * a result for as long as the object that it came from. Retain makes a borrowed reference your own.
 * The rule binds callbacks too: they borrow their arguments, and give up what they return or store
 * in an output parameter.
 *
 * Objects keep alive whatever they need, so they may be released in any order. Data that you hand
 * over with a destructor, a DLPack tensor included, is destroyed exactly once, even if the call
 * fails. That happens on whichever thread drops the last use, perhaps in the middle of an op, so a
 * destructor should call nothing here but Release functions.
 *
 * Threads. No call leaves state on its thread: a context is always an argument, and an object may
 * move between threads. Retain and Release may be called from any thread at any time. A tape, a
 * context with a tape among its parents, a context stack and an op builder are used by one thread
 * at a time. So is a context while its parent is being changed. All else may be used by many
 * threads at once. Callbacks run on the thread of the call that needs them, may call this API, and
 * must return: no longjmp and no exception.
 */

#ifndef BACKTAPE_C_C_API_H_
#define BACKTAPE_C_C_API_H_

/* NOLINTBEGIN(modernize-*): this header is C. */

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct BT_Status BT_Status;
typedef struct BT_String BT_String;
typedef struct BT_Context BT_Context;
typedef struct BT_ContextStack BT_ContextStack;
typedef struct BT_Tensor BT_Tensor;
typedef struct BT_TensorMap BT_TensorMap;
typedef struct BT_Op BT_Op;
typedef struct BT_Tape BT_Tape;
typedef struct BT_Accumulator BT_Accumulator;
typedef struct BT_Block BT_Block;
typedef struct BT_Initializer BT_Initializer;
typedef struct BT_Layer BT_Layer;
typedef struct BT_Optimizer BT_Optimizer;
typedef struct BT_Schedule BT_Schedule;
typedef struct BT_OpBuilder BT_OpBuilder;
typedef struct BT_Call BT_Call;
typedef struct BT_CheckReport BT_CheckReport;
typedef struct BT_Profiler BT_Profiler;
typedef struct BT_TracedFunction BT_TracedFunction;
typedef struct BT_TraceOutputs BT_TraceOutputs;

/* Defined in <dlpack/dlpack.h>. */
struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* May be NULL wherever one is taken. */
typedef void (*BT_Destructor)(void* user_data);

/* ---- Version ---- */

#define BT_VERSION_MAJOR 1
#define BT_VERSION_MINOR 0
#define BT_VERSION_PATCH 0
#define BT_VERSION_NUMBER (BT_VERSION_MAJOR * 1000000 + BT_VERSION_MINOR * 1000 + BT_VERSION_PATCH)

/* Those of the library that is running, such as "1.2.3" and 1002003. */
const char* BT_Version(void);
int32_t BT_VersionNumber(void);

/* ---- Statuses and strings ---- */

/* The codes of Abseil, gRPC and TensorFlow. */
#define BT_OK 0
#define BT_CANCELLED 1
#define BT_UNKNOWN 2
#define BT_INVALID_ARGUMENT 3
#define BT_DEADLINE_EXCEEDED 4
#define BT_NOT_FOUND 5
#define BT_ALREADY_EXISTS 6
#define BT_PERMISSION_DENIED 7
#define BT_RESOURCE_EXHAUSTED 8
#define BT_FAILED_PRECONDITION 9
#define BT_ABORTED 10
#define BT_OUT_OF_RANGE 11
#define BT_UNIMPLEMENTED 12
#define BT_INTERNAL 13
#define BT_UNAVAILABLE 14
#define BT_DATA_LOSS 15
#define BT_UNAUTHENTICATED 16

/* An error for a callback to return; never NULL. `code` is any number but BT_OK, and `message` is
 * copied. The call that ran the callback returns this very status, so `payload` can carry an
 * exception of the host language. */
BT_Status* BT_NewStatus(int32_t code, const char* message, void* payload, BT_Destructor destructor);
void BT_ReleaseStatus(BT_Status* status);

/* For NULL these give BT_OK and "". */
int32_t BT_StatusCode(const BT_Status* status);
const char* BT_StatusMessage(const BT_Status* status);

/* The payload if it was given with this `destructor`, which so tells whose it is; else NULL. */
void* BT_StatusPayload(const BT_Status* status, BT_Destructor destructor);

/* UTF-8 that ends with a zero byte, like all text here. */
const char* BT_StringData(const BT_String* string);
void BT_ReleaseString(BT_String* string);

/* ---- Element types ---- */

#define BT_BOOL 1 /* One byte. */
#define BT_UINT8 2
#define BT_INT32 3
#define BT_INT64 4
#define BT_FLOAT32 5
#define BT_FLOAT64 6
/* A real part and then an imaginary part, as in C's complex types. */
#define BT_COMPLEX64 7
#define BT_COMPLEX128 8
/* For storage: Cast converts these two. BT_OpInputDTypes tells which other ops take them. */
#define BT_FLOAT16 9
#define BT_BFLOAT16 10

/* NumPy's name, such as "float32", and the bytes per element. */
const char* BT_DTypeName(int32_t dtype);
int64_t BT_DTypeSize(int32_t dtype);

/* ---- Attributes: the arguments that are not tensors ---- */

#define BT_ATTRIBUTE_DEFAULT 0  /* Stands for the default value. */
#define BT_ATTRIBUTE_BOOL 1     /* value.integer: 0 or 1. */
#define BT_ATTRIBUTE_INT 2      /* value.integer. It is also accepted for a float. */
#define BT_ATTRIBUTE_FLOAT 3    /* value.real. */
#define BT_ATTRIBUTE_DTYPE 4    /* value.integer. */
#define BT_ATTRIBUTE_INT_LIST 5 /* value.integers, `length` of them. */
#define BT_ATTRIBUTE_STRING 6   /* value.string, `length` bytes of it. */

/* Plain data that the caller fills in. Further kinds will fit in the same layout. It is only ever
 * passed by pointer, since many foreign-function interfaces cannot pass a union by value. */
typedef struct BT_Attribute {
  int64_t kind;
  int64_t length;
  union {
    int64_t integer;
    double real;
    const int64_t* integers;
    const char* string;
  } value;
} BT_Attribute;

/* In a list of these the order is free, and an unknown or repeated name is an error. */
typedef struct BT_NamedAttribute {
  const char* name;
  BT_Attribute attribute;
} BT_NamedAttribute;

/* ---- Contexts ----
 *
 * Ops run in a context. BT_NewContext makes one that computes at once, with a runtime of its own:
 * ops, gradients, threads and a random stream. Tapes and device scopes are contexts that wrap a
 * parent, and share its runtime. Settings and registrations go to the runtime. */

/* The options are "num_threads" (int), "seed" (int) and "instruction_set" (string), as below. */
BT_Status* BT_NewContext(const BT_NamedAttribute* options, int64_t num_options,
                         BT_Context** context);
void BT_RetainContext(BT_Context* context);
void BT_ReleaseContext(BT_Context* context);

/* 0, the default, stands for every CPU that the process may use. Results do not depend on it. */
BT_Status* BT_ContextSetNumThreads(BT_Context* context, int64_t num_threads);
int64_t BT_ContextNumThreads(const BT_Context* context);

/* "best" (the default), "baseline", "avx2" or "avx512". One that the CPU lacks is an error. */
BT_Status* BT_ContextSetInstructionSet(BT_Context* context, const char* name);
const char* BT_ContextInstructionSet(const BT_Context* context);

/* Starts the random stream anew. The seed is 0 by default. Until it calls this, the child of a fork
 * has a stream of its own, which follows from its parent's. */
BT_Status* BT_ContextSetSeed(BT_Context* context, uint64_t seed);

/* The stream's variable. The op NextRandomKey draws a key from it, for KeyedRandomNormal and the
 * like. Read and assign it to save and restore the stream. */
BT_Tensor* BT_ContextRandomState(const BT_Context* context);

/* NULL unless the context is a tape's or a device scope. */
BT_Context* BT_ContextParent(const BT_Context* context);

/* Has a tape's context or a device scope wrap another context of the same runtime, so that a
 * binding can take a context out of the middle of its stack. No op may be running in `context`. A
 * cycle is an error. */
BT_Status* BT_ContextSetParent(BT_Context* context, BT_Context* parent);

/* Returns NULL to go on, or an error to stop. It is called often, so it should be quick. */
typedef BT_Status* (*BT_InterruptCheck)(void* user_data);

/* Has each backward pass that runs in `context`, or in one that wraps it, call `check` from time to
 * time, and end with any error from that. NULL removes the check. No other thread may be using
 * `context` meanwhile. */
BT_Status* BT_ContextSetInterruptCheck(BT_Context* context, BT_InterruptCheck check,
                                       void* user_data, BT_Destructor destructor);

/* ---- Context stacks ----
 *
 * A binding whose users write `with tape:` keeps one of these per thread or task, and runs every op
 * in its top context. A stack holds a reference to each context in it. */

/* An empty stack, whose top is `root`. */
BT_Status* BT_NewContextStack(BT_Context* root, BT_ContextStack** stack);
void BT_ReleaseContextStack(BT_ContextStack* stack);

/* Valid until it leaves the stack. */
BT_Context* BT_ContextStackTop(const BT_ContextStack* stack);

/* Whether `context` has entered and not left, or is that of a callback that has not ended. */
int32_t BT_ContextStackContains(const BT_ContextStack* stack, const BT_Context* context);

/* Makes the top the parent of `context`, as BT_ContextSetParent does, and `context` the new top. It
 * is an error if `context` is in this stack or in another already. */
BT_Status* BT_ContextStackEnter(BT_ContextStack* stack, BT_Context* context);

/* Takes `context` out, wherever it is, since generators and coroutines leave in any order. The
 * context above it gets its parent, and its own parent becomes the root. BT_FAILED_PRECONDITION if
 * it is not in the stack, or entered before the innermost callback began. */
BT_Status* BT_ContextStackLeave(BT_ContextStack* stack, BT_Context* context);

/* Call these around the user's code in a callback. The first makes `context`, which the callback
 * was given, the top, and leaves its parent as it is. The contexts below it may be running an op,
 * so none of them can leave. The second drops `context` and all that is still above it. It does
 * nothing if no callback has begun. */
BT_Status* BT_ContextStackBeginCallback(BT_ContextStack* stack, BT_Context* context);
void BT_ContextStackEndCallback(BT_ContextStack* stack);

/* ---- Devices ---- */

/* Devices have names such as "CPU:0", which is the first, and "GPU:0". The list includes those that
 * cannot be used: the problem says why not, and is NULL if none is known. Listing starts no GPU, so
 * a problem may show only once the GPU has been asked for. */
int64_t BT_ContextNumDevices(const BT_Context* context);
const char* BT_ContextDeviceName(const BT_Context* context, int64_t index);
const char* BT_ContextDeviceProblem(const BT_Context* context, int64_t index);

/* Where the context puts new tensors: on its innermost device scope's device, or else the default
 * one. NULL if that cannot be used. */
const char* BT_ContextDevice(const BT_Context* context);

/* A context that runs ops in `parent`, and puts new tensors on `device`. BT_NOT_FOUND if there is
 * no such device, or if it cannot be used. An op runs where its inputs are, and the op CopyToDevice
 * moves a tensor. */
BT_Status* BT_NewDeviceScope(BT_Context* parent, const char* device, BT_Context** scope);

/* Waits for the ops that are queued on a device. Like reading a value, it returns the error of an
 * op that has failed there since the last wait. */
BT_Status* BT_DeviceSynchronize(const char* device);

/* The bytes that the process's tensors hold on a device: now, and at the most since the start or
 * the last reset. Borrowed memory, and what pools keep for reuse, is left out. */
BT_Status* BT_DeviceMemoryInfo(const char* device, int64_t* current, int64_t* peak);
BT_Status* BT_DeviceResetPeakMemory(const char* device);

/* Gives the system, at once, the memory that a device's pools keep for reuse. */
BT_Status* BT_DeviceReleasePooledMemory(const char* device);

/* Has the library look for cuBLAS in `folder` too, such as where a language's package manager has
 * put it. Call it before the first use or listing of a GPU. */
BT_Status* BT_AddCublasFolder(const char* folder);

/* What the runtime's GPUs may give up for speed: float32's precision in matrix products, and sums
 * in scatters that repeat from run to run. By default, neither. */
#define BT_GPU_ALLOW_TF32 1U
#define BT_GPU_ALLOW_ATOMICS 2U
BT_Status* BT_ContextSetGpuFlags(BT_Context* context, uint32_t flags);
uint32_t BT_ContextGpuFlags(const BT_Context* context);

/* ---- Tensors ----
 *
 * A tensor is immutable, dense and row-major, and belongs to no context. */

#define BT_MAX_RANK 16

/* A tensor on the default device with a copy of `data`, whose `num_bytes` are exactly what the
 * shape needs. */
BT_Status* BT_NewTensor(int32_t dtype, const int64_t* shape, int64_t rank, const void* data,
                        int64_t num_bytes, BT_Tensor** tensor);

/* Likewise on another device, such as "CPU:0" or the one that BT_ContextDevice names. A scalar on
 * the CPU goes with tensors on any device. */
BT_Status* BT_NewTensorOn(const char* device, int32_t dtype, const int64_t* shape, int64_t rank,
                          const void* data, int64_t num_bytes, BT_Tensor** tensor);

/* A host tensor that uses `data` itself, which the library never writes and you must not change
 * until `destructor(user_data)` has run. It is copied after all if it is not aligned to the size of
 * an element, or holds bools other than 0 and 1. */
BT_Status* BT_BorrowTensor(int32_t dtype, const int64_t* shape, int64_t rank, const void* data,
                           int64_t num_bytes, void* user_data, BT_Destructor destructor,
                           BT_Tensor** tensor);

void BT_RetainTensor(BT_Tensor* tensor);
void BT_ReleaseTensor(BT_Tensor* tensor);

int32_t BT_TensorDType(const BT_Tensor* tensor);
int64_t BT_TensorRank(const BT_Tensor* tensor);
const int64_t* BT_TensorShape(const BT_Tensor* tensor);
int64_t BT_TensorNumElements(const BT_Tensor* tensor);
int64_t BT_TensorNumBytes(const BT_Tensor* tensor);
const char* BT_TensorDevice(const BT_Tensor* tensor);

/* Copies the value of a tensor or a variable, on any device, to a buffer of `capacity` bytes. */
BT_Status* BT_TensorCopyTo(const BT_Tensor* tensor, void* buffer, int64_t capacity);

/* The memory of a host tensor, valid as long as the tensor. The library never writes it again, and
 * nor may you. An error for a variable: read it first. */
BT_Status* BT_TensorData(const BT_Tensor* tensor, const void** data);

/* Whether a tape that is recording, or an accumulator, would follow an op on `tensor` in `context`.
 * What you compute from a copy of such a tensor has no derivative. If `outer` is not NULL, it and
 * its parents are not asked. If it is NULL, those that are recording on other threads are asked
 * too, unless `tensor` is a variable. */
int32_t BT_ContextFollows(const BT_Context* context, const BT_Context* outer,
                          const BT_Tensor* tensor);

/* The dtype, shape and values, with long axes abridged. */
BT_Status* BT_TensorToString(const BT_Tensor* tensor, BT_String** string);

/* ---- DLPack: versioned (1.x) and legacy ---- */

/* Never shares memory. An exported copy is the consumer's to write. */
#define BT_DLPACK_COPY 1U
/* Always shares memory, or fails with BT_FAILED_PRECONDITION. */
#define BT_DLPACK_NO_COPY 2U

/* These take over `source`, and borrow its memory as BT_BorrowTensor does. Strided data is
 * copied. */
BT_Status* BT_TensorFromDLPack(struct DLManagedTensorVersioned* source, uint32_t flags,
                               BT_Tensor** tensor);
BT_Status* BT_TensorFromLegacyDLPack(struct DLManagedTensor* source, uint32_t flags,
                                     BT_Tensor** tensor);

/* These share memory as BT_TensorData does, and keep it alive until you call the result's deleter.
 * The versioned one is marked read-only; the legacy one has no way to say so. Memory that a
 * variable has had is copied, unless the versioned one gets BT_DLPACK_NO_COPY. */
BT_Status* BT_TensorToDLPack(const BT_Tensor* tensor, uint32_t flags,
                             struct DLManagedTensorVersioned** result);
BT_Status* BT_TensorToLegacyDLPack(const BT_Tensor* tensor, uint32_t flags,
                                   struct DLManagedTensor** result);

/* DLPack's stream rules, for tensors on a GPU. Before an import, the producer must have the stream
 * that BT_DeviceStream gives wait for its work. An export has CUDA's legacy default stream wait for
 * the tensor, and BT_DeviceOrderStream, after it, does so for any other. A stream is a
 * cudaStream_t, or 1 for the legacy default stream, or 2 for the per-thread one. */
BT_Status* BT_DeviceStream(const char* device, int64_t* stream);
BT_Status* BT_DeviceOrderStream(const char* device, int64_t stream);

/* ---- Variables ----
 *
 * A variable is a BT_Tensor whose value can change, through the ops AssignVariableOp,
 * AssignAddVariableOp and AssignSubVariableOp or an optimizer. ReadVariableOp takes a snapshot, and
 * so does any op that gets a variable for a tensor. Its gradient is the sum over all its reads. It
 * copies a value whose memory is borrowed or exported. */

/* Tapes watch it when it is read. Ignored for dtypes without gradients. */
#define BT_VARIABLE_TRAINABLE 1U

BT_Status* BT_NewVariable(const BT_Tensor* initial_value, uint32_t flags, BT_Tensor** variable);
int32_t BT_TensorIsVariable(const BT_Tensor* tensor);
int32_t BT_TensorIsTrainable(const BT_Tensor* tensor);

/* 0 freezes the variable: tapes do not watch it by themselves, and optimizers leave it alone
 * whatever gradient they get. Any other value makes it trainable, which is an error for a dtype
 * without gradients. A traced function that depends on the setting is recorded again. */
BT_Status* BT_VariableSetTrainable(BT_Tensor* variable, int32_t trainable);
/* One that was only made without BT_VARIABLE_TRAINABLE is not frozen. */
int32_t BT_TensorIsFrozen(const BT_Tensor* tensor);

/* ---- Ops and their schemas ----
 *
 * A BT_Op, and all that it gives, is valid until the last context of its runtime goes. A later
 * release may give an op more dtypes, and more attributes: at the end, and with defaults. */

/* BT_NOT_FOUND unless this is an op's name or alias. */
BT_Status* BT_LookupOp(const BT_Context* context, const char* name, const BT_Op** op);

/* Sets `*count` to the number of ops, and lists them by name. With a NULL `ops` and a `capacity` of
 * 0 it only counts. */
BT_Status* BT_ListOps(const BT_Context* context, const BT_Op** ops, int64_t capacity,
                      int64_t* count);

const char* BT_OpName(const BT_Op* op);
const char* BT_OpSummary(const BT_Op* op);

/* Second names, such as "AddV2" for Add. */
int64_t BT_OpNumAliases(const BT_Op* op);
const char* BT_OpAlias(const BT_Op* op, int64_t index);

/* The op reads or changes state. */
#define BT_OP_STATEFUL 1U
/* The op broadcasts its inputs. Its gradients may have the broadcast shape: tapes sum them back. */
#define BT_OP_BROADCASTS 2U
/* The op's one output is a list, whose length BT_OpCountOutputs gives. */
#define BT_OP_OUTPUT_LIST 4U
uint32_t BT_OpFlags(const BT_Op* op);

/* The argument takes one or more consecutive inputs. All lists of a call are equally long. */
#define BT_INPUT_LIST 1U
/* The argument takes a variable. */
#define BT_INPUT_VARIABLE 2U

/* In a set of dtypes, bit `dtype` stands for that dtype. */
#define BT_DTYPE_BIT(dtype) ((uint64_t)1 << (dtype))

int64_t BT_OpNumInputs(const BT_Op* op);
const char* BT_OpInputName(const BT_Op* op, int64_t index);
uint64_t BT_OpInputDTypes(const BT_Op* op, int64_t index);
uint32_t BT_OpInputFlags(const BT_Op* op, int64_t index);
/* One line of documentation, or "". */
const char* BT_OpInputSummary(const BT_Op* op, int64_t index);
/* A bool, an int or a float, which a binding passes as a scalar tensor if its caller leaves the
 * input out. Of kind BT_ATTRIBUTE_DEFAULT if the input is required. BT_Execute takes every input.
 */
void BT_OpInputDefault(const BT_Op* op, int64_t index, BT_Attribute* value);

int64_t BT_OpNumAttributes(const BT_Op* op);
const char* BT_OpAttributeName(const BT_Op* op, int64_t index);
int64_t BT_OpAttributeKind(const BT_Op* op, int64_t index);
/* Of kind BT_ATTRIBUTE_DEFAULT if there is none, so that a caller must give a value. The dtype 0
 * stands for the one that the op's inputs decide. */
void BT_OpAttributeDefault(const BT_Op* op, int64_t index, BT_Attribute* value);
/* One line of documentation, or "". */
const char* BT_OpAttributeSummary(const BT_Op* op, int64_t index);
/* The legal values of a string. There are none if the schema does not list them. */
int64_t BT_OpAttributeNumChoices(const BT_Op* op, int64_t index);
const char* BT_OpAttributeChoice(const BT_Op* op, int64_t index, int64_t choice);

/* What an attribute stands for. A later release may add roles, and give one to a plain attribute.
 */
#define BT_ROLE_PLAIN 0
/* An axis of the first input, or a list of them. A negative one counts from the end. */
#define BT_ROLE_AXIS 1
/* Likewise for an axis that the op inserts, and that only its first output has. */
#define BT_ROLE_NEW_AXIS 2
/* The name of the device to run on, or "" for the context's. */
#define BT_ROLE_DEVICE 3
int32_t BT_OpAttributeRole(const BT_Op* op, int64_t index);

int64_t BT_OpNumOutputs(const BT_Op* op);
const char* BT_OpOutputName(const BT_Op* op, int64_t index);

/* How many tensors BT_Execute gives for such a call. */
BT_Status* BT_OpCountOutputs(const BT_Op* op, int64_t num_inputs, const BT_Attribute* attributes,
                             int64_t num_attributes, int64_t* num_outputs);

/* ---- Running ops ---- */

/* Runs `op`. Inputs and attributes are in the order of its schema, with lists laid out flat.
 * Attributes that are left off the end take their defaults. `num_outputs` must be exact.
 *
 * Bit i of `donated` promises that, whatever the result, you will do nothing more with input i but
 * release it. If yours is the only reference, a kernel may then reuse the memory. 0 is always
 * right. */
BT_Status* BT_Execute(BT_Context* context, const BT_Op* op, BT_Tensor* const* inputs,
                      int64_t num_inputs, uint64_t donated, const BT_Attribute* attributes,
                      int64_t num_attributes, BT_Tensor** outputs, int64_t num_outputs);

/* Likewise, but looks the op and its attributes up by name, and donates nothing. */
BT_Status* BT_ExecuteByName(BT_Context* context, const char* op_name, BT_Tensor* const* inputs,
                            int64_t num_inputs, const BT_NamedAttribute* attributes,
                            int64_t num_attributes, BT_Tensor** outputs, int64_t num_outputs);

/* ---- Indexing ---- */

#define BT_SUBSCRIPT_POSITION 1 /* `start`. A negative position counts from the end. */
#define BT_SUBSCRIPT_SLICE 2    /* Python's start:stop:step. `step` is not 0. */
#define BT_SUBSCRIPT_ELLIPSIS 3 /* Python's `...`: all axes that the other subscripts leave. */
#define BT_SUBSCRIPT_NEW_AXIS 4 /* Python's None: adds an axis of size 1. */
#define BT_SUBSCRIPT_TENSOR 5   /* `tensor`: uint8, int32 or int64 positions, or a bool mask. */
/* Likewise for a tensor that a binding has made of a list or an array of its own language. It is
 * read on the host, and its positions are checked as plain ones are. */
#define BT_SUBSCRIPT_ARRAY 6

/* The slice leaves this bound out, as `:stop` and `start:` do. */
#define BT_SLICE_OPEN_START 1U
#define BT_SLICE_OPEN_STOP 2U

/* Plain data that the caller fills in. `flags` is 0 except in a slice, and the other fields that a
 * kind does not name are ignored. */
typedef struct BT_Subscript {
  int32_t kind;
  uint32_t flags;
  int64_t start;
  int64_t stop;
  int64_t step;
  BT_Tensor* tensor;
} BT_Subscript;

/* What NumPy gives for `tensor[subscripts]`, from differentiable ops that run in `context`. Tensors
 * of positions broadcast, and those on the CPU are copied to the device of `tensor`. A mask is read
 * on the host, so it must not be traced. A scalar tensor beside other subscripts that select is
 * read too, unless it is traced, and then counts as a plain position.
 *
 * BT_OUT_OF_RANGE stands for NumPy's IndexError: a plain position is out of range, there are too
 * many subscripts or ellipses, a mask does not match its axes, or tensors do not broadcast. A
 * position in a BT_SUBSCRIPT_TENSOR that is out of range is BT_INVALID_ARGUMENT, as in a gather. */
BT_Status* BT_Index(BT_Context* context, BT_Tensor* tensor, const BT_Subscript* subscripts,
                    int64_t num_subscripts, BT_Tensor** result);

/* ---- Norms ----
 *
 * These take a floating or complex tensor or variable, give a real tensor, and run differentiable
 * ops in `context`. */

/* The reduced axes stay, with size 1. */
#define BT_NORM_KEEP_DIMS 1U

/* The sum of the moduli to the power `order` along `axes`, to the power 1 / `order`. An order of
 * INFINITY gives the greatest modulus, -INFINITY the least, and 0 the number that are not 0. Order
 * 2 along two axes is the Frobenius norm. */
BT_Status* BT_VectorNorm(BT_Context* context, BT_Tensor* tensor, double order, const int64_t* axes,
                         int64_t num_axes, uint32_t flags, BT_Tensor** norm);

/* For order 1, the greatest sum of moduli in a column of each matrix; for INFINITY, in a row. Their
 * negatives give the least. Orders 2 and -2 need singular values, and are BT_UNIMPLEMENTED. */
BT_Status* BT_MatrixNorm(BT_Context* context, BT_Tensor* tensor, double order, int64_t row_axis,
                         int64_t column_axis, uint32_t flags, BT_Tensor** norm);

/* ---- Image transforms ----
 *
 * These give rows of 8 for the op ImageProjectiveTransformV3. Each takes one floating item or a
 * batch of them, and runs differentiable ops in `context`. */

/* Turns images of this size anticlockwise about their centre. An item is an angle in radians. */
BT_Status* BT_RotationTransforms(BT_Context* context, BT_Tensor* angles, int64_t height,
                                 int64_t width, BT_Tensor** transforms);

/* Moves images right and down. An item is a pair (x, y) of pixels. */
BT_Status* BT_ShiftTransforms(BT_Context* context, BT_Tensor* shifts, BT_Tensor** transforms);

/* Magnifies images of this size about their centre. An item is a pair (x, y). */
BT_Status* BT_ScalingTransforms(BT_Context* context, BT_Tensor* factors, int64_t height,
                                int64_t width, BT_Tensor** transforms);

/* Does to images what `first` and then `second` would. One row goes with any number of them. */
BT_Status* BT_ComposeTransforms(BT_Context* context, BT_Tensor* first, BT_Tensor* second,
                                BT_Tensor** transforms);

/* ---- Tapes ---- */

/* The tape computes gradients any number of times, instead of once. */
#define BT_TAPE_PERSISTENT 1U
/* Reading a trainable variable does not watch it. */
#define BT_TAPE_WATCH_EXPLICITLY 2U

/* A tape that is recording. To nest tapes, give one tape's context as the next one's parent. */
BT_Status* BT_NewTape(BT_Context* parent, uint32_t flags, BT_Tape** tape);
void BT_ReleaseTape(BT_Tape* tape);

/* Runs ops in its parent, and records those with a watched input. An op without a registered
 * gradient fails in it. What the tape has saved lasts until both tape and context are gone. */
BT_Context* BT_TapeContext(BT_Tape* tape);

/* A context that runs ops in `parent` and records them on `tape`, stopped or not, for one more
 * thread to use beside the tape's own. The thread that is using the tape makes the first such call,
 * and any thread the later ones.
 *
 * A tape's home is the thread that last made, stopped or resumed it, or set its parent. If another
 * thread computes from a recorded tensor without recording, a derivative through the result fails.
 * So does one through a recorded tensor's assignment to a variable. StopGradient avoids both. */
BT_Status* BT_TapeShare(BT_Tape* tape, BT_Context* parent, BT_Context** context);

/* Has later ops on `tensor` recorded. Does nothing for a dtype without gradients. */
BT_Status* BT_TapeWatch(BT_Tape* tape, const BT_Tensor* tensor);

/* A stopped tape's context only passes ops on. BT_TapeGradient stops a one-shot tape for good. */
void BT_TapeStop(BT_Tape* tape);
void BT_TapeResume(BT_Tape* tape);
int32_t BT_TapeIsRecording(const BT_Tape* tape);

/* A source that is not watched, or reaches no target, gets zeros instead of NULL. */
#define BT_GRADIENT_UNCONNECTED_ZERO 1U

/* Sets `gradients[i]` to the gradient, with respect to `sources[i]`, of the sum of the targets'
 * elements weighted by `output_gradients`. That is NULL for ones, or has an entry per target, NULL
 * for zeros. The backward pass runs in `context`, which is of the tape's runtime; if that records,
 * the gradients can be differentiated in turn. Bad arguments do not use up a one-shot tape. */
BT_Status* BT_TapeGradient(BT_Tape* tape, BT_Context* context, BT_Tensor* const* targets,
                           BT_Tensor* const* output_gradients, int64_t num_targets,
                           BT_Tensor* const* sources, int64_t num_sources, uint32_t flags,
                           BT_Tensor** gradients);

/* The target is [b, y...], each source is [b, x...], and row i of the target depends only on row i
 * of the sources. The Jacobians are those of the rows, [b, y..., x...]. */
#define BT_JACOBIAN_BATCH 2U
/* If the sources have fewer elements than the target, and all have one real dtype, it takes a
 * forward pass per element of the sources instead. */
#define BT_JACOBIAN_BY_SHAPE 4U

/* Sets `jacobians[i]` to the gradient of each element of `target` with respect to `sources[i]`: a
 * tensor with the target's axes and then the source's. It takes a backward pass per element, and
 * counts as one call of BT_TapeGradient, whose flag it takes too. */
BT_Status* BT_TapeJacobian(BT_Tape* tape, BT_Context* context, BT_Tensor* target,
                           BT_Tensor* const* sources, int64_t num_sources, uint32_t flags,
                           BT_Tensor** jacobians);

/* ---- Forward mode ----
 *
 * An accumulator's context runs ops in its parent, and computes there the derivative of each result
 * along the tangents. It keeps one tangent per live tensor and no history. The rules for a tape's
 * context, on threads and on parents, hold for it too. */

/* Each primal is a distinct tensor or variable, and its tangent has its dtype and shape. */
BT_Status* BT_NewAccumulator(BT_Context* parent, BT_Tensor* const* primals,
                             BT_Tensor* const* tangents, int64_t num_primals,
                             BT_Accumulator** accumulator);
void BT_ReleaseAccumulator(BT_Accumulator* accumulator);
BT_Context* BT_AccumulatorContext(BT_Accumulator* accumulator);

/* A stopped accumulator's context only passes ops on. The tangents so far stay. */
void BT_AccumulatorStop(BT_Accumulator* accumulator);
void BT_AccumulatorResume(BT_Accumulator* accumulator);

/* The derivative of `target`. If that depends on no primal it is NULL, or zeros with
 * BT_GRADIENT_UNCONNECTED_ZERO. A gradient that failed on the way to it is reported here. */
BT_Status* BT_AccumulatorJvp(BT_Accumulator* accumulator, const BT_Tensor* target, uint32_t flags,
                             BT_Tensor** tangent);

/* ---- Traced functions ----
 *
 * A traced function records its body once for each signature, and from then on replays that. The
 * signature is the context's device, each tensor's dtype, shape and device, and each variable's
 * identity. Variables and random draws stay live, and tapes follow a replay as they would the body.
 * While it is recorded, a tensor that depends on an input, a variable or a draw is "traced": it has
 * no value, and to read it fails the call. So does using a tape or an accumulator from outside. */

/* Runs ops on `inputs` in `context`, and adds the results to `outputs`. Both end with the callback.
 * It may make variables when it first runs. It then runs once more, and must not make any. */
typedef BT_Status* (*BT_TraceCallback)(void* user_data, BT_Context* context,
                                       BT_Tensor* const* inputs, int64_t num_inputs,
                                       BT_TraceOutputs* outputs);

/* For the runtime of `context`. It keeps the traces that were used last, as many as the option
 * "max_traces" (int, 32) says. */
BT_Status* BT_NewTracedFunction(BT_Context* context, BT_TraceCallback body, void* user_data,
                                BT_Destructor destructor, const BT_NamedAttribute* options,
                                int64_t num_options, BT_TracedFunction** function);
void BT_ReleaseTracedFunction(BT_TracedFunction* function);

/* An input may be NULL. If an op fails, the updates before it have happened. */
BT_Status* BT_TracedFunctionCall(BT_TracedFunction* function, BT_Context* context,
                                 BT_Tensor* const* inputs, int64_t num_inputs,
                                 BT_TraceOutputs** outputs);

/* A list of results, since their number may depend on the signature. `tensor` may be NULL. */
BT_Status* BT_TraceOutputsAdd(BT_TraceOutputs* outputs, const BT_Tensor* tensor);
int64_t BT_TraceOutputsSize(const BT_TraceOutputs* outputs);
BT_Tensor* BT_TraceOutputsGet(const BT_TraceOutputs* outputs, int64_t index);
void BT_ReleaseTraceOutputs(BT_TraceOutputs* outputs);

/* Whether it is a traced tensor, or a variable while this thread runs a BT_TraceCallback. */
int32_t BT_TensorIsTraced(const BT_Tensor* tensor);

/* ---- Initializers: the first values of weights ---- */

/* `name` and its options. All have mean 0. The first six take the fans from a shape of [outputs,
 * inputs, window...].
 *   "GlorotUniform", "GlorotNormal", "HeUniform", "HeNormal", "LeCunUniform", "LeCunNormal"
 *   "Uniform": "limit" (float)
 *   "Normal":  "standard_deviation" (float) */
BT_Status* BT_NewInitializer(const char* name, const BT_NamedAttribute* options,
                             int64_t num_options, BT_Initializer** initializer);

/* Sets `*value` to a tensor of this dtype and shape, with ops that run in `context`. That and what
 * is stored are treated as in a BT_GradientCallback. */
typedef BT_Status* (*BT_InitializerCallback)(void* user_data, BT_Context* context, int32_t dtype,
                                             const int64_t* shape, int64_t rank, BT_Tensor** value);

BT_Status* BT_NewCustomInitializer(BT_Context* context, BT_InitializerCallback callback,
                                   void* user_data, BT_Destructor destructor,
                                   BT_Initializer** initializer);
void BT_ReleaseInitializer(BT_Initializer* initializer);

/* A first value for a variable of your own, from the context's random stream. */
BT_Status* BT_InitializerDraw(const BT_Initializer* initializer, BT_Context* context, int32_t dtype,
                              const int64_t* shape, int64_t rank, BT_Tensor** value);

/* ---- Layers ----
 *
 * These are the layers of the C++ API, whose variables have PyTorch's names and layouts. Channels
 * are the last axis of every input. */

/* `name` and its options, which are ints unless marked, and required unless they have a default.
 *   "Dense":      "inputs", "outputs", "bias" (bool, 1)
 *   "Embedding":  "count", "width"
 *   "Conv1D", "Conv2D", "Conv3D":
 *                 "inputs", "outputs", "window" (int list), "strides" (int list, ones), "padding"
 *                 ("VALID", or "SAME" or "EXPLICIT"), "explicit_paddings" (int list, before and
 *                 after each axis), "dilations" (int list, ones), "groups" (1), "bias" (bool, 1)
 *   "Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose":
 *                 the same, and "output_padding" (int list, zeros)
 *   "MultiHeadAttention": "width", "heads", "bias" (bool, 1)
 *   "Lstm", "Gru": "inputs", "width", "layers" (1), "bidirectional" (bool, 0), "dropout" (float,
 *                 0), "time_first" (bool, 0), "bias" (bool, 1)
 * Those draw their weights from the context's random stream, or with the option "seed" from one of
 * their own. `initializer` may be NULL for their default. It must be NULL for the rest:
 *   "LayerNorm":  "shape" (int list), "epsilon" (float, 1e-5)
 *   "RmsNorm":    "shape" (int list), "epsilon" (float, 1e-6)
 *   "GroupNorm":  "groups", "channels", "epsilon" (float, 1e-5)
 *   "BatchNorm":  "channels", "momentum" (float, 0.1), "epsilon" (float, 1e-5)
 *   "KeyValueCache": "batch", "heads", "capacity", "depth", "value_depth" (as "depth")
 * All take "dtype" (dtype, float32), and make their variables on the context's device. */
BT_Status* BT_NewLayer(BT_Context* context, const char* name, const BT_NamedAttribute* options,
                       int64_t num_options, const BT_Initializer* initializer, BT_Layer** layer);
void BT_ReleaseLayer(BT_Layer* layer);

/* A layer has one input, no options and one output, apart from these. An input in brackets may be
 * NULL, or be left off the end, and so may any output but the first.
 *   "BatchNorm":          the option "training" (bool)
 *   "MultiHeadAttention": query, [key, value], [mask]; the options "causal" (bool, 0), "scale"
 *                         (float, 1 / sqrt(depth)), "causal_alignment" and "dropout" (float, 0)
 *   "KeyValueCache":      query, key, value, [mask]; the same options, and "positions_first" (bool,
 *                         0). It appends the key and the value, and attends to all that it holds.
 *                         Calls on one cache must not overlap
 *   "Lstm":               input, [lengths], [h0], [c0]; the option "training" (bool), which a layer
 *                         with dropout requires; the outputs y, h and c
 *   "Gru":                likewise, without c0 and c */
BT_Status* BT_LayerCall(const BT_Layer* layer, BT_Context* context, BT_Tensor* const* inputs,
                        int64_t num_inputs, const BT_NamedAttribute* options, int64_t num_options,
                        BT_Tensor** outputs, int64_t num_outputs);

/* Adds the layer's variables to `model`, as "NAME.weight" and so on, or as "weight" if `name` is
 * empty. It is an error if `model` has one of those names already. */
BT_Status* BT_LayerCollect(const BT_Layer* layer, const char* name, BT_TensorMap* model);

/* A layer like this one, which has `variables` in the place of its own of those names, and shares
 * the others. Each has the dtype and shape of the one that it replaces. This ties weights. */
BT_Status* BT_LayerWithVariables(const BT_Layer* layer, const BT_TensorMap* variables,
                                 BT_Layer** result);

/* Has a "KeyValueCache" forget all but its first `length` positions, which is an integer scalar.
 * Its variable "length" says how many it holds. */
BT_Status* BT_KeyValueCacheTruncate(const BT_Layer* cache, BT_Context* context,
                                    const BT_Tensor* length);

/* ---- Optimizers ---- */

/* `name` and its options, which are floats unless marked. The formulas are PyTorch's.
 *   "Sgd":   "learning_rate" (0.01), "momentum" (0), "nesterov" (bool, 0), "weight_decay" (0),
 *            "max_gradient_norm" (infinity), to which a step clips as BT_ClipByGlobalNorm does
 *   "Adam":  "learning_rate" (0.001), "beta1" (0.9), "beta2" (0.999), "epsilon" (1e-8),
 *            "weight_decay" (0), "max_gradient_norm" (infinity), "lazy" (bool, 0), with which a
 *            step changes only the rows that were looked up, as PyTorch's SparseAdam does
 *   "AdamW": as Adam, but "weight_decay" (0.01) is decoupled from the gradient
 *   "RmsProp": "learning_rate" (0.01), "alpha" (0.99), "epsilon" (1e-8), "weight_decay" (0),
 *            "momentum" (0), "centered" (bool, 0), "max_gradient_norm" (infinity)
 *   "ExponentialMovingAverage": "decay" (0.999), "warm_up" (bool, 0); see BT_AverageUpdate
 *   "Lbfgs": "history_size" (int, 10), "max_iterations" (int, 20), "gradient_tolerance" (1e-7)
 * The optimizer's state is made in `context`. A variable that is listed twice is updated once. An
 * option that is out of range fails either this call or each step. */
BT_Status* BT_NewOptimizer(BT_Context* context, const char* name, BT_Tensor* const* variables,
                           int64_t num_variables, const BT_NamedAttribute* options,
                           int64_t num_options, BT_Optimizer** optimizer);
void BT_ReleaseOptimizer(BT_Optimizer* optimizer);

/* Adds variables that the optimizer does not have yet, as its next group; those that it was made
 * with are group 0. One clipping norm and one step cover all groups. `options` take the place of
 * the optimizer's, but for "max_gradient_norm", and so does `schedule` unless it is NULL. A group
 * with a "learning_rate" has it in the state as "group.k.learning_rate"; any other follows the
 * optimizer's. No other thread may use the optimizer meanwhile, and the names of its state last
 * only until then. */
BT_Status* BT_OptimizerAddGroup(BT_Optimizer* optimizer, BT_Context* context,
                                BT_Tensor* const* variables, int64_t num_variables,
                                const BT_NamedAttribute* options, int64_t num_options,
                                const BT_Schedule* schedule);

/* Takes a gradient per variable, group by group. One that is frozen or has NULL is left alone. A
 * step that fails changes nothing. It fails if all are left alone, if a variable has two that
 * differ, if it clips and their norm is not finite, or if a schedule's rate is negative or not
 * finite. On a GPU, the last three errors come from the next read. */
BT_Status* BT_OptimizerStep(BT_Optimizer* optimizer, BT_Context* context,
                            BT_Tensor* const* gradients, int64_t num_gradients);

/* An error unless it is finite and not negative. */
BT_Status* BT_OptimizerSetLearningRate(BT_Optimizer* optimizer, BT_Context* context,
                                       double learning_rate);

/* Likewise for a group, which must have been given a "learning_rate". */
BT_Status* BT_OptimizerSetGroupLearningRate(BT_Optimizer* optimizer, BT_Context* context,
                                            int64_t group, double learning_rate);

/* A variable that holds a float64 scalar, without any schedule's factor. NULL for an Lbfgs or an
 * ExponentialMovingAverage. */
BT_Tensor* BT_OptimizerLearningRate(const BT_Optimizer* optimizer);

/* The optimizer's state, under stable names; "variable.i" is the updated variable itself, which a
 * checkpoint looks up in the model. With these and the model, training goes on bit for bit. */
int64_t BT_OptimizerStateSize(const BT_Optimizer* optimizer);
const char* BT_OptimizerStateName(const BT_Optimizer* optimizer, int64_t index);
BT_Tensor* BT_OptimizerStateVariable(const BT_Optimizer* optimizer, int64_t index);

/* An ExponentialMovingAverage keeps "variable.i.average" for each variable, which starts as its
 * value. An update adds (1 - decay) * (variable - average). With "warm_up", the decay after n
 * updates is at most (1 + n) / (10 + n). A swap has each variable trade values with its average,
 * and updates fail until the next swap. Both change all variables or none. */
BT_Status* BT_AverageUpdate(BT_Optimizer* average, BT_Context* context);
BT_Status* BT_AverageSwap(BT_Optimizer* average, BT_Context* context);

/* Sets `*loss` to a floating-point scalar, with ops that run in `context`. That and what is stored
 * are treated as in a BT_GradientCallback. */
typedef BT_Status* (*BT_LossCallback)(void* user_data, BT_Context* context, BT_Tensor** loss);

typedef struct BT_LbfgsResult {
  double loss;         /* At the variables' new values. */
  int64_t iterations;  /* At most "max_iterations". */
  int64_t evaluations; /* Calls of the callback. */
  int64_t converged;   /* 1 if the gradient is within the tolerance. */
  int64_t reserved[4]; /* The library's own. */
} BT_LbfgsResult;

/* The step of an Lbfgs, which runs the callback under a tape as often as its line searches need.
 * `context` is of the runtime that the optimizer was made in. One thread at a time may step it. A
 * step that fails restores the variables. */
BT_Status* BT_LbfgsStep(BT_Optimizer* optimizer, BT_Context* context, BT_LossCallback callback,
                        void* user_data, BT_LbfgsResult* result);

/* 1 if the gradient is not within the tolerance, but no step along it lowers the loss. */
int32_t BT_LbfgsIsStuck(const BT_LbfgsResult* result);

/* Sets `*norm` to the Euclidean norm of all elements of `gradients`, a float64 scalar, and
 * `clipped[i]` to `gradients[i]` times max_norm / max(norm, max_norm). NULL stays NULL. `max_norm`
 * is positive, and infinity only measures. `variables` is NULL, or says whose each gradient is, so
 * that one that is listed twice counts once. It waits for no device. If the norm is not finite,
 * the factor is 0, so that a NaN spreads to no other element: skip the step then. */
BT_Status* BT_ClipByGlobalNorm(BT_Context* context, BT_Tensor* const* gradients,
                               BT_Tensor* const* variables, int64_t count, double max_norm,
                               BT_Tensor** clipped, BT_Tensor** norm);

/* ---- Schedules: a factor on the learning rate, from the number of steps so far ---- */

/* `name` and its options. Each starts at 1.
 *   "Linear", "Cosine":    go to "final_factor" (float, 0) over "steps" (int), and stay there
 *   "Exponential", "Step": multiply by "factor" (float) every "steps" (int), smoothly or at once
 *   "MultiStep":           multiplies by "factor" (float) at each of "boundaries" (int list)
 *   "Constant":            stays at 1
 * All take "warmup_steps" (int, 0), which come first and rise along a line from 0. */
BT_Status* BT_NewSchedule(BT_Context* context, const char* name, const BT_NamedAttribute* options,
                          int64_t num_options, BT_Schedule** schedule);

/* Sets `*factor` to a scalar, with ops that run in `context`. That and what is stored are treated
 * as in a BT_GradientCallback. An optimizer passes a float64 scalar as `step`. */
typedef BT_Status* (*BT_ScheduleCallback)(void* user_data, BT_Context* context, BT_Tensor* step,
                                          BT_Tensor** factor);

/* `user_data` is destroyed once the schedule and all optimizers that use it are gone. */
BT_Status* BT_NewCustomSchedule(BT_Context* context, BT_ScheduleCallback callback, void* user_data,
                                BT_Destructor destructor, BT_Schedule** schedule);
void BT_ReleaseSchedule(BT_Schedule* schedule);

/* BT_NewSchedule's take any real tensor, and give a float64 one of its shape. */
BT_Status* BT_ScheduleFactor(const BT_Schedule* schedule, BT_Context* context,
                             const BT_Tensor* step, BT_Tensor** factor);

/* As BT_NewOptimizer, but a step's rate is "learning_rate" times the schedule's factor. The state
 * counts the steps that succeed, in "schedule_step". */
BT_Status* BT_NewScheduledOptimizer(BT_Context* context, const char* name,
                                    BT_Tensor* const* variables, int64_t num_variables,
                                    const BT_NamedAttribute* options, int64_t num_options,
                                    const BT_Schedule* schedule, BT_Optimizer** optimizer);

/* ---- Files ----
 *
 * Saving is atomic: after an error or a crash the file is as it was, and after success it is on the
 * disk. Loading gives BT_NOT_FOUND if there is no file, and BT_DATA_LOSS if it is damaged. Integer
 * types that are no dtype here are widened. */

/* Tensors or variables by name, and metadata: text by key. Setting an entry again replaces it.
 * While one thread changes a map, no other may use it. What a map gives lasts until that entry
 * changes. */
BT_Status* BT_NewTensorMap(BT_TensorMap** map);
void BT_ReleaseTensorMap(BT_TensorMap* map);

BT_Status* BT_TensorMapSet(BT_TensorMap* map, const char* name, BT_Tensor* tensor);
int64_t BT_TensorMapSize(const BT_TensorMap* map);
const char* BT_TensorMapName(const BT_TensorMap* map, int64_t index);
/* NULL if there is no such name. */
BT_Tensor* BT_TensorMapGet(const BT_TensorMap* map, const char* name);

BT_Status* BT_TensorMapSetMetadata(BT_TensorMap* map, const char* key, const char* value);
int64_t BT_TensorMapMetadataSize(const BT_TensorMap* map);
const char* BT_TensorMapMetadataKey(const BT_TensorMap* map, int64_t index);
/* NULL if there is no such key. */
const char* BT_TensorMapGetMetadata(const BT_TensorMap* map, const char* key);

/* Load reads a file, and Parse a file's contents, to the context's device. The path of a
 * safetensors file may also be that of an index of shards, such as model.safetensors.index.json. */
BT_Status* BT_LoadSafetensors(BT_Context* context, const char* path, BT_TensorMap** map);
BT_Status* BT_ParseSafetensors(BT_Context* context, const void* data, int64_t num_bytes,
                               BT_TensorMap** map);
BT_Status* BT_SaveSafetensors(const char* path, const BT_TensorMap* map);

BT_Status* BT_LoadNpy(BT_Context* context, const char* path, BT_Tensor** tensor);
BT_Status* BT_ParseNpy(BT_Context* context, const void* data, int64_t num_bytes,
                       BT_Tensor** tensor);
BT_Status* BT_SaveNpy(const char* path, const BT_Tensor* tensor);

/* NumPy's archives of named arrays, compressed or not. They hold no metadata. */
BT_Status* BT_LoadNpz(BT_Context* context, const char* path, BT_TensorMap** map);
BT_Status* BT_ParseNpz(BT_Context* context, const void* data, int64_t num_bytes,
                       BT_TensorMap** map);
BT_Status* BT_SaveNpz(const char* path, const BT_TensorMap* map);

/* Leaves alone the variables for which there is no value. */
#define BT_LOAD_ALLOW_MISSING 1U
/* Ignores the values for which there is no variable. */
#define BT_LOAD_ALLOW_EXTRA 2U

/* These give each variable of `model` the value of its name, from a map, or from a safetensors or
 * .npz file. That has its shape, and its dtype or a narrower floating one. A variable under several
 * names needs a value under one. An error lists every name at fault, and changes no variable. With
 * any flags, it is an error if no name matches. */
BT_Status* BT_AssignWeights(BT_Context* context, const BT_TensorMap* model,
                            const BT_TensorMap* values, uint32_t flags);
BT_Status* BT_LoadWeights(BT_Context* context, const char* path, const BT_TensorMap* model,
                          uint32_t flags);

/* Likewise, and they replace the metadata of `skipped` with the names that `flags` let them pass
 * over, each with the value "missing" or "extra". `skipped` may be one of the other maps. */
BT_Status* BT_AssignMatchingWeights(BT_Context* context, const BT_TensorMap* model,
                                    const BT_TensorMap* values, uint32_t flags,
                                    BT_TensorMap* skipped);
BT_Status* BT_LoadMatchingWeights(BT_Context* context, const char* path, const BT_TensorMap* model,
                                  uint32_t flags, BT_TensorMap* skipped);

/* A checkpoint holds the variables of `model` and `optimizer`, the metadata of `metadata`, and the
 * context's random state. The last two maps may be NULL, and `metadata` may be one of the others.
 * Loading restores all of those or none. A changed byte is BT_DATA_LOSS, and a newer format is
 * BT_UNIMPLEMENTED. */
BT_Status* BT_SaveCheckpoint(BT_Context* context, const char* path, const BT_TensorMap* model,
                             const BT_TensorMap* optimizer, const BT_TensorMap* metadata);
BT_Status* BT_LoadCheckpoint(BT_Context* context, const char* path, const BT_TensorMap* model,
                             const BT_TensorMap* optimizer, BT_TensorMap* metadata);

/* ---- Ops and gradients of your own ---- */

/* A BT_Call describes one call of an op to a callback, and is valid until that returns. Lists are
 * laid out flat, and attributes are in the schema's order with the defaults filled in. */
int64_t BT_CallNumInputs(const BT_Call* call);
int64_t BT_CallNumOutputs(const BT_Call* call);
int64_t BT_CallNumAttributes(const BT_Call* call);
void BT_CallAttribute(const BT_Call* call, int64_t index, BT_Attribute* value);

/* A shape rule may use only an input's dtype and shape, and gets no outputs; a kernel may use only
 * an output's. A gradient gets the tensors that it was registered as saving. The rest are NULL. */
BT_Tensor* BT_CallInput(const BT_Call* call, int64_t index);
BT_Tensor* BT_CallOutput(const BT_Call* call, int64_t index);

/* For a shape rule: gives an output its dtype and shape. */
BT_Status* BT_CallSetOutput(BT_Call* call, int64_t index, int32_t dtype, const int64_t* shape,
                            int64_t rank);

/* For a kernel: the host memory of an input, and the uninitialised memory of an output. */
const void* BT_CallInputData(const BT_Call* call, int64_t index);
void* BT_CallOutputData(BT_Call* call, int64_t index);

/* For a gradient: 0 if nobody will read this input's gradient. */
int32_t BT_CallNeedsGradient(const BT_Call* call, int64_t index);

/* A shape rule, which checks a call and sets every output, or a kernel, which writes every output.
 * The call matches the schema. Any tensor may be empty. */
typedef BT_Status* (*BT_OpCallback)(void* user_data, BT_Call* call);

/* The op is linear in all inputs with this flag together, as a sum is. Forward mode lets a
 * gradient's upstream gradient pass through an op only by such inputs. */
#define BT_INPUT_LINEAR 4U
/* The op is linear in each of those inputs alone instead, as a product is. */
#define BT_OP_LINEAR_IN_EACH 8U

/* Collects a schema. `flags` may hold BT_OP_STATEFUL, BT_OP_BROADCASTS and BT_OP_LINEAR_IN_EACH,
 * and an input's may hold BT_INPUT_LIST and BT_INPUT_LINEAR. `default_value` is NULL for an
 * attribute that a caller must give. */
BT_Status* BT_NewOpBuilder(const char* name, const char* summary, uint32_t flags,
                           BT_OpBuilder** builder);
void BT_ReleaseOpBuilder(BT_OpBuilder* builder);
BT_Status* BT_OpBuilderAddInput(BT_OpBuilder* builder, const char* name, uint64_t dtypes,
                                uint32_t flags);
BT_Status* BT_OpBuilderAddAttribute(BT_OpBuilder* builder, const char* name, int64_t kind,
                                    const BT_Attribute* default_value);
BT_Status* BT_OpBuilderAddOutput(BT_OpBuilder* builder, const char* name);

/* Adds an op with a copy of the builder's schema; BT_ALREADY_EXISTS if the name is taken. With a
 * NULL `shape_rule`, the one output has the first input's dtype and shape. `op` may be NULL.
 * `user_data` is destroyed with the runtime, so it must own no context of that. */
BT_Status* BT_RegisterOp(BT_Context* context, const BT_OpBuilder* builder, BT_OpCallback shape_rule,
                         BT_OpCallback cpu_kernel, void* user_data, BT_Destructor destructor,
                         const BT_Op** op);

/* Computes the gradients of the inputs of `call` with ops that run in `context`, which makes them
 * differentiable. There is one of `output_gradients` per output and one of `input_gradients`, which
 * arrive NULL, per input. In both NULL means zero. What is stored is given up on failure too.
 * `context` may be retained, but ops fail in it once the callback has returned. */
typedef BT_Status* (*BT_GradientCallback)(void* user_data, BT_Context* context, const BT_Call* call,
                                          BT_Tensor* const* output_gradients,
                                          BT_Tensor** input_gradients);

/* Takes the place of any gradient that the op has, which is otherwise BT_ALREADY_EXISTS. */
#define BT_REGISTER_REPLACE 1U

/* A tape keeps input or output i for `gradient` if bit i of its mask is set; bit 63 also stands for
 * all later ones. `user_data` is destroyed with the runtime, so it must own no context of that. */
BT_Status* BT_RegisterGradient(BT_Context* context, const char* op_name, uint64_t saved_inputs,
                               uint64_t saved_outputs, uint32_t flags, BT_GradientCallback gradient,
                               void* user_data, BT_Destructor destructor);

/* Lets the op run under a tape, which takes its outputs for constants. */
BT_Status* BT_RegisterNotDifferentiable(BT_Context* context, const char* op_name);

/* ---- The gradient checker ---- */

/* Sets each of `outputs` from `inputs`, with ops that run in `context`. That and what is stored are
 * treated as in a BT_GradientCallback. */
typedef BT_Status* (*BT_Function)(void* user_data, BT_Context* context, BT_Tensor* const* inputs,
                                  int64_t num_inputs, BT_Tensor** outputs, int64_t num_outputs);

/* Compares the whole Jacobian of `function` with central differences, so use small tensors. A wrong
 * gradient is no error: it gives a report that has not passed. The options are:
 *   "order" (int, 1): 2 also checks the gradient's own gradient.
 *   "watched_inputs" (int list): their positions; by default all that are floating.
 *   "tolerance" (float): the relative error; by default 1e-3 in single precision and else 1e-7. */
BT_Status* BT_CheckGradients(BT_Context* context, BT_Function function, void* user_data,
                             BT_Tensor* const* inputs, int64_t num_inputs, int64_t num_outputs,
                             const BT_NamedAttribute* options, int64_t num_options,
                             BT_CheckReport** report);
void BT_ReleaseCheckReport(BT_CheckReport* report);

int32_t BT_CheckReportPassed(const BT_CheckReport* report);
const char* BT_CheckReportText(const BT_CheckReport* report);

/* "num_compared" (int) and, of the worst element, "order", "input", "output" (ints), "input_index",
 * "output_index" (int lists), "input_is_imag", "output_is_imag" (bools), "analytic", "numeric" and
 * "allowed_error" (floats). Any other name gives the kind BT_ATTRIBUTE_DEFAULT. */
void BT_CheckReportField(const BT_CheckReport* report, const char* name, BT_Attribute* value);

/* ---- Diagnosis ---- */

/* Writes the line of the user's program that is running, such as "model.py:12", with a zero byte,
 * to the `capacity` bytes at `text`, which arrive as zeros. An error fails the op. */
typedef BT_Status* (*BT_LocationCallback)(void* user_data, char* text, int64_t capacity);

/* A context that runs ops in `parent`, and fails one with BT_INVALID_ARGUMENT if it gives NaN, or
 * an infinity that was not among its inputs. The message names the op and the location that
 * `locate`, which may be NULL, gave for it. A backward pass that runs in the context is checked
 * too, and names the forward op and its location, whether the tape is above or below the check. */
BT_Status* BT_NewNumericsCheck(BT_Context* parent, BT_LocationCallback locate, void* user_data,
                               BT_Destructor destructor, BT_Context** check);

/* What a tape has recorded, in Graphviz's DOT language. BT_FAILED_PRECONDITION for a one-shot tape
 * that has computed its gradients. */
BT_Status* BT_TapeToGraphviz(BT_Tape* tape, BT_String** dot);

/* A profiler's context runs ops in `parent` and times them, waiting for a GPU before and after
 * each. Its table counts all of them, and its trace has as many as the option "max_events" (int,
 * 100000) says. */
BT_Status* BT_NewProfiler(BT_Context* parent, const BT_NamedAttribute* options, int64_t num_options,
                          BT_Profiler** profiler);
void BT_ReleaseProfiler(BT_Profiler* profiler);
BT_Context* BT_ProfilerContext(BT_Profiler* profiler);

/* From then on the context only passes ops on. */
void BT_ProfilerStop(BT_Profiler* profiler);

/* Text with a line per op and pass; and JSON with an event per op, for Perfetto or Chrome. */
BT_Status* BT_ProfilerTable(const BT_Profiler* profiler, BT_String** table);
BT_Status* BT_ProfilerChromeTrace(const BT_Profiler* profiler, BT_String** json);

/* ---- Derivatives of a function ----
 *
 * Each calls `function` once, for one output, in a context that wraps `context`. All inputs are
 * floating-point or complex, and one that does not reach the output gets zeros. `value` gets the
 * output, and may be NULL. */

/* Per input, the gradient of the output's elements weighted by `cotangent`, or by ones if that is
 * NULL. */
BT_Status* BT_Vjp(BT_Context* context, BT_Function function, void* user_data,
                  BT_Tensor* const* inputs, int64_t num_inputs, const BT_Tensor* cotangent,
                  BT_Tensor** value, BT_Tensor** gradients);

/* The output's derivative along `tangents`, of which there is one per input, in forward mode. */
BT_Status* BT_Jvp(BT_Context* context, BT_Function function, void* user_data,
                  BT_Tensor* const* inputs, BT_Tensor* const* tangents, int64_t num_inputs,
                  BT_Tensor** value, BT_Tensor** tangent);

/* Per input, as BT_TapeJacobian with BT_JACOBIAN_BY_SHAPE. */
BT_Status* BT_Jacobian(BT_Context* context, BT_Function function, void* user_data,
                       BT_Tensor* const* inputs, int64_t num_inputs, BT_Tensor** jacobians);

/* `hessians[i * num_inputs + j]` is the Jacobian of input i's gradient with respect to input j. */
BT_Status* BT_Hessian(BT_Context* context, BT_Function function, void* user_data,
                      BT_Tensor* const* inputs, int64_t num_inputs, BT_Tensor** hessians);

/* ---- Blocks: custom gradients and recomputation ----
 *
 * Run some ops in a block's context, and then finish it with their values and a callback. The rules
 * for a tape's context, on threads and on parents, hold for it too. */

/* The callback is the gradient. It gets one upstream gradient per value, zeros where none arrived.
 * It gives one gradient per input, NULL for zero, and then one per variable, which must not be
 * NULL. The block may run ops that have no gradient. If it uses any other tensor from outside, a
 * backward pass that needs the gradient of that fails. */
#define BT_BLOCK_CUSTOM_GRADIENT 1
/* Tapes keep only what goes into the block, and its gradient replays its ops. The callback is never
 * called, and may be NULL. Variables and tensors from outside get their gradients, at the values
 * that they had. A replay has the same random draws, and updates no variable. */
#define BT_BLOCK_RECOMPUTED 2

BT_Status* BT_NewBlock(BT_Context* parent, int32_t kind, BT_Tensor* const* inputs,
                       int64_t num_inputs, BT_Block** block);
void BT_ReleaseBlock(BT_Block* block);
BT_Context* BT_BlockContext(BT_Block* block);

/* The trainable variables that a block with a custom gradient has read, in order. */
int64_t BT_BlockNumVariables(const BT_Block* block);
BT_Tensor* BT_BlockVariable(const BT_Block* block, int64_t index);

/* Whether this thread has read on the host an input of an unfinished block with a custom gradient,
 * or a tensor that the block made. A number that the gradient then brings from the host may depend
 * on the inputs, so it rules out higher derivatives. Before finishing the block, call
 * BT_BlockTrustHostNumbers to promise that no such number does. */
int32_t BT_BlockHasReadOnHost(const BT_Block* block);
void BT_BlockTrustHostNumbers(BT_Block* block);

/* Sets `outputs` to `values` with the block's gradient; use those from here on. The context then
 * only passes ops on. `user_data` lasts while a tape may need it, so it must own no such tape. */
BT_Status* BT_BlockFinish(BT_Block* block, BT_Tensor* const* values, int64_t num_values,
                          BT_Function function, void* user_data, BT_Destructor destructor,
                          BT_Tensor** outputs);

#ifdef __cplusplus
} /* extern "C" */
#endif

/* NOLINTEND(modernize-*) */

#endif /* BACKTAPE_C_C_API_H_ */
