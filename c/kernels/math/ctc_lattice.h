// The forward-backward recursion of CTC for one sequence, on every device.
//
// The *states* are the labels with a blank around each: _ a _ b _ for "ab". An *alignment* visits
// one state per frame. From frame to frame it stays, goes one state on, or skips a blank between
// two different labels. It starts from state 0 before the first frame, and an extra frame after the
// last one takes it to the last state. A *cell* is a state at a frame.
//
// 1. `Forward` finds, for each cell, the log of the probability of all the ways to get there. It
//    keeps only each predecessor's *share* of that probability.
// 2. `SubtractOccupancies` starts with a probability of 1 in the last cell, and hands it back along
//    the shares. That gives each cell's *occupancy*: the probability that an alignment passes
//    through it. Shares and occupancies are at most 1, so however long the sequence is, this step
//    needs no logarithms, and what underflows in it is negligible.
//
// The gradient by a frame's logits is their softmax less the occupancy of each class. Its
// derivatives along directions are the same two things in dual numbers.
//
// A `team` is as for `ForEachRow` in c/kernels/portable/drivers.h. All its threads make each call.

#ifndef BACKTAPE_C_KERNELS_MATH_CTC_LATTICE_H_
#define BACKTAPE_C_KERNELS_MATH_CTC_LATTICE_H_

#include <cstdint>

#include "c/kernels/math/dual_numbers.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/ops/plans/loss_attributes.h"

namespace backtape::internal {

template <typename T>
using CtcDirections = DualDirections<T, kMaxCtcDirections>;

struct AddDoubles {
  BACKTAPE_HOST_DEVICE double operator()(double a, double b) const { return a + b; }
};

// Replaces a frame's softmax, at `first` in `output`, with its derivative along the directions.
template <typename T, typename Team>
BACKTAPE_HOST_DEVICE void DifferentiateSoftmax(const Team& team, const CtcDirections<T>& directions,
                                               int64_t first, int64_t classes, T* output) {
  if (directions.count == 0) return;
  const int terms = directions.terms();
  double total[CtcDirections<T>::kMaxTerms] = {};
  for (int term = 0; term < terms; ++term) {
    for (int64_t i = first + team.rank(); i < first + classes; i += team.size()) {
      total[term] += output[i] * directions.ExpTerm(term, i);
    }
    total[term] = team.Reduce(total[term], AddDoubles{});
  }
  double inverse[CtcDirections<T>::kMaxTerms] = {};
  InvertDual(total, terms, inverse);
  for (int64_t i = first + team.rank(); i < first + classes; i += team.size()) {
    double factor = 0;
    for (int term = 0; term < terms; ++term) {
      factor += directions.ExpTerm(term, i) * inverse[terms - 1 - term];
    }
    output[i] = static_cast<T>(output[i] * factor);
  }
}

// An alignment goes on by 0, 1 or 2 states.
inline constexpr int kCtcMoves = 3;

struct CtcState {
  // The class that the state emits.
  int64_t symbol;
  // The states of one label's class form a chain. This is the next of them, or 0 at the end.
  int64_t next_alike;
  bool starts_chain;
  // The longest move that leads here.
  int longest_move;
};

// How many elements each array of a `CtcLattice` needs.
struct CtcSizes {
  // Frames spell no more labels than there are frames, so longer ones take no room.
  BACKTAPE_HOST_DEVICE CtcSizes(int64_t frames, int64_t labels, int terms)
      : states(2 * (labels < frames ? labels : frames) + 1),
        shares((frames + 1) * states * kCtcMoves),
        two_frames(2 * states * (terms + 1)),
        prefixes(terms == 1 ? 0 : (frames + 1) * states * terms) {}

  int64_t states, shares, two_frames, prefixes;
};

template <typename T>
struct CtcLattice {
  static constexpr double kImpossible = -math::kInfinity<double>;

