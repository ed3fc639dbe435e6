// Checks that an op's schema, kernels, gradient and row all go by the name of one family.

#include "c/kernels/portable/families.h"

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "c/eager/gradients.h"
#include "c/eager/op_registry.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/device/kernel_set.h"
#include "c/kernels/device/portable_backend.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/ops/standard_ops.h"
#include "c/testing/rows/op_table.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal::op_table {
namespace {

class IdleBackend final : public PortableBackend {
 public:
  IdleBackend() : PortableBackend(CpuDevice()) {}
  absl::Status Launch(const KernelLaunch& /*launch*/) override { return absl::OkStatus(); }
  absl::Status Gemm(const BatchedGemm& /*gemm*/) override { return absl::OkStatus(); }
};

// Its registry has only the family's ops, so a kernel for any other fails to be added.
struct Family {
  explicit Family(const OpList& list) {
    for (const OpDef* op : list) {
      EXPECT_EQ(ops.Register(*op), absl::OkStatus());
      names.emplace_back(op->name());
    }
  }

  void Check(const Rows& rows, absl::Status (*register_gradients)(GradientRegistry*)) {
    EXPECT_EQ(cpu_kernels.status(), absl::OkStatus());
    EXPECT_EQ(portable_kernels.status(), absl::OkStatus());

    std::vector<std::string> with_row;
    for (const Row& row : rows) with_row.emplace_back(row.op);
    EXPECT_THAT(with_row, testing::UnorderedElementsAreArray(names));

    OpRegistry all;
    GradientRegistry gradients;
    ASSERT_EQ(RegisterStandardOps(all), absl::OkStatus());
    ASSERT_EQ(register_gradients(&gradients), absl::OkStatus());
    std::vector<std::string> with_gradient;
    for (const OpDef* op : all.List()) {
      if (gradients.Find(*op) != nullptr) with_gradient.emplace_back(op->name());
    }
    EXPECT_THAT(with_gradient, testing::UnorderedElementsAreArray(names));
  }

  OpRegistry ops;
  std::vector<std::string> names;
  IdleBackend cpu, gpu;
  KernelSet cpu_kernels{ops, cpu.kernels()};
  PortableKernelSet portable_kernels{ops, gpu};
};

#define BACKTAPE_FAMILY(name, folders)                                                \
  TEST(FamiliesTest, name) {                                                          \
    Family family(name##Ops());                                                       \
    if constexpr (((folders) & kCpu) != 0) Add##name##CpuKernels(family.cpu_kernels); \
    if constexpr (((folders) & kGpu) != 0)                                            \
      simulated_build::Add##name##GpuKernels(family.portable_kernels);                \
    if constexpr (((folders) & kPortable) != 0)                                       \
      simulated_build::Add##name##Kernels(family.portable_kernels);                   \
    family.Check(name##Rows(), Register##name##Gradients);                            \
  }
#include "c/ops/families.def"

}  // namespace
}  // namespace backtape::internal::op_table
