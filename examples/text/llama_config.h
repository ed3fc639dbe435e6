// Reads the config.json that is published with a model of Llama's architecture.

#ifndef BACKTAPE_EXAMPLES_TEXT_LLAMA_CONFIG_H_
#define BACKTAPE_EXAMPLES_TEXT_LLAMA_CONFIG_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "examples/text/transformer.h"

namespace backtape::examples {

struct LlamaConfig {
  TransformerConfig transformer;
  // The ids that end a text.
  std::vector<int32_t> end_ids;
};

// Refuses any setting that `Transformer` would not follow, such as scaled rotary positions.
absl::StatusOr<LlamaConfig> ParseLlamaConfig(absl::string_view json);

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_TEXT_LLAMA_CONFIG_H_
