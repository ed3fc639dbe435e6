/* Fits a small network to y = x0 * x1 through the C API alone, and checks the loss.
 *
 * Usage: train_from_c [CHECKPOINT [LAST_STEP]]
 *
 * It resumes from CHECKPOINT if that exists, and saves to it as it goes. */

#include <backtape/c_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSide = 8, kPoints = kSide * kSide, kHidden = 16, kWeights = 3, kSteps = 500 };

/* Predicting zero everywhere has a loss of 0.18. */
static const float kGoodLoss = 1e-3F;

static void Check(BT_Status* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", BT_StatusMessage(status));
  BT_ReleaseStatus(status);
  exit(EXIT_FAILURE);
}

static BT_Attribute IntList(const int64_t* values, int64_t length) {
  return (BT_Attribute){.kind = BT_ATTRIBUTE_INT_LIST, .length = length, .value.integers = values};
}

/* Replaces `*x` by the op's result on it and, unless they are NULL, `y` and `attribute`. The old
 * tensor is donated, so its memory can hold the new one. */
static void Apply(BT_Context* context, const char* name, BT_Tensor** x, BT_Tensor* y,
                  const BT_Attribute* attribute) {
  BT_Tensor* inputs[] = {*x, y};
  const BT_Op* op;
  Check(BT_LookupOp(context, name, &op));
  Check(BT_Execute(context, op, inputs, y ? 2 : 1, 1, attribute, attribute ? 1 : 0, x, 1));
  BT_ReleaseTensor(inputs[0]);
}

static BT_Tensor* NewWeight(BT_Context* context, int64_t rows, int64_t columns) {
  const int64_t sizes[] = {rows, columns};
  const BT_Attribute shape = IntList(sizes, 2);
  BT_Tensor *value = BT_ContextRandomState(context), *weight;
  BT_RetainTensor(value);
  Apply(context, "NextRandomKey", &value, NULL, NULL);
  Apply(context, "KeyedRandomNormal", &value, NULL, &shape);
  Check(BT_NewVariable(value, BT_VARIABLE_TRAINABLE, &weight));
  BT_ReleaseTensor(value);
  return weight;
}

static void MakeData(BT_Tensor** x, BT_Tensor** y) {
  const int64_t x_shape[] = {kPoints, 2}, y_shape[] = {kPoints, 1};
  float points[kPoints][2], products[kPoints];
  for (int i = 0; i < kPoints; ++i) {
    const int row = i / kSide, column = i % kSide;
    points[i][0] = 2.0F * (float)row / (kSide - 1) - 1;
    points[i][1] = 2.0F * (float)column / (kSide - 1) - 1;
    products[i] = points[i][0] * points[i][1];
  }
  Check(BT_NewTensor(BT_FLOAT32, x_shape, 2, points, sizeof points, x));
  Check(BT_NewTensor(BT_FLOAT32, y_shape, 2, products, sizeof products, y));
}

/* The mean of (tanh(x w0 + w1) w2 - y)^2. */
static BT_Tensor* Loss(BT_Context* context, BT_Tensor* x, BT_Tensor* y, BT_Tensor* const* weights) {
  const int64_t both[] = {0, 1};
  const BT_Attribute axes = IntList(both, 2);
  BT_RetainTensor(x);
  Apply(context, "MatMul", &x, weights[0], NULL);
  Apply(context, "Add", &x, weights[1], NULL);
  Apply(context, "Tanh", &x, NULL, NULL);
  Apply(context, "MatMul", &x, weights[2], NULL);
  Apply(context, "Sub", &x, y, NULL);
  Apply(context, "Square", &x, NULL, NULL);
  Apply(context, "Mean", &x, NULL, &axes);
  return x;
}

/* What a checkpoint holds, by name. The context's random state goes along by itself. */
typedef struct {
  BT_TensorMap *model, *optimizer;
} State;

