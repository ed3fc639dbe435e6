#include "c/io/safetensors.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/io/atomic_file.h"
#include "c/io/checksum.h"
#include "c/io/elements.h"
#include "c/io/errors.h"
#include "c/io/lookalikes.h"
#include "c/io/safetensors_file.h"
#include "c/io/shards.h"

namespace backtape {
namespace internal {
namespace {

constexpr size_t kLengthBytes = sizeof(uint64_t);
// The format's own limit.
constexpr uint64_t kMaxJsonHeaderBytes = 100'000'000;
constexpr size_t kSafetensorsAlignment = 8;
constexpr absl::string_view kVersionWithChecksum = "2";
constexpr uint64_t kChecksumBegin = kLengthBytes + kHeaderBeforeChecksum.size();
constexpr uint64_t kChecksumEnd = kChecksumBegin + Checksum::kDigits;

absl::Status VerifyChecksum(const ByteSource& source, absl::string_view expected) {
  Checksum checksum;
  BACKTAPE_RETURN_IF_ERROR(checksum.Add(source, 0, std::min(kChecksumBegin, source.size())));
  BACKTAPE_RETURN_IF_ERROR(checksum.Add(source, kChecksumEnd, source.size()));
  if (checksum.Digits() == expected) return absl::OkStatus();
  return Damaged("the file has changed since it was saved: its checksum is ", checksum.Digits(),
                 ", but should be ", Quoted(expected));
}

// With offsets that count from the start of the file.
absl::StatusOr<SafetensorsHeader> ReadSafetensorsHeader(const ByteSource& source) {
  if (source.size() < kLengthBytes) return NotA(source, "safetensors", "it is too short");
  BACKTAPE_ASSIGN_OR_RETURN(const uint64_t length, source.ReadNumber(0, kLengthBytes));
  if (length > source.size() - kLengthBytes) {
    return NotA(
        source, "safetensors",
        absl::StrCat("its header claims ", length, " bytes, but the file has ", source.size()));
  }
  if (length > kMaxJsonHeaderBytes) {
    return NotA(
        source, "safetensors",
        absl::StrCat("its header claims ", length, " bytes; the limit is ", kMaxJsonHeaderBytes));
  }
  BACKTAPE_ASSIGN_OR_RETURN(const std::string text, source.ReadString(kLengthBytes, length));
  const uint64_t data_offset = kLengthBytes + length;
  BACKTAPE_ASSIGN_OR_RETURN(SafetensorsHeader header,
                            ParseSafetensorsHeader(text, source.size() - data_offset));
  for (auto& [name, array] : header.arrays) array.offset += data_offset;
  if (const auto entry = header.metadata.find(kChecksumKey); entry != header.metadata.end()) {
    BACKTAPE_RETURN_IF_ERROR(VerifyChecksum(source, entry->second));
  } else if (const auto version = header.metadata.find(kVersionKey);
             version != header.metadata.end() && version->second == kVersionWithChecksum) {
    return Damaged("the checkpoint has lost its checksum");
  }
  return header;
}

}  // namespace

absl::StatusOr<Catalog> ListSafetensors(ByteSource source) {
  BACKTAPE_ASSIGN_OR_RETURN(SafetensorsHeader header, ReadSafetensorsHeader(source));
  const auto shared = std::make_shared<const ByteSource>(std::move(source));
  Catalog catalog = {.metadata = std::move(header.metadata)};
  for (auto& [name, array] : header.arrays) catalog.tensors[name] = {shared, std::move(array)};
  return catalog;
}

absl::Status WriteSafetensors(const std::string& path, const TensorMap& tensors,
                              const FileMetadata& metadata) {
  std::vector<const TensorMap::value_type*> order;
  for (const auto& entry : tensors) order.push_back(&entry);
  // With the widest elements first, every tensor is aligned for readers that map the file.
  std::ranges::sort(order, {}, [](const auto* entry) {
    return std::pair(-static_cast<int>(DTypeSize(entry->second.dtype())),
                     std::string_view(entry->first));
  });
  SafetensorsHeader header = {.metadata = metadata};
  const bool has_checksum = metadata.contains(kChecksumKey);
  if (has_checksum) header.metadata[kChecksumKey].assign(Checksum::kDigits, '0');
  uint64_t offset = 0;
  for (const auto* entry : order) {
    const auto& [name, tensor] = *entry;
    if (!tensor.ok()) return WithPrefix(Quoted(name), tensor.status());
    const Encoding& encoding = EncodingOf(tensor.dtype());
    if (encoding.safetensors_name.empty()) {
      return InvalidArgument(Quoted(name), " is ", DTypeName(tensor.dtype()),
                             ", which safetensors lacks; save its parts, or use .npy");
    }
    header.arrays[name] = {&encoding, tensor.shape(), offset};
    offset += tensor.handle()->num_bytes();
  }
  BACKTAPE_ASSIGN_OR_RETURN(std::string text, FormatSafetensorsHeader(header));
  text.append(-text.size() % kSafetensorsAlignment, ' ');
  const uint64_t length = text.size();
  if (length > kMaxJsonHeaderBytes) {
    return InvalidArgument("the names and the metadata take ", length, " bytes; the limit is ",
                           kMaxJsonHeaderBytes);
  }
  text.insert(0, reinterpret_cast<const char*>(&length), kLengthBytes);

  std::optional<Checksum> checksum;
  if (has_checksum) {
    checksum.emplace().Add(absl::string_view(text).substr(0, kChecksumBegin));
    checksum->Add(absl::string_view(text).substr(kChecksumEnd));
  }
  AtomicFile file;
  BACKTAPE_RETURN_IF_ERROR(file.Open(path));
  BACKTAPE_RETURN_IF_ERROR(file.Append(text));
  for (const auto* entry : order) {
    BACKTAPE_RETURN_IF_ERROR(WriteArray(entry->second, file, checksum ? &*checksum : nullptr));
  }
  if (checksum) BACKTAPE_RETURN_IF_ERROR(file.Overwrite(kChecksumBegin, checksum->Digits()));
  return file.Commit();
}

}  // namespace internal

absl::StatusOr<TensorFile> LoadSafetensors(const std::string& path) {
  return internal::FileFunction("LoadSafetensors", path, [&]() -> absl::StatusOr<TensorFile> {
    BACKTAPE_ASSIGN_OR_RETURN(auto source, internal::ByteSource::Open(path));
    BACKTAPE_ASSIGN_OR_RETURN(auto catalog,
                              internal::ListSafetensorsOrShards(path, std::move(source)));
    return internal::ReadAll(std::move(catalog));
  });
}

absl::StatusOr<TensorFile> ParseSafetensors(absl::string_view bytes) {
  return internal::FileFunction("ParseSafetensors", "", [&]() -> absl::StatusOr<TensorFile> {
    BACKTAPE_ASSIGN_OR_RETURN(auto catalog, internal::ListSafetensors(internal::ByteSource(bytes)));
    return internal::ReadAll(std::move(catalog));
  });
}

absl::Status SaveSafetensors(const std::string& path, const TensorMap& tensors,
                             const FileMetadata& metadata) {
  return internal::FileFunction(
      "SaveSafetensors", path, [&] { return internal::WriteSafetensors(path, tensors, metadata); });
}

}  // namespace backtape
