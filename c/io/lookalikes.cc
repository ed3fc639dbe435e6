#include "c/io/lookalikes.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "c/core/status_macros.h"
#include "c/io/errors.h"

namespace backtape::internal {
namespace {

struct Lookalike {
  absl::string_view start, description;
};
constexpr Lookalike kLookalikes[] = {
    {"\x93NUMPY", "a .npy file"},
    {"\x1F\x8B\x08", "a gzip archive"},
    {"version https://git-lfs", "a Git LFS pointer, whose content has not been fetched"},
};

constexpr absl::string_view kPickleMember = "/data.pkl";
// The copies part tied weights, which safetensors would refuse.
constexpr absl::string_view kPickleDescription =
    R"(a pickle, as PyTorch's .pt, .pth and .bin files are. Reading a pickle can run any code, )"
    R"(so backtape does not. Convert it to safetensors with PyTorch:
  import torch, safetensors.torch
  weights = torch.load("model.pt", map_location="cpu", weights_only=True)
  weights = {name: value.contiguous().clone() for name, value in weights.items()}
  safetensors.torch.save_file(weights, "model.safetensors"))";

// From protocol 2 on, a pickle starts with the byte 0x80, the protocol's number and an opcode.
bool StartsLikePickle(absl::string_view start) {
  return start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5 &&
         static_cast<unsigned char>(start[2]) >= '(';
}

// Empty if it is nothing that we know.
absl::string_view LookalikeOf(const ByteSource& source, absl::string_view start) {
  if (StartsLikePickle(start)) return kPickleDescription;
  if (StartsLikeZip(start)) {
    if (IsPyTorchArchive(start, ReadZipDirectory(source))) return kPickleDescription;
    return "a zip archive, as .npz files are";
  }
  if (StartsLikeJson(start)) {
    return "JSON, as an index of shards is, which loads by its path as safetensors";
  }
  for (const Lookalike& other : kLookalikes) {
    if (absl::StartsWith(start, other.start)) return other.description;
  }
  return "";
}

}  // namespace

absl::Status NotA(const ByteSource& source, absl::string_view format, absl::string_view reason) {
  BACKTAPE_ASSIGN_OR_RETURN(const std::string start, source.ReadStart());
  if (const absl::string_view other = LookalikeOf(source, start); !other.empty()) {
    return Damaged("this is not a ", format, " file: it looks like ", other);
  }
  return Damaged("this is not a whole ", format, " file: ", start.empty() ? "it is empty" : reason);
}

bool IsPyTorchArchive(absl::string_view start,
                      const absl::StatusOr<std::vector<ZipMember>>& members) {
  // The pickle mostly comes first, and so shows even in an archive that is cut short.
  if (!members.ok()) return absl::StrContains(start, kPickleMember);
  return std::ranges::any_of(
      *members, [](const ZipMember& member) { return absl::EndsWith(member.name, kPickleMember); });
}

bool StartsLikeJson(absl::string_view start) {
  return absl::StartsWith(absl::StripLeadingAsciiWhitespace(start), "{") && start.size() > 1 &&
         !absl::StrContains(start, '\0');
}

}  // namespace backtape::internal