static State NameState(BT_Tensor* const* weights, const BT_Optimizer* optimizer) {
  const char* const names[kWeights] = {"hidden.weight", "hidden.bias", "output.weight"};
  State state;
  Check(BT_NewTensorMap(&state.model));
  Check(BT_NewTensorMap(&state.optimizer));
  for (int i = 0; i < kWeights; ++i) Check(BT_TensorMapSet(state.model, names[i], weights[i]));
  for (int64_t i = 0; i < BT_OptimizerStateSize(optimizer); ++i) {
    Check(BT_TensorMapSet(state.optimizer, BT_OptimizerStateName(optimizer, i),
                          BT_OptimizerStateVariable(optimizer, i)));
  }
  return state;
}

static long ParseStep(const char* text) {
  char* end = NULL;
  const long step = text != NULL ? strtol(text, &end, 10) : -1;
  if (step < 0 || end == text || *end != '\0') {
    Check(BT_NewStatus(BT_INVALID_ARGUMENT, "a step must be a whole number", NULL, NULL));
  }
  return step;
}

/* Returns the number of steps that have been taken. */
static long Resume(BT_Context* context, const char* path, State state) {
  BT_Status* status = BT_LoadCheckpoint(context, path, state.model, state.optimizer, state.model);
  if (BT_StatusCode(status) == BT_NOT_FOUND) {
    BT_ReleaseStatus(status);
    return 0;
  }
  Check(status);
  const long step = ParseStep(BT_TensorMapGetMetadata(state.model, "step"));
  printf("resuming after step %ld\n", step);
  return step;
}

static void Save(BT_Context* context, const char* path, State state, long step) {
  char text[24];
  snprintf(text, sizeof text, "%ld", step);
  Check(BT_TensorMapSetMetadata(state.model, "step", text));
  Check(BT_SaveCheckpoint(context, path, state.model, state.optimizer, state.model));
}

int main(int argc, char** argv) {
  const char* const checkpoint = argc > 1 ? argv[1] : NULL;
  const long last_step = argc > 2 ? ParseStep(argv[2]) : kSteps;
  const BT_NamedAttribute rate = {"learning_rate",
                                  {.kind = BT_ATTRIBUTE_FLOAT, .value.real = 0.05}};
  BT_Context* context;
  BT_Optimizer* adam;
  BT_Tensor *x, *y, *weights[kWeights], *gradients[kWeights];
  float loss_value = 0;

  Check(BT_NewContext(NULL, 0, &context));
  MakeData(&x, &y);
  weights[0] = NewWeight(context, 2, kHidden);
  weights[1] = NewWeight(context, 1, kHidden);
  weights[2] = NewWeight(context, kHidden, 1);
  Check(BT_NewOptimizer(context, "Adam", weights, kWeights, &rate, 1, &adam));
  const State state = NameState(weights, adam);
  const long steps_taken = checkpoint != NULL ? Resume(context, checkpoint, state) : 0;

  for (long done = steps_taken; done < last_step; ++done) {
    const long step = done + 1;
    BT_Tape* tape;
    Check(BT_NewTape(context, 0, &tape));
    BT_Tensor* loss = Loss(BT_TapeContext(tape), x, y, weights);
    Check(BT_TapeGradient(tape, context, &loss, NULL, 1, weights, kWeights, 0, gradients));
    Check(BT_OptimizerStep(adam, context, gradients, kWeights));
    if (step % (kSteps / 5) == 0 || step == last_step) {
      Check(BT_TensorCopyTo(loss, &loss_value, sizeof loss_value));
      printf("step %ld: loss %.6f\n", step, loss_value);
      if (checkpoint != NULL) Save(context, checkpoint, state, step);
    }
    for (int i = 0; i < kWeights; ++i) BT_ReleaseTensor(gradients[i]);
    BT_ReleaseTensor(loss);
    BT_ReleaseTape(tape);
  }

  for (int i = 0; i < kWeights; ++i) BT_ReleaseTensor(weights[i]);
  BT_ReleaseTensor(x);
  BT_ReleaseTensor(y);
  BT_ReleaseTensorMap(state.model);
  BT_ReleaseTensorMap(state.optimizer);
  BT_ReleaseOptimizer(adam);
  BT_ReleaseContext(context);
  return last_step < kSteps || loss_value < kGoodLoss ? EXIT_SUCCESS : EXIT_FAILURE;
}
