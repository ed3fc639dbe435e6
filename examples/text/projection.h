// A dense layer that can be fine-tuned through a low-rank adapter (LoRA; Hu et al., 2021).

#ifndef BACKTAPE_EXAMPLES_TEXT_PROJECTION_H_
#define BACKTAPE_EXAMPLES_TEXT_PROJECTION_H_

#include <backtape/backtape.h>

#include <cstdint>
#include <optional>

#include "absl/status/status.h"

namespace backtape::examples {

class Projection {
 public:
  Projection(int64_t inputs, int64_t outputs, bool bias);

  Tensor operator()(const Tensor& x) const;
  // An adapter's matrices are "lora_A.weight" and "lora_B.weight".
  NamedVariables State() const;

  // From now on the weight acts as weight + scale * B A, where A has `rank` rows. B starts at 0, so
  // nothing changes until it is trained.
  void AddAdapter(int64_t rank, double scale);
  // Adds any adapter to the weight and removes it, so that calls cost no more than they did.
  absl::Status MergeAdapter();

 private:
  struct Adapter {
    nn::Dense down, up;
    double scale;
  };

  nn::Dense dense_;
  std::optional<Adapter> adapter_;
};

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_TEXT_PROJECTION_H_
