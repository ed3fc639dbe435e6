// The gradient checker.

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/api/attributes.h"
#include "c/api/call.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/api/user_function.h"
#include "c/autodiff/gradient_checker.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/tensor/current_context.h"

struct BT_CheckReport {
  explicit BT_CheckReport(const backtape::GradientCheckReport& report)
      : passed(report.passed),
        text(report.ToString()),
        fields{{"num_compared", report.num_compared},
               {"order", report.worst.order},
               {"input", static_cast<int64_t>(report.worst.input)},
               {"output", static_cast<int64_t>(report.worst.output)},
               {"input_index", backtape::IntList(report.worst.input_index)},
               {"output_index", backtape::IntList(report.worst.output_index)},
               {"analytic", report.worst.analytic},
               {"numeric", report.worst.numeric},
               {"allowed_error", report.worst.allowed_error},
               {"input_is_imag", report.worst.input_is_imag},
               {"output_is_imag", report.worst.output_is_imag}} {}

  bool passed;
  std::string text;
  std::vector<std::pair<std::string, backtape::Attribute>> fields;
};

namespace backtape::internal {
namespace {

absl::StatusOr<GradientCheckOptions> ToCheckOptions(absl::Span<const BT_NamedAttribute> named) {
  const AttributeDef defs[] = {
      {"order", 1}, {"watched_inputs", AttributeKind::kIntList}, {"tolerance", 0.0}};
  BACKTAPE_ASSIGN_OR_RETURN(CAttributeList given, OrderByName(defs, named));
  if (given[1].kind == BT_ATTRIBUTE_DEFAULT) given[1] = {.kind = BT_ATTRIBUTE_INT_LIST};
  AttributeList values;
  BACKTAPE_RETURN_IF_ERROR(ConvertAttributes(defs, given, values));

  GradientCheckOptions options;
  if (!std::in_range<int>(values[0].AsInt())) {
    return InvalidArgument("`order` is ", values[0].AsInt(), ", which is out of range");
  }
  options.order = static_cast<int>(values[0].AsInt());
  for (int64_t input : values[1].AsIntList()) {
    if (input < 0) return InvalidArgument("`watched_inputs` holds ", input, ", which is negative");
    options.watched_inputs.push_back(input);
  }
  if (given[2].kind != BT_ATTRIBUTE_DEFAULT) options.tolerance = values[2].AsFloat();
  return options;
}

}  // namespace

extern "C" {

BT_Status* BT_CheckGradients(BT_Context* context, BT_Function function, void* user_data,
                             BT_Tensor* const* inputs, int64_t num_inputs, int64_t num_outputs,
                             const BT_NamedAttribute* options, int64_t num_options,
                             BT_CheckReport** report) {
  Clear(report);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(function);
  BACKTAPE_REQUIRE_ARRAY(inputs, num_inputs);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE(report);
  return Guard([&] {
    if (num_outputs < 1) {
      return InvalidArgument("BT_CheckGradients: `num_outputs` is ", num_outputs,
                             ", but must be positive");
    }
    for (int64_t i = 0; i < num_inputs; ++i) {
      if (inputs[i] == nullptr) return InvalidArgument("BT_CheckGradients: input ", i, " is null");
    }
    BACKTAPE_RETURN_IF_ERROR(CheckNoVariables("input", Handles(inputs, num_inputs)));
    BACKTAPE_ASSIGN_OR_RETURN(GradientCheckOptions check_options,
                              ToCheckOptions(absl::MakeSpan(options, num_options)));
    check_options.registry = &context->runtime()->gradients();
    const ContextScope scope(context);
    BACKTAPE_ASSIGN_OR_RETURN(
        const GradientCheckReport result,
        CheckGradients(UserFunction{context->runtime(), function, user_data, num_outputs},
                       ShareTensors(inputs, num_inputs), check_options));
    *report = new BT_CheckReport(result);
    return absl::OkStatus();
  });
}

void BT_ReleaseCheckReport(BT_CheckReport* report) { delete report; }

int32_t BT_CheckReportPassed(const BT_CheckReport* report) {
  return report != nullptr && report->passed;
}

const char* BT_CheckReportText(const BT_CheckReport* report) {
  return report != nullptr ? report->text.c_str() : nullptr;
}

void BT_CheckReportField(const BT_CheckReport* report, const char* name, BT_Attribute* value) {
  StoreAttribute(nullptr, value);
  if (report == nullptr || name == nullptr) return;
  for (const auto& [field, attribute] : report->fields) {
    if (field == name) StoreAttribute(&attribute, value);
  }
}

}  // extern "C"
}  // namespace backtape::internal