  // Returns the loss. `labels[first_label + i]` is label i, and `log_softmax` is laid out as the
  // logits are.
  template <typename Team, typename Labels>
  BACKTAPE_HOST_DEVICE double Forward(const Team& team, const Labels& labels, int64_t first_label,
                                      int64_t blank, const T* log_softmax) const {
    if (num_labels > frames) return math::kInfinity<double>;
    ListStates(team, labels, first_label, blank);
    const int64_t count = num_states();
    for (int64_t s = team.rank(); s < count; s += team.size()) {
      Rolling(-1)[s] = s == 0 ? 0 : kImpossible;
    }
    for (int64_t t = 0; t <= frames; ++t) {
      Wait(team);
      const double* before = Rolling(t - 1);
      double* now = Rolling(t);
      // From a state before this one, there are too few frames left to reach the last state.
      const int64_t lowest = count - 1 - 2 * (frames - t);
      for (int64_t s = team.rank(); s < count; s += team.size()) {
        const int longest_move = s >= lowest ? states[s].longest_move : -1;
        const double stay = longest_move >= 0 ? before[s] : kImpossible;
        const double step = longest_move >= 1 ? before[s - 1] : kImpossible;
        const double skip = longest_move >= 2 ? before[s - 2] : kImpossible;
        now[s] =
            Merge(stay, step, skip, Shares(t, s)) + (t < frames ? log_softmax[Element(t, s)] : 0);
      }
    }
    Wait(team);
    // A sum of probabilities may be rounded to just above 1.
    const double log_probability = Rolling(frames)[count - 1];
    return log_probability >= 0 ? 0 : -log_probability;
  }

  // From each element of `output`, which is laid out as the logits are, subtracts its class's
  // occupancy at its frame, differentiated along the directions. It follows a `Forward` whose
  // result was not infinite.
  template <typename Team>
  BACKTAPE_HOST_DEVICE void SubtractOccupancies(const Team& team, T* output) const {
    if (directions.count == 0) {
      Backward</*kIsDual=*/false>(team, output);
    } else {
      Backward</*kIsDual=*/true>(team, output);
    }
  }

  int64_t frames, num_labels;
  // Where the first frame lies among the logits, and how far apart the frames are.
  int64_t first_element, frame_stride;
  CtcDirections<T> directions;

  // Working memory, of the sizes in `CtcSizes`.
  CtcState* states;
  T* shares;
  double* two_frames;
  double* prefixes;

 private:
  // Makes what each thread has written visible to the others.
  template <typename Team>
  BACKTAPE_HOST_DEVICE static void Wait(const Team& team) {
    team.Reduce(0.0, AddDoubles{});
  }

  BACKTAPE_HOST_DEVICE static void Subtract(double value, T& from) {
    from = static_cast<T>(from - value);
  }

  // Returns log(exp(stay) + exp(step) + exp(skip)), and writes each term's share of the sum.
  BACKTAPE_HOST_DEVICE static double Merge(double stay, double step, double skip,
                                           T* shares_of_moves) {
    if (stay == kImpossible && step == kImpossible && skip == kImpossible) {
      for (int move = 0; move < kCtcMoves; ++move) shares_of_moves[move] = 0;
      return kImpossible;
    }
    // Two comparisons find the best move, and leave the others in no order.
    const int second = step > stay ? 0 : 1;
    const double better = step > stay ? step : stay;
    const double worse = step > stay ? stay : step;
    const int best = skip > better ? 2 : 1 - second;
    const int third = kCtcMoves - best - second;
    const double greatest = skip > better ? skip : better;
    const double second_ratio = Ratio(worse - greatest);
    const double third_ratio = Ratio((skip > better ? better : skip) - greatest);
    const double rest = second_ratio + third_ratio;
    const double total = 1 + rest;
    const double best_share = 1 / total;
    shares_of_moves[best] = static_cast<T>(best_share);
    shares_of_moves[second] = static_cast<T>(second_ratio * best_share);
    shares_of_moves[third] = static_cast<T>(third_ratio * best_share);
    // Log is quicker than Log1p. The second term makes up for the rounding of `total`.
    return greatest + (math::Log(total) + (rest - (total - 1)) * best_share);
  }

  // Exp, without its slow way to results that underflow.
  BACKTAPE_HOST_DEVICE static double Ratio(double log) { return log < -700 ? 0 : math::Exp(log); }

  BACKTAPE_HOST_DEVICE int64_t num_states() const { return 2 * num_labels + 1; }

  // The position among the logits of what state `s` emits at frame `t`.
  BACKTAPE_HOST_DEVICE int64_t Element(int64_t t, int64_t s) const {
    return first_element + t * frame_stride + states[s].symbol;
  }

  BACKTAPE_HOST_DEVICE T* Shares(int64_t t, int64_t s) const {
    return shares + (t * num_states() + s) * kCtcMoves;
  }

  // Frames take turns at two buffers, so that each step needs only one barrier.
  BACKTAPE_HOST_DEVICE double* Rolling(int64_t t) const {
    return two_frames + (t & 1) * num_states() * (directions.terms() + 1);
  }

