// Makes docs/ops.md from the registries and the op table, and checks that the file is current.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "c/backtape.h"
#include "c/testing/rows/op_table.h"
#include "gtest/gtest.h"

namespace backtape::internal::op_table {
namespace {

constexpr char kCommand[] = "tools/regenerate";

constexpr char kIntroduction[] = R"(# Ops

Each op is a function of Python's `raw_ops`, and the C API runs it by name. Its inputs come first,
and then its attributes, with their defaults. Every gradient is itself differentiable. An op runs on
the device of its inputs, unless its entry says that it runs through the host.

The C++ functions, in `c/ops/*_ops.h` and `*_ops.def`, may order or group these arguments differently.
A reduction's `axis` lists every axis to reduce, so an empty list reduces none.

)";

// Sets of dtypes that the page names, the larger ones first.
constexpr std::pair<const char*, DTypeSet> kNamedSets[] = {{"any", kComputeTypes},
                                                           {"float", kFloatTypes},
                                                           {"complex", kComplexTypes},
                                                           {"integer", kIntegerTypes}};

std::string DTypes(DTypeSet dtypes) {
  std::vector<std::string> names;
  DTypeSet named = {};
  for (const auto& [name, set] : kNamedSets) {
    if ((dtypes & set) != set || (named & set) == set) continue;
    names.emplace_back(name);
    named = named | set;
  }
  for (int i = 0; i < kNumDTypes; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dtypes.Contains(dtype) && !named.Contains(dtype)) names.emplace_back(DTypeName(dtype));
  }
  return absl::StrJoin(names, ", ");
}

// Markdown would take a spaced asterisk for emphasis.
std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(text, {{" * ", " \\* "}});
}

std::string DefaultOf(const std::optional<Attribute>& value) {
  return value ? absl::StrCat(", default ", value->ToString()) : "";
}

std::string Line(const InputDef& input) {
  const char* form = input.kind == InputKind::kTensor ? "" : "variable; ";
  return absl::StrCat("- Input `", input.name, "` (", input.is_list ? "list; " : "", form,
                      DTypes(input.dtypes), DefaultOf(input.default_value),
                      "): ", Escaped(input.summary), "\n");
}

std::string Line(const AttributeDef& attribute) {
  const std::string values =
      attribute.choices.empty()
          ? std::string(AttributeKindName(attribute.kind))
          : absl::StrCat("\"", absl::StrJoin(attribute.choices, "\", \""), "\"");
  return absl::StrCat("- Attribute `", attribute.name, "` (", values,
                      DefaultOf(attribute.default_value), "): ", Escaped(attribute.summary), "\n");
}

// The op table's own test sees to it that an op which could have a gradient gives a reason.
std::string Gradient(const OpDef& op) {
  const GradientRegistry::Entry* entry = Runtime::Default().gradients().Find(op);
  if (entry != nullptr && !entry->options.constant_outputs) return "yes.";
  const auto row = std::ranges::find(AllRows(), op.name(), &Row::op);
  if (row != AllRows().end() && !row->opt_out_reason.empty()) return "none. " + row->opt_out_reason;
  return "none. It has no differentiable input, or no such output.";
}

std::string Entry(const OpDef& op) {
  const OpSchema& schema = op.schema();
  std::string text = absl::StrCat("\n### ", schema.name, "\n\n", Escaped(schema.summary), "\n\n");
  for (const InputDef& input : schema.inputs) text += Line(input);
  for (const AttributeDef& attribute : schema.attributes) text += Line(attribute);
  if (!schema.outputs.empty()) {
    absl::StrAppend(&text, "- Outputs: `", absl::StrJoin(schema.outputs, "`, `"), "`",
                    schema.output_list_length ? " (list)" : "", "\n");
  }
  absl::StrAppend(&text, "- Gradient: ", Gradient(op), "\n");
  if (!schema.kinks.empty()) absl::StrAppend(&text, "- Kinks: ", schema.kinks, "\n");
  if (op_table::RunsThroughHost(op)) {
    text += "- On a GPU it runs through the host.\n";
  }
  return text;
}

std::string Page() {
  std::string page = kIntroduction;
  for (const auto& [name, set] : kNamedSets) {
    absl::StrAppend(&page, "- \"", name, "\" stands for ", set.ToString(), ".\n");
  }
  absl::StrAppend(&page, "\n`", kCommand, "` generates this page from the ops' definitions.\n");
  for (const bool helpers : {false, true}) {
    page += helpers ? "\n## Helpers\n\nThe gradients of the ops above are made of these. A model "
                      "has no need to call them.\n"
                    : "\n## For models\n";
    for (const OpDef* op : Runtime::Default().ops().List()) {
      if (op->schema().helper == helpers) page += Entry(*op);
    }
  }
  return page;
}

TEST(OpsPage, IsCurrent) {
  std::string path = "docs/ops.md";
  if (const char* checkout = std::getenv("BUILD_WORKSPACE_DIRECTORY")) {
    path = absl::StrCat(checkout, "/", path);
    std::ofstream(path) << Page();
  }
  std::ostringstream stored;
  stored << std::ifstream(path).rdbuf();
  EXPECT_TRUE(stored.str() == Page()) << "docs/ops.md is out of date; run: " << kCommand;
}

}  // namespace
}  // namespace backtape::internal::op_table
