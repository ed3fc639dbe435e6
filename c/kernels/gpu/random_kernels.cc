// The generator's keys, and the draws that are made from them.

#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/random.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/random_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

struct NextKeyBody {
  UpdateGuard guard;
  int64_t* state;
  int64_t* key;

  BACKTAPE_HOST_DEVICE void operator()(int64_t /*thread*/) const {
    int64_t next[] = {state[0], state[1]};
    *key = TakeRandomKey(next);
    if (guard.Allows()) state[1] = next[1];
  }
};

void NextKeyKernel(DeviceCall& call) {
  ForEach(call, 1,
          NextKeyBody{call.GuardUpdates(), call.variable_data<int64_t>(0),
                      call.output_data<int64_t>(0)});
}

// Makes one block of a draw.
template <typename T, bool kNormal>
struct DrawBody {
  static constexpr int kNumbers = kNumbersPerBlock<T>;

  ScalarInput<int64_t> key;
  int64_t count;
  T* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t block) const {
    const PhiloxBlock<uint64_t> bits =
        Philox(BlockCounter(static_cast<uint64_t>(block)), static_cast<uint64_t>(key.Read()));
    const uint32_t words[] = {static_cast<uint32_t>(bits.w0), static_cast<uint32_t>(bits.w1),
                              static_cast<uint32_t>(bits.w2), static_cast<uint32_t>(bits.w3)};
    Pack<T> numbers{};
    for (int i = 0; i < kNumbers; ++i) numbers.lanes[i] = UniformAt<T>(words, i);
    if constexpr (kNormal) {
      for (int i = 0; i < kNumbers; i += 2) {
        const T radius = math::Sqrt(SquaredRadius(math::Log(RadiusArgument(numbers.lanes[i]))));
        NormalPair(radius, numbers.lanes[i + 1], numbers.lanes + i);
      }
    }
    StorePack(numbers, LanesAt(block * kNumbers, count, kNumbers), output + block * kNumbers);
  }
};

template <bool kNormal>
void DrawKernel(DeviceCall& call) {
  const int64_t count = call.output(0).num_elements();
  Dispatch(FloatTypes{}, call.output(0).dtype(), [&]<typename T>() {
    ForEach(call, CeilDivide(count, kNumbersPerBlock<T>),
            DrawBody<T, kNormal>{call.Scalar<int64_t>(0), count, call.output_data<T>(0)});
  });
}

// Takes the four elements that one block of the draw decides on.
template <typename T>
struct DropoutBody {
  ScalarInput<int64_t> key;
  DropoutRule<T> rule;
  int64_t count;
  const T* x;
  T* y;

  BACKTAPE_HOST_DEVICE void operator()(int64_t block) const {
    const PhiloxBlock<uint64_t> bits =
        Philox(BlockCounter(static_cast<uint64_t>(block)), static_cast<uint64_t>(key.Read()));
    const uint64_t words[] = {bits.w0, bits.w1, bits.w2, bits.w3};
    for (int k = 0; k < kNumbersPerBlock<float>; ++k) {
      const int64_t i = block * kNumbersPerBlock<float> + k;
      if (i < count) y[i] = rule(x[i], static_cast<uint32_t>(words[k]));
    }
  }
};

void DropoutKernel(DeviceCall& call) {
  const DropoutAttributes attributes(call.attributes());
  const int64_t count = call.output(0).num_elements();
  Dispatch(FloatTypes{}, call.output(0).dtype(), [&]<typename T>() {
    ForEach(call, CeilDivide(count, kNumbersPerBlock<float>),
            DropoutBody<T>{call.Scalar<int64_t>(1), DropoutRule<T>(attributes.rate), count,
                           call.input_data<T>(0), call.output_data<T>(0)});
  });
}

}  // namespace

void AddRandomGpuKernels(PortableKernelSet& kernels) {
  constexpr PortableOptions kScalarFirst = {.host_scalars = InputBit(0)};
  kernels.Add("NextRandomKey", NextKeyKernel);
  kernels.Add("KeyedRandomUniform", DrawKernel</*kNormal=*/false>, kScalarFirst);
  kernels.Add("KeyedRandomNormal", DrawKernel</*kNormal=*/true>, kScalarFirst);
  kernels.Add("KeyedDropout", DropoutKernel,
              {.may_overwrite = InputBit(0), .host_scalars = InputBit(1)});
}

}  // namespace backtape::internal::BACKTAPE_BUILD
