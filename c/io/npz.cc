#include "c/io/npz.h"

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "c/core/status_macros.h"
#include "c/io/atomic_file.h"
#include "c/io/errors.h"
#include "c/io/lookalikes.h"
#include "c/io/npy_file.h"
#include "c/io/safetensors_header.h"
#include "c/io/zip_directory.h"
#include "c/io/zip_member_reader.h"

namespace backtape {
namespace internal {
namespace {

constexpr absl::string_view kMemberSuffix = ".npy";

// A member that we cannot load is still listed, so that a load may skip it.
absl::StatusOr<StoredArray> ArrayIn(const ByteSource& source, const ZipMember& member) {
  ZipMemberReader reader(source, member);
  const auto read = [&](size_t count, void* to) { return reader.Read(count, to); };
  absl::StatusOr<StoredArray> array = ReadNpyHeader(read, member.size);
  if (!absl::IsUnimplemented(array.status())) return array;
  // It may only look so because it is damaged.
  BACKTAPE_RETURN_IF_ERROR(reader.Finish());
  return StoredArray{.unsupported = array.status()};
}

absl::StatusOr<TensorMap> ReadNpz(ByteSource source) {
  BACKTAPE_ASSIGN_OR_RETURN(Catalog catalog, ListNpz(std::move(source)));
  BACKTAPE_ASSIGN_OR_RETURN(TensorFile file, ReadAll(std::move(catalog)));
  return std::move(file.tensors);
}

absl::Status AddMember(const std::string& name, const Tensor& tensor, ZipWriter& archive) {
  BACKTAPE_ASSIGN_OR_RETURN(const std::string preamble, NpyPreamble(tensor));
  BACKTAPE_ASSIGN_OR_RETURN(const RefPtr<DenseTensor> value, ValueOn(CpuDevice(), tensor));
  return archive.Add(absl::StrCat(name, kMemberSuffix), {preamble, BytesOf(*value)});
}

absl::Status WriteNpz(const std::string& path, const TensorMap& tensors) {
  AtomicFile file;
  BACKTAPE_RETURN_IF_ERROR(file.Open(path));
  ZipWriter archive(file);
  for (const auto& [name, tensor] : tensors) {
    BACKTAPE_RETURN_IF_ERROR(CheckText(name));
    const absl::Status status = AddMember(name, tensor, archive);
    if (!status.ok()) return WithPrefix(Quoted(name), status);
  }
  BACKTAPE_RETURN_IF_ERROR(archive.Finish());
  return file.Commit();
}

}  // namespace

absl::StatusOr<Catalog> ListNpz(ByteSource source) {
  BACKTAPE_ASSIGN_OR_RETURN(const std::string start, source.ReadStart());
  if (!StartsLikeZip(start)) return NotA(source, ".npz", "it does not start like a zip archive");
  absl::StatusOr<std::vector<ZipMember>> members = ReadZipDirectory(source);
  if (IsPyTorchArchive(start, members)) return NotA(source, ".npz", "");
  BACKTAPE_RETURN_IF_ERROR(members.status());

  const auto shared = std::make_shared<const ByteSource>(std::move(source));
  Catalog catalog;
  for (ZipMember& member : *members) {
    if (member.size == 0 && absl::EndsWith(member.name, "/")) continue;  // A folder.
    const std::string name(absl::StripSuffix(member.name, kMemberSuffix));
    if (const absl::Status status = CheckText(name); !status.ok()) return Damaged(status.message());
    if (catalog.tensors.contains(name)) return Damaged(Quoted(name), " occurs twice");
    absl::StatusOr<StoredArray> array = ArrayIn(*shared, member);
    if (!array.ok()) return WithPrefix(Quoted(name), array.status());
    catalog.tensors[name] = {shared, *std::move(array), std::move(member)};
  }
  return catalog;
}

}  // namespace internal

absl::StatusOr<TensorMap> LoadNpz(const std::string& path) {
  return internal::FileFunction("LoadNpz", path, [&]() -> absl::StatusOr<TensorMap> {
    BACKTAPE_ASSIGN_OR_RETURN(auto source, internal::ByteSource::Open(path));
    return internal::ReadNpz(std::move(source));
  });
}

absl::StatusOr<TensorMap> ParseNpz(absl::string_view bytes) {
  return internal::FileFunction("ParseNpz", "",
                                [&] { return internal::ReadNpz(internal::ByteSource(bytes)); });
}

absl::Status SaveNpz(const std::string& path, const TensorMap& tensors) {
  return internal::FileFunction("SaveNpz", path, [&] { return internal::WriteNpz(path, tensors); });
}

}  // namespace backtape