  // The mean factor by which the directions change the probability of a way to a cell.
  BACKTAPE_HOST_DEVICE double* Prefix(int64_t t, int64_t s) const {
    return prefixes + (t * num_states() + s) * directions.terms();
  }

  template <typename Team, typename Labels>
  BACKTAPE_HOST_DEVICE void ListStates(const Team& team, const Labels& labels, int64_t first_label,
                                       int64_t blank) const {
    for (int64_t s = team.rank(); s < num_states(); s += team.size()) {
      CtcState state = {blank, 0, false, s == 0 ? 0 : 1};
      if (s % 2 == 1) {
        const int64_t own = s / 2;
        state.symbol = labels[first_label + own];
        int64_t earlier = own - 1;
        while (earlier >= 0 && labels[first_label + earlier] != state.symbol) --earlier;
        int64_t later = own + 1;
        while (later < num_labels && labels[first_label + later] != state.symbol) ++later;
        state.starts_chain = earlier < 0;
        if (later < num_labels) state.next_alike = 2 * later + 1;
        if (earlier != own - 1) state.longest_move = 2;
      }
      states[s] = state;
    }
  }

  // The plain gradient has a copy of its own, without the loops over terms.
  template <bool kIsDual, typename Team>
  BACKTAPE_HOST_DEVICE void Backward(const Team& team, T* output) const {
    const int64_t count = num_states();
    const int terms = kIsDual ? directions.terms() : 1;
    double last[CtcDirections<T>::kMaxTerms] = {1};
    if constexpr (kIsDual) {
      FindPrefixes(team);
      InvertDual(Prefix(frames, count - 1), terms, last);
    }
    // A cell's suffix is its occupancy, times the mean factor by which the directions change the
    // rest of an alignment through it. Dividing by the factor of the whole is done once, here.
    for (int64_t s = team.rank(); s < count; s += team.size()) {
      for (int term = 0; term < terms; ++term) {
        Rolling(frames)[s * terms + term] = s == count - 1 ? last[term] : 0;
      }
    }
    Wait(team);
    for (int64_t t = frames - 1; t >= 0; --t) {
      const double* after = Rolling(t + 1);
      double* suffixes = Rolling(t);
      double* occupancies = suffixes + count * terms;
      double of_blanks = 0;
      for (int64_t s = team.rank(); s < count; s += team.size()) {
        double* suffix = suffixes + s * terms;
        for (int term = 0; term < terms; ++term) {
          const double* next = after + s * terms + term;
          double sum = Shares(t + 1, s)[0] * next[0];
          if (s + 1 < count) sum += Shares(t + 1, s + 1)[1] * next[terms];
          if (s + 2 < count) sum += Shares(t + 1, s + 2)[2] * next[terms + terms];
          suffix[term] = sum;
        }
        occupancies[s] = kIsDual ? LastTermOfProduct(Prefix(t, s), suffix, terms) : suffix[0];
        if (s % 2 == 0) of_blanks += occupancies[s];
        if constexpr (kIsDual) directions.MultiplyByExp(suffix, Element(t, s));
      }
      of_blanks = team.Reduce(of_blanks, AddDoubles{});
      if (team.rank() == 0) Subtract(of_blanks, output[Element(t, 0)]);
      for (int64_t s = 1 + 2 * team.rank(); s < count; s += 2 * team.size()) {
        if (!states[s].starts_chain) continue;
        double of_class = 0;
        for (int64_t i = s; i != 0; i = states[i].next_alike) of_class += occupancies[i];
        Subtract(of_class, output[Element(t, s)]);
      }
    }
  }

  template <typename Team>
  BACKTAPE_HOST_DEVICE void FindPrefixes(const Team& team) const {
    for (int64_t t = 0; t <= frames; ++t) {
      for (int64_t s = team.rank(); s < num_states(); s += team.size()) {
        double* prefix = Prefix(t, s);
        for (int term = 0; term < directions.terms(); ++term) {
          double sum = t == 0 && term == 0 ? 1 : 0;
          for (int move = 0; t > 0 && move <= states[s].longest_move; ++move) {
            sum += Shares(t, s)[move] * Prefix(t - 1, s - move)[term];
          }
          prefix[term] = sum;
        }
        if (t < frames) directions.MultiplyByExp(prefix, Element(t, s));
      }
      Wait(team);
    }
  }
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_CTC_LATTICE_H_
