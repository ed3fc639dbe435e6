// C's schedules.

#ifndef BACKTAPE_C_API_SCHEDULES_H_
#define BACKTAPE_C_API_SCHEDULES_H_

#include "c/c_api.h"
#include "c/nn/schedules.h"

struct BT_Schedule {
  backtape::Schedule factor;
};

#endif  // BACKTAPE_C_API_SCHEDULES_H_
