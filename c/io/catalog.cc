#include "c/io/catalog.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/core/status_macros.h"
#include "c/io/errors.h"
#include "c/io/zip_member_reader.h"

namespace backtape::internal {
namespace {

// Only inflating shows whether a member is as large as it claims. One that claims to have shrunk by
// more than this factor is first inflated for nothing, so that a small file cannot make us allocate
// much. Trained weights shrink less, and what shrinks more inflates fast.
constexpr uint64_t kMostTrustedShrinking = 4;

absl::StatusOr<Tensor> ReadMember(const ByteSource& source, const ZipMember& member,
                                  const StoredArray& array, DType dtype) {
  if (member.size / kMostTrustedShrinking > member.stored_bytes) {
    BACKTAPE_RETURN_IF_ERROR(ZipMemberReader(source, member).Finish());
  }
  ZipMemberReader reader(source, member);
  BACKTAPE_RETURN_IF_ERROR(reader.Skip(array.offset));
  const auto read = [&](size_t count, void* to) { return reader.Read(count, to); };
  BACKTAPE_ASSIGN_OR_RETURN(Tensor tensor, ReadArray(read, array, dtype));
  BACKTAPE_RETURN_IF_ERROR(reader.Finish());
  return tensor;
}

}  // namespace

absl::StatusOr<Tensor> ReadTensor(const StoredTensor& stored, DType dtype) {
  if (stored.member) return ReadMember(*stored.source, *stored.member, stored.array, dtype);
  uint64_t offset = stored.array.offset;
  absl::StatusOr<Tensor> tensor = ReadArray(stored.source->ReaderAt(offset), stored.array, dtype);
  if (tensor.ok() || stored.shard.empty()) return tensor;
  return WithPrefix("the shard " + Quoted(stored.shard), tensor.status());
}

absl::StatusOr<TensorFile> ReadAll(Catalog catalog) {
  for (const auto& [name, stored] : catalog.tensors) {
    if (!stored.array.unsupported.ok()) return WithPrefix(Quoted(name), stored.array.unsupported);
  }
  TensorFile file = {.metadata = std::move(catalog.metadata)};
  for (const auto& [name, stored] : catalog.tensors) {
    absl::StatusOr<Tensor> tensor = ReadTensor(stored, stored.array.encoding->dtype);
    if (!tensor.ok()) return WithPrefix(Quoted(name), tensor.status());
    file.tensors.emplace(name, *std::move(tensor));
  }
  return file;
}

}  // namespace backtape::internal
