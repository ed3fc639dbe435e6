#include "c/ops/plans/einsum_plan.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

// In the order of an implicit output.
constexpr absl::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

// One tensor's part of an equation.
struct Term {
  std::string letters;
  // How many letters precede the ellipsis, if there is one.
  std::optional<size_t> ellipsis;
};

struct Terms {
  PooledVector<Term> inputs;
  std::optional<Term> output;
};

absl::StatusOr<Terms> Parse(absl::string_view equation) {
  Terms terms;
  Term* term = &terms.inputs.emplace_back();
  for (size_t i = 0; i < equation.size(); ++i) {
    const absl::string_view rest = equation.substr(i);
    if (absl::ascii_isalpha(rest[0])) {
      term->letters += rest[0];
    } else if (absl::StartsWith(rest, "...")) {
      if (term->ellipsis) return InvalidArgument("a term has a second ellipsis at position ", i);
      term->ellipsis = term->letters.size();
      i += 2;
    } else if (rest[0] == ',' && !terms.output) {
      term = &terms.inputs.emplace_back();
    } else if (absl::StartsWith(rest, "->") && !terms.output) {
      term = &terms.output.emplace();
      ++i;
    } else if (!absl::ascii_isspace(rest[0])) {
      return InvalidArgument("'", absl::CHexEscape(rest.substr(0, 1)), "' at position ", i,
                             " is out of place; the form is \"ab,...bc->...ac\"");
    }
  }
  return terms;
}

// The ellipsis, and then the letters that appear once.
Term ImplicitOutput(absl::Span<const Term> inputs) {
  std::string all;
  for (const Term& term : inputs) all += term.letters;
  Term output = {.ellipsis = 0};
  for (char letter : kLetters) {
    if (std::ranges::count(all, letter) == 1) output.letters += letter;
  }
  return output;
}

std::string DescribeInput(size_t i, const Shape& shape) {
  return absl::StrCat("`inputs[", i, "]` (shape ", shape.ToString(), ")");
}

// The shape that the ellipses broadcast to.
absl::StatusOr<Shape> EllipsisShape(absl::Span<const Term> terms, absl::Span<const Shape> shapes) {
  Shape common;
  for (size_t i = 0; i < terms.size(); ++i) {
    const size_t named = terms[i].letters.size();
    const std::optional<size_t> first = terms[i].ellipsis;
    if (first ? shapes[i].size() < named : shapes[i].size() != named) {
      return InvalidArgument(DescribeInput(i, shapes[i]), " must have rank ", named,
                             first ? " or more" : "");
    }
    if (!first) continue;
    const Shape own = Sizes(shapes[i], *first, *first + shapes[i].size() - named);
    if (Shape wider = common; BroadcastInto(wider, own)) {
      common = std::move(wider);
    } else {
      return InvalidArgument("the ellipsis stands for ", own.ToString(), " in ",
                             DescribeInput(i, shapes[i]), ", which does not broadcast with ",
                             common.ToString());
    }
  }
  return common;
}

// Numbers the labels: first the axes of the ellipsis, and then the others as they appear.
class Planner {
 public:
  explicit Planner(const Shape& ellipsis)
      : plan_{.sizes = ellipsis}, ellipsis_rank_(ellipsis.size()) {}

