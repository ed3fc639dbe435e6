#include "c/distributed/agreement.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "c/core/status_macros.h"
#include "c/distributed/transfers.h"

namespace backtape::internal {
namespace {

using Texts = std::vector<std::string>;

// The maxima of a number and of its complement tell whether it is the same on all ranks.
struct Summary {
  int64_t call, not_call, facts, not_facts, failed;
};

int64_t Hash(absl::string_view text) {
  return static_cast<int64_t>(std::hash<std::string_view>()({text.data(), text.size()}));
}

size_t FirstUnlikeRankZero(const Texts& texts) {
  const auto other = std::ranges::find_if(texts, [&](const auto& t) { return t != texts[0]; });
  return other - texts.begin();
}

// Those of the ranks that have one, in order.
absl::StatusOr<std::vector<absl::Status>> GatherErrors(Channel& channel,
                                                       const absl::Status& status) {
  const std::string code(1, static_cast<char>(status.code()));
  BACKTAPE_ASSIGN_OR_RETURN(const Texts texts,
                            GatherBytes(channel, absl::StrCat(code, status.message())));
  std::vector<absl::Status> errors;
  for (size_t rank = 0; rank < texts.size(); ++rank) {
    if (texts[rank][0] == 0) continue;
    errors.emplace_back(static_cast<absl::StatusCode>(texts[rank][0]),
                        absl::StrCat("rank ", rank, " failed: ", texts[rank].substr(1)));
  }
  return errors;
}

absl::Status OutOfStep(Channel& channel, absl::string_view call, const absl::Status& status) {
  BACKTAPE_ASSIGN_OR_RETURN(const Texts calls, GatherBytes(channel, call));
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<absl::Status> errors, GatherErrors(channel, status));
  const auto describe = [&](size_t rank) {
    return absl::StrCat("rank ", rank, calls[rank] == kLeaving ? " is " : " is in ", calls[rank]);
  };
  std::string message = absl::StrCat("the ranks are out of step: ", describe(0), ", but ",
                                     describe(FirstUnlikeRankZero(calls)));
  if (!errors.empty()) absl::StrAppend(&message, "; ", errors[0].message());
  return channel.Break(absl::AbortedError(message));
}

absl::Status FirstDifference(Channel& channel, absl::string_view facts) {
  BACKTAPE_ASSIGN_OR_RETURN(const Texts all, GatherBytes(channel, facts));
  const size_t other = FirstUnlikeRankZero(all);
  const Texts first = absl::StrSplit(all[0], '\n');
  const Texts second = absl::StrSplit(all[other], '\n');
  const auto [a, b] = std::ranges::mismatch(first, second);
  return InvalidArgument("the ranks differ: rank 0 has ", a == first.end() ? "no more" : *a,
                         ", but rank ", other, " has ", b == second.end() ? "no more" : *b);
}

}  // namespace

absl::Status Agree(Channel& channel, absl::string_view call, absl::string_view facts,
                   const absl::Status& status) {
  const Lockstep lockstep(channel);
  const Block own = NewBlock(sizeof(Summary));
  const Block maxima = NewBlock(sizeof(Summary));
  *ElementsOf<Summary>(own) = {Hash(call), ~Hash(call), Hash(facts), ~Hash(facts),
                               status.ok() ? 0 : 1};
  Transfers transfers(channel);
  transfers.MaxOfInt64(sizeof(Summary) / sizeof(int64_t), own, maxima);
  BACKTAPE_RETURN_IF_ERROR(transfers.Wait());

  const Summary& all = *ElementsOf<Summary>(maxima);
  if (all.call != ~all.not_call) return OutOfStep(channel, call, status);
  if (all.failed != 0) {
    BACKTAPE_ASSIGN_OR_RETURN(const std::vector<absl::Status> errors,
                              GatherErrors(channel, status));
    return status.ok() ? errors[0] : status;
  }
  return all.facts == ~all.not_facts ? absl::OkStatus() : FirstDifference(channel, facts);
}

absl::StatusOr<std::vector<std::string>> GatherBytes(Channel& channel, absl::string_view bytes) {
  const Lockstep lockstep(channel);
  const size_t ranks = channel.size();
  const Block own_size = NewBlock(sizeof(size_t));
  const Block all_sizes = NewBlock(ranks * sizeof(size_t));
  *ElementsOf<size_t>(own_size) = bytes.size();
  Transfers transfers(channel);
  transfers.AllGather(own_size, std::vector<size_t>(ranks, sizeof(size_t)), all_sizes);
  BACKTAPE_RETURN_IF_ERROR(transfers.Wait());

  const absl::Span<const size_t> sizes(ElementsOf<size_t>(all_sizes), ranks);
  const Block own = NewBlock(bytes.size());
  const Block all = NewBlock(std::accumulate(sizes.begin(), sizes.end(), size_t{0}));
  std::ranges::copy(bytes, ElementsOf<char>(own));
  transfers.AllGather(own, sizes, all);
  BACKTAPE_RETURN_IF_ERROR(transfers.Wait());

  Texts texts;
  const char* next = ElementsOf<char>(all);
  for (const size_t size : sizes) {
    texts.emplace_back(next, size);
    next += size;
  }
  return texts;
}

}  // namespace backtape::internal
