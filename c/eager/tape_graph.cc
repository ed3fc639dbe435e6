#include "c/eager/tape_graph.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "c/core/status_macros.h"
#include "c/eager/tape_records.h"

namespace backtape {
namespace internal {
namespace {

// For the inside of a quoted label, in which Graphviz also reads backslashes and HTML entities.
std::string Escape(absl::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '&') {
      escaped += "&amp;";
    } else if (absl::ascii_iscntrl(c)) {
      escaped += ' ';
    } else {
      if (c == '"' || c == '\\') escaped += '\\';
      escaped += c;
    }
  }
  return escaped;
}

std::string DescribeNode(const TapeRecords& records, NodeId node) {
  const Device& device = records.device(node);
  return absl::StrCat(DTypeName(records.dtype(node)), Shape(records.shape(node)).ToString(),
                      &device == &CpuDevice() ? "" : absl::StrCat(" on ", device.name()));
}

void AppendOps(TapeRecords& records, std::string& dot) {
  constexpr size_t kWatched = ~size_t{0};
  std::vector<size_t> makers(records.num_nodes(), kWatched);
  for (size_t r = 0; r < records.num_records(); ++r) {
    const TapeRecords::Record& record = records.record(r);
    for (uint32_t i = 0; i < record.num_outputs; ++i) makers[record.first_output + i] = r;
  }
  for (NodeId node = 0; node < makers.size(); ++node) {
    if (makers[node] != kWatched) continue;
    absl::StrAppend(&dot, "  source", node, " [label=\"watched\\n", DescribeNode(records, node),
                    "\", shape=ellipse, fillcolor=\"#ffe9b3\"];\n");
  }
  for (size_t r = 0; r < records.num_records(); ++r) {
    const TapeRecords::Record& record = records.record(r);
    absl::StrAppend(&dot, "  op", r, " [label=\"", Escape(record.op_name));
    for (uint32_t i = 0; i < record.num_outputs; ++i) {
      absl::StrAppend(&dot, "\\n", DescribeNode(records, record.first_output + i));
    }
    dot += "\"];\n";
    for (uint32_t i = 0; i < record.num_inputs; ++i) {
      const NodeId node = records.inputs(record)[i];
      if (node == kNoNode) continue;
      const size_t maker = makers[node];
      const bool is_watched = maker == kWatched;
      absl::StrAppend(&dot, is_watched ? "  source" : "  op", is_watched ? node : maker, " -> op",
                      r);
      if (record.num_inputs > 1) absl::StrAppend(&dot, " [label=\" ", i, "\"]");
      if (!is_watched && records.record(maker).num_outputs > 1) {
        absl::StrAppend(&dot, " [taillabel=\"", node - records.record(maker).first_output, " \"]");
      }
      dot += ";\n";
    }
  }
}

}  // namespace
}  // namespace internal

absl::StatusOr<std::string> ToGraphviz(const Tape& tape) {
  const auto lock = tape.Lock();
  return internal::CatchOutOfMemory([&]() -> absl::StatusOr<std::string> {
    if (tape.used_up()) {
      return absl::FailedPreconditionError(
          "ToGraphviz: a one-shot tape frees its records as it computes gradients; draw it before "
          "that, or use a persistent tape");
    }
    std::string dot =
        "digraph tape {\n"
        "  node [shape=box, style=filled, fillcolor=white, fontname=Helvetica, fontsize=11];\n"
        "  edge [fontname=Helvetica, fontsize=9];\n";
    if (tape.records() != nullptr) internal::AppendOps(*tape.records(), dot);
    dot += "}\n";
    return dot;
  });
}

}  // namespace backtape