  // A letter's axes have one size within a term, and broadcast between terms.
  absl::Status AddInput(const Term& term, const Shape& shape) {
    const size_t width = shape.size() - term.letters.size();
    const size_t first = term.ellipsis.value_or(0);
    Labels labels;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis >= first && axis < first + width) {
        labels.push_back(static_cast<int64_t>(ellipsis_rank_ - width + axis - first));
        continue;
      }
      const absl::string_view letter(&term.letters[axis < first ? axis : axis - width], 1);
      std::optional<int64_t>& label = label_of_[kLetters.find(letter)];
      if (!label) label = NewLabel(shape[axis]);
      const auto earlier = static_cast<size_t>(std::ranges::find(labels, *label) - labels.begin());
      const bool is_repeat = earlier < axis;
      const int64_t known = is_repeat ? shape[earlier] : plan_.sizes[*label];
      if (known != shape[axis] && (is_repeat || (known != 1 && shape[axis] != 1))) {
        return InvalidArgument("'", letter, "' has size ", known, ", and then size ", shape[axis],
                               " in ", DescribeInput(plan_.inputs.size(), shape));
      }
      if (shape[axis] != 1) plan_.sizes[*label] = shape[axis];
      labels.push_back(*label);
    }
    plan_.inputs.push_back(std::move(labels));
    return absl::OkStatus();
  }

  // Once all inputs are in, gives each axis that is stretched from size 1 a label of its own.
  void SeparateStretchedAxes(absl::Span<const Shape> shapes) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      for (size_t axis = 0; axis < shapes[i].size(); ++axis) {
        int64_t& label = plan_.inputs[i][axis];
        if (plan_.sizes[label] != shapes[i][axis]) label = NewLabel(1);
      }
    }
  }

  absl::StatusOr<EinsumPlan> Finish(const Term& output) && {
    if (!output.ellipsis && ellipsis_rank_ > 0) {
      return InvalidArgument("the output needs an ellipsis, which stands for ",
                             Shape(Sizes(plan_.sizes, 0, ellipsis_rank_)).ToString());
    }
    for (size_t i = 0; i <= output.letters.size(); ++i) {
      for (size_t axis = 0; output.ellipsis == i && axis < ellipsis_rank_; ++axis) {
        plan_.output.push_back(static_cast<int64_t>(axis));
      }
      if (i == output.letters.size()) break;
      const absl::string_view letter(&output.letters[i], 1);
      const std::optional<int64_t> label = label_of_[kLetters.find(letter)];
      if (!label) return InvalidArgument("the output's '", letter, "' is in no input");
      plan_.output.push_back(*label);
    }
    BACKTAPE_RETURN_IF_ERROR(CheckShape(plan_.ShapeOf(plan_.output)));
    return std::move(plan_);
  }

 private:
  int64_t NewLabel(int64_t size) {
    plan_.sizes.push_back(size);
    return static_cast<int64_t>(plan_.sizes.size()) - 1;
  }

  EinsumPlan plan_;
  size_t ellipsis_rank_;
  std::array<std::optional<int64_t>, kLetters.size()> label_of_;
};

absl::StatusOr<EinsumPlan> Plan(absl::string_view equation, absl::Span<const Shape> shapes) {
  BACKTAPE_ASSIGN_OR_RETURN(const Terms terms, Parse(equation));
  if (terms.inputs.size() != shapes.size()) {
    return InvalidArgument("the number of input terms is ", terms.inputs.size(),
                           ", but that of `inputs` is ", shapes.size());
  }
  BACKTAPE_ASSIGN_OR_RETURN(const Shape ellipsis, EllipsisShape(terms.inputs, shapes));
  Planner planner(ellipsis);
  for (size_t i = 0; i < shapes.size(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(planner.AddInput(terms.inputs[i], shapes[i]));
  }
  planner.SeparateStretchedAxes(shapes);
  return std::move(planner).Finish(terms.output ? *terms.output : ImplicitOutput(terms.inputs));
}

}  // namespace

Shape EinsumPlan::ShapeOf(const Labels& labels) const {
  Shape shape;
  for (int64_t label : labels) shape.push_back(sizes[label]);
  return shape;
}

absl::StatusOr<EinsumPlan> PlanEinsum(absl::string_view equation, absl::Span<const Shape> shapes) {
  absl::StatusOr<EinsumPlan> plan = Plan(equation, shapes);
  if (plan.ok()) return plan;
  return WithPrefix(absl::StrCat("`equation` \"", absl::CHexEscape(equation), "\""), plan.status());
}

std::string EinsumEquation(absl::Span<const Labels> inputs, const Labels& output) {
  static_assert(kLetters.size() >= size_t{2} * kMaxRank);
  Labels seen;
  std::string equation;
  const auto write = [&](const Labels& labels) {
    for (int64_t label : labels) {
      if (!HasLabel(seen, label)) seen.push_back(label);
      equation += kLetters[std::ranges::find(seen, label) - seen.begin()];
    }
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i > 0) equation += ',';
    write(inputs[i]);
  }
  equation += "->";
  write(output);
  return equation;
}

}  // namespace backtape::internal
