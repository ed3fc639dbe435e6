/* Fits a line through the C API, with ops by name, a tape, a variable and an optimizer, and checks
 * the result and an error's status. */

#include <backtape/c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kPoints = 9, kSteps = 100 };

static const double kSlope = 2;
static const double kIntercept = -1;

static void Require(int condition, const char* complaint) {
  if (condition) return;
  fprintf(stderr, "%s\n", complaint);
  exit(EXIT_FAILURE);
}

static void Check(BT_Status* status) { Require(status == NULL, BT_StatusMessage(status)); }

static int IsNear(double a, double b) { return a - b < 1e-9 && b - a < 1e-9; }

static BT_Tensor* NewMatrix(const double* data, int64_t rows, int64_t columns) {
  const int64_t shape[] = {rows, columns};
  const int64_t num_bytes = rows * columns * BT_DTypeSize(BT_FLOAT64);
  BT_Tensor* matrix = NULL;
  Check(BT_NewTensor(BT_FLOAT64, shape, 2, data, num_bytes, &matrix));
  return matrix;
}

/* The mean of (x w^T - y)^2. */
static BT_Tensor* NewLoss(BT_Context* context, BT_Tensor* x, BT_Tensor* w, BT_Tensor* y) {
  const int64_t axes[] = {0, 1};
  const BT_Attribute both_axes = {BT_ATTRIBUTE_INT_LIST, 2, {.integers = axes}};
  const BT_NamedAttribute axis = {"axis", both_axes};
  const BT_NamedAttribute flip = {"transpose_b", {.kind = BT_ATTRIBUTE_BOOL, .value.integer = 1}};
  BT_Tensor* factors[] = {x, w};
  BT_Tensor* pair[] = {NULL, y};
  BT_Tensor* squares = NULL;
  BT_Tensor* loss = NULL;
  Check(BT_ExecuteByName(context, "MatMul", factors, 2, &flip, 1, &pair[0], 1));
  Check(BT_ExecuteByName(context, "SquaredDifference", pair, 2, NULL, 0, &squares, 1));
  Check(BT_ExecuteByName(context, "Mean", &squares, 1, &axis, 1, &loss, 1));
  BT_ReleaseTensor(pair[0]);
  BT_ReleaseTensor(squares);
  return loss;
}

/* Returns the loss before the update. */
static double Step(BT_Context* context, BT_Optimizer* sgd, BT_Tensor* x, BT_Tensor* w,
                   BT_Tensor* y) {
  BT_Tape* tape = NULL;
  BT_Tensor* gradient = NULL;
  double value = 0;
  Check(BT_NewTape(context, 0, &tape));
  BT_Tensor* loss = NewLoss(BT_TapeContext(tape), x, w, y);
  Check(BT_TapeGradient(tape, context, &loss, NULL, 1, &w, 1, 0, &gradient));
  Check(BT_OptimizerStep(sgd, context, &gradient, 1));
  Check(BT_TensorCopyTo(loss, &value, sizeof value));
  BT_ReleaseTensor(gradient);
  BT_ReleaseTensor(loss);
  BT_ReleaseTape(tape);
  return value;
}

/* Without the transposition, the shapes do not fit. */
static void CheckRefusal(BT_Context* context, BT_Tensor* x, BT_Tensor* w) {
  BT_Tensor* factors[] = {x, w};
  BT_Tensor* product = NULL;
  BT_Status* status = BT_ExecuteByName(context, "MatMul", factors, 2, NULL, 0, &product, 1);
  Require(BT_StatusCode(status) == BT_INVALID_ARGUMENT, "bad shapes give another code");
  Require(strstr(BT_StatusMessage(status), "MatMul") != NULL, "the message does not name the op");
  Require(product == NULL, "an op that fails gives a tensor");
  BT_ReleaseStatus(status);
}

int main(void) {
  /* A row of x is a position and a 1, so w is the slope and the intercept. */
  double rows[2 * kPoints];
  double heights[kPoints];
  double line[] = {0, 0};
  for (int i = 0; i < kPoints; ++i) {
    rows[2 * i] = -1 + 0.25 * i;
    rows[2 * i + 1] = 1;
    heights[i] = kSlope * rows[2 * i] + kIntercept;
  }

  const BT_NamedAttribute threads = {"num_threads", {.kind = BT_ATTRIBUTE_INT, .value.integer = 1}};
  BT_Context* context = NULL;
  Check(BT_NewContext(&threads, 1, &context));
  BT_Tensor* x = NewMatrix(rows, kPoints, 2);
  BT_Tensor* y = NewMatrix(heights, kPoints, 1);
  BT_Tensor* zeros = NewMatrix(line, 1, 2);
  BT_Tensor* w = NULL;
  Check(BT_NewVariable(zeros, BT_VARIABLE_TRAINABLE, &w));

  const BT_NamedAttribute options[] = {
      {"learning_rate", {.kind = BT_ATTRIBUTE_FLOAT, .value.real = 0.5}},
      {"momentum", {.kind = BT_ATTRIBUTE_FLOAT, .value.real = 0.25}},
  };
  BT_Optimizer* sgd = NULL;
  Check(BT_NewOptimizer(context, "Sgd", &w, 1, options, 2, &sgd));

  double loss = 0;
  for (int step = 0; step < kSteps; ++step) loss = Step(context, sgd, x, w, y);
  Check(BT_TensorCopyTo(w, line, sizeof line));
  printf("slope %g, intercept %g, loss %g\n", line[0], line[1], loss);
  Require(IsNear(line[0], kSlope) && IsNear(line[1], kIntercept), "the line is wrong");
  Require(IsNear(loss, 0), "the loss is not 0");
  CheckRefusal(context, x, w);

  BT_ReleaseOptimizer(sgd);
  BT_ReleaseTensor(w);
  BT_ReleaseTensor(zeros);
  BT_ReleaseTensor(y);
  BT_ReleaseTensor(x);
  BT_ReleaseContext(context);
  return EXIT_SUCCESS;
}
