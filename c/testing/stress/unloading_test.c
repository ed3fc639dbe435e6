/* Opens the shared library, computes on another thread, and closes it while that thread lives. */

#define _POSIX_C_SOURCE 200809L /* NOLINT(readability-identifier-naming) */

#include <backtape/c_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { kSide = 256, kRounds = 20 };

static void* library;
static pthread_barrier_t barrier;
static float ones[kSide * kSide];

/* Declares `name_` as the function `name` of the library. */
#define FIND(name)                                   \
  __typeof__(&(name)) name##_;                       \
  void* const name##_symbol = dlsym(library, #name); \
  memcpy(&name##_, &name##_symbol, sizeof(name##_))

/* Whether a product that uses the pool of threads comes out right. */
static int Multiplies(void) {
  FIND(BT_NewContext);
  FIND(BT_ContextSetNumThreads);
  FIND(BT_NewTensor);
  FIND(BT_ExecuteByName);
  FIND(BT_TensorCopyTo);
  FIND(BT_ReleaseTensor);
  FIND(BT_ReleaseContext);
  static float values[kSide * kSide];
  const int64_t shape[] = {kSide, kSide};
  BT_Context* context = NULL;
  BT_Tensor* inputs[2] = {NULL, NULL};
  BT_Tensor* product = NULL;
  int failed = BT_NewContext_(NULL, 0, &context) || BT_ContextSetNumThreads_(context, 3) ||
               BT_NewTensor_(BT_FLOAT32, shape, 2, ones, sizeof(ones), &inputs[0]);
  inputs[1] = inputs[0];
  failed = failed || BT_ExecuteByName_(context, "MatMul", inputs, 2, NULL, 0, &product, 1) ||
           BT_TensorCopyTo_(product, values, sizeof(values));
  BT_ReleaseTensor_(inputs[0]);
  BT_ReleaseTensor_(product);
  BT_ReleaseContext_(context);
  return !failed && values[kSide * kSide - 1] == kSide;
}

/* The thread's cache of memory is freed when it exits, so the library must stay mapped. */
static void* Work(void* is_right) {
  *(int*)is_right = Multiplies();
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 2 || pthread_barrier_init(&barrier, NULL, 2) != 0) return 2;
  for (int i = 0; i < kSide * kSide; ++i) ones[i] = 1;
  for (int round = 0; round < kRounds; ++round) {
    pthread_t thread;
    int is_right = 0;
    library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
    if (pthread_create(&thread, NULL, Work, &is_right) != 0) return 2;
    pthread_barrier_wait(&barrier);
    const int is_closed = dlclose(library) == 0;
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    if (!is_right || !is_closed) {
      fprintf(stderr, "round %d failed\n", round);
      return 1;
    }
  }
  return 0;
}
