// Puts layers together. A model is any struct that lists its variables, as a layer does:
//
//   struct Model {
//     nn::Dense hidden{784, 256}, output{256, 10};
//     NamedVariables State() const { return nn::Collect({{"hidden", hidden}, {"output", output}});
//     }
//   };
//
//   Adam adam(nn::Trainable(model.State()));  // "hidden.weight", "hidden.bias" and so on.

#ifndef BACKTAPE_C_NN_MODEL_H_
#define BACKTAPE_C_NN_MODEL_H_

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/variable.h"

namespace backtape::nn {

// The parameter type of `Collect`: a name, and the variables that go under it.
class Part {
 public:
  // A variable that refers to nothing, such as a bias that was left out, is not listed.
  Part(absl::string_view name, const Variable& variable);

  // Their names get `name` and a dot in front, unless `name` is empty.
  Part(absl::string_view name, NamedVariables variables);

  // A layer, a model or an optimizer.
  template <typename T>
    requires requires(const T& owner) {
      { owner.State() } -> std::convertible_to<NamedVariables>;
    }
  Part(absl::string_view name, const T& owner) : Part(name, owner.State()) {}

  // Any of these, numbered from 0: "blocks.0.weight".
  template <typename T>
  Part(absl::string_view name, const std::vector<T>& list) {
    for (size_t i = 0; i < list.size(); ++i) Add(name, Part(std::to_string(i), list[i]).variables_);
  }

 private:
  friend NamedVariables Collect(std::initializer_list<Part> parts);

  void Add(absl::string_view prefix, NamedVariables variables);

  NamedVariables variables_;
};

// The variables of all parts, in order.
NamedVariables Collect(std::initializer_list<Part> parts);

// The trainable ones in order, with tied weights once. Any that failed to be made is kept, so that
// an optimizer returns its error.
std::vector<Variable> Trainable(const NamedVariables& variables);

}  // namespace backtape::nn

#endif  // BACKTAPE_C_NN_MODEL_H_
