#include "core/cluster/nearest_centres.h"

#include "core/distance/terms.h"
#include "core/distance/widened.h"
#include "core/runtime/prefetch.h"

namespace classica::cluster {
namespace {

using distance::Doubles;
using distance::kTileVectors;
using distance::lowest_bit;
using distance::quick_square;
using Ints = simd::Batch<int32_t>;
using Floats = simd::Batch<float>;
constexpr size_t kLanes = Ints::size, kTile = kTileVectors * kLanes;

// A centre's score is half its squared distance on the grid, less the row's own half norm. Its lead
// is the amount by which that exceeds the row's best score.
class Labeller {
 public:
  Labeller(const PlacedCentres& centres, const PlacedRows& rows, const CentreScratch& scratch)
      : centres_(centres), rows_(rows), scratch_(scratch) {}

  void label_block(size_t begin, size_t end, float* bounds) {
    n_listed_ = n_far_ = 0;
    radii_ = doubts_ = Floats(0.0F);
    if (bounds) list_those_in_reach(bounds);
    for (size_t c = 0; c < centres_.k && !bounds; ++c) list(c);
    if (bounds && n_listed_ == 1) return;
    for (size_t i = 0; bounds && i < (n_listed_ + kLanes - 1) / kLanes * kLanes; ++i) {
      Floats(Grid::kNever).store_aligned(scratch_.leads + i * kLanes);
    }
    for (size_t first = begin; first < end; first += kTile) label_tile(first, bounds != nullptr);
    if (bounds) renew(bounds);
  }

  // Measures the queued rows, which have had time to reach the cache.
  void settle_queue() {
    const int32_t* const end = scratch_.queue + n_queued_;
    rows_.points.visit([&](const auto* values) {
      for (const int32_t* entry = scratch_.queue; entry < end; entry += 2 + entry[1]) {
        const int32_t row = rows_.order[entry[0]];
        rows_.labels[row] = rows_.held[entry[0]] =
            nearest_of(values + row * rows_.points.columns, entry + 2, entry[1]);
      }
    });
    n_queued_ = 0;
  }

 private:
  CLASSICA_INLINE void list(size_t centre) {
    scratch_.far[n_far_] = static_cast<int32_t>(n_listed_);
    n_far_ += centres_.excess[centre] > 0;
    scratch_.listed_rows[n_listed_] = centres_.rows[centre];
    scratch_.listed[n_listed_++] = static_cast<int32_t>(centre);
  }

  // A bound shrinks by the move of its centre, and by that of a row's own, whose bound is under 0.
  void list_those_in_reach(float* bounds) {
    const Floats zero(0.0F);
    Floats own = zero;
    for (size_t c = 0; c < centres_.k; c += kLanes) {
      const Floats moves = Floats::load_aligned(centres_.moves + c);
      own = xsimd::max(own, xsimd::select(Floats::load_aligned(bounds + c) <= zero, moves, zero));
    }
    own = Floats(xsimd::reduce_max(own));
    for (size_t first = 0; first < centres_.k; first += 64) {
      uint64_t due = 0;
      for (size_t c = first; c < first + 64 && c < centres_.k; c += kLanes) {
        const Floats left =
            Floats::load_aligned(bounds + c) - (Floats::load_aligned(centres_.moves + c) + own);
        left.store_aligned(bounds + c);
        due |= (left <= zero).mask() << (c - first);
      }
      for (; due; due &= due - 1) list(first + lowest_bit(due));
    }
  }

  // A lead is worth the least distance for the row that is farthest from its own centre.
  void renew(float* bounds) const {
    const Floats radius(xsimd::reduce_max(radii_)), doubt(xsimd::reduce_max(doubts_));
    for (size_t first = 0; first < n_listed_; first += kLanes) {
      Floats leads[kLanes];
      for (size_t i = 0; i < kLanes; ++i) {
        leads[i] = Floats::load_aligned(scratch_.leads + (first + i) * kLanes);
      }
      simd::transpose(leads);
      for (size_t i = 1; i < kLanes; ++i) leads[0] = xsimd::min(leads[0], leads[i]);
      const Floats twice = 2.0F * xsimd::max(leads[0] - 1.0F, Floats(0.0F));
      alignas(64) float renewed[kLanes];
      (xsimd::sqrt(radius * radius + twice) - radius - doubt).store_aligned(renewed);
      for (size_t i = 0; i < kLanes && first + i < n_listed_; ++i) {
        bounds[scratch_.listed[first + i]] = renewed[i];
      }
    }
  }

  CLASSICA_INLINE Ints score(size_t place, int v) const {
    return Ints::load_aligned(scratch_.scores + place * kTile + v * kLanes);
  }

  void label_tile(size_t first, bool keeps_leads) {
    // Skipped blocks break the streams that the processor would fetch by itself.
    const size_t ahead = first + 2 * kPanelGroup<Pair>;
    for (size_t at = ahead; at < ahead + kTile && at < rows_.points.rows; at += 16) {
      prefetch(rows_.order + at);
      prefetch(rows_.held + at);
      prefetch(rows_.half_norms + at);
      prefetch(rows_.excess + at);
      const Pair* panel = rows_.panels.data + at / 16 * 16 * rows_.panels.columns;
      prefetch(panel);
      prefetch(panel + (rows_.panels.columns - 1) * 16);
    }
    Ints::register_type best[kTileVectors], limits[kTileVectors];
    for (auto& lanes : best) lanes = Ints(Grid::kNever);
    int32_t* const scores = scratch_.scores;
    const int32_t *const listed = scratch_.listed, *const half_norms = centres_.half_norms;
    const size_t n_listed = n_listed_;
    distance::for_each_tile<distance::PairDot>(
        scratch_.listed_rows, n_listed, rows_.panels, first, first + 1,
        [=, &best](size_t place, size_t, const Ints* dots) {
          const Ints half_norm(half_norms[listed[place]]);
          CLASSICA_UNROLL
          for (int v = 0; v < kTileVectors; ++v) {
            (half_norm - dots[v]).store_aligned(scores + place * kTile + v * kLanes);
            best[v] = xsimd::min(Ints(best[v]), half_norm - dots[v]);
          }
        });
    CLASSICA_UNROLL
    for (int v = 0; v < kTileVectors; ++v) limits[v] = limit_of(first, v, best[v]);

    Ints::register_type labels[kTileVectors], rivals[kTileVectors];
    for (int v = 0; v < kTileVectors; ++v) labels[v] = rivals[v] = Ints(-1);
    for (size_t place = 0; place < n_listed; ++place) {
      const Ints centre(listed[place]);
      Ints lead(Grid::kNever);
      CLASSICA_UNROLL
      for (int v = 0; v < kTileVectors; ++v) {
        const auto is_out = score(place, v) > Ints(limits[v]);
        rivals[v] = xsimd::select(is_out, Ints(rivals[v]), Ints(labels[v]));
        labels[v] = xsimd::select(is_out, Ints(labels[v]), centre);
        lead = xsimd::min(lead, score(place, v) - Ints(best[v]));
      }
      if (!keeps_leads) continue;
      float* least = scratch_.leads + place * kLanes;
      xsimd::min(Floats::load_aligned(least), xsimd::to_float(lead)).store_aligned(least);
    }

    uint64_t doubtful = 0;
    for (int v = 0; v < kTileVectors; ++v) {
      Ints(labels[v]).store_aligned(labels_ + v * kLanes);
      Ints(limits[v]).store_aligned(limits_ + v * kLanes);
      doubtful |= (Ints(rivals[v]) >= Ints(0)).mask() << (v * kLanes);
    }
    if (rows_.runners_up) note_runners_up(first);
    if (doubtful && !enqueue(first, doubtful)) {
      rows_.points.visit([&](const auto* values) { settle_together(values, first); });
    }
    hand_over(first);
    if (n_queued_ > CentreScratch::kQueue) settle_queue();
  }

  // A centre that scores above this is truly farther from the row than the best one.
  CLASSICA_INLINE Ints limit_of(size_t first, int v, Ints best) {
    const size_t at = first + v * kLanes;
    const Ints half_norm = Ints::load_aligned(rows_.half_norms + at);
    Floats excess(0.0F);
    for (size_t i = 0; i < n_far_; ++i) {
      const int32_t place = scratch_.far[i];
      excess = xsimd::select(xsimd::batch_bool_cast<float>(score(place, v) == best),
                             Floats(centres_.excess[scratch_.listed[place]]), excess);
    }
    const Floats doubt = excess + Floats::load_aligned(rows_.excess + at) + centres_.margin;
    const Floats radius = xsimd::sqrt(2.0F * xsimd::to_float(half_norm + best + 1));
    radii_ = xsimd::max(radii_, radius);
    doubts_ = xsimd::max(doubts_, doubt);
    const Floats half_square = 0.5F * (radius + doubt) * (radius + doubt);
    return xsimd::to_int(xsimd::min(half_square, Floats(1.1e9F))) - half_norm + 1;
  }

  void note_runners_up(size_t first) const {
    for (int v = 0; v < kTileVectors; ++v) {
      const Ints limit = Ints::load_aligned(limits_ + v * kLanes), never(Grid::kNever);
      Ints least = never;
      for (size_t place = 0; place < n_listed_; ++place) {
        const Ints tagged = (score(place, v) & Ints(~255)) | Ints(place & 255);
        least = xsimd::min(least, xsimd::select(score(place, v) > limit, tagged, never));
      }
      alignas(64) int32_t tags[kLanes];
      least.store_aligned(tags);
      uint8_t* out = rows_.runners_up + first + v * kLanes;
      for (size_t i = 0; i < kLanes; ++i) out[i] = static_cast<uint8_t>(tags[i]);
    }
  }

  // An entry is a position, a count and so many centres. Gives up if the pairs would cost more than
  // measuring the whole tile does.
  bool enqueue(size_t first, uint64_t doubtful) {
    const size_t d = rows_.points.columns, most = 12 * kTile * (d + 8) / (d + 100);
    int32_t* const begin = scratch_.queue + n_queued_;
    int32_t* end = begin;
    const int32_t* const listed = scratch_.listed;
    for (const size_t n_listed = n_listed_; doubtful; doubtful &= doubtful - 1) {
      const int lane = lowest_bit(doubtful);
      fetch_row(first + lane);
      const int32_t limit = limits_[lane], *scores = scratch_.scores + lane;
      int32_t* const entry = end;
      end += 2;
      for (size_t place = 0; place < n_listed; ++place) {
        *end = listed[place];
        end += scores[place * kTile] <= limit;
      }
      entry[0] = static_cast<int32_t>(first + lane);
      entry[1] = static_cast<int32_t>(end - entry - 2);
      if (static_cast<size_t>(end - begin) > most) return false;
    }
    n_queued_ += end - begin;
    return true;
  }

  CLASSICA_INLINE void fetch_row(size_t position) const {
    const size_t size = rows_.points.columns * (rows_.points.is_float ? 4 : 8);
    const char* row = static_cast<const char*>(rows_.points.data) + rows_.order[position] * size;
    for (size_t at = 0; at < size && at < 512; at += 64) prefetch(row + at);
    prefetch(row + size - 1);
  }

  // Where the order of a sum might decide, it takes that of settle_together. So a row's label
  // doesn't depend on the rows that share its tile.
  template <class T>
  int32_t nearest_of(const T* row, const int32_t* centres, int32_t count) const {
    const size_t d = rows_.points.columns;
    double least, next;
    const auto choose = [&](const auto& square_to) {
      int32_t label = centres[0];
      least = next = kInfinity;
      for (int32_t i = 0; i < count; ++i) {
        const double square = square_to(centres_.values + centres[i] * d);
        const double loser = square < least ? least : square;
        next = loser < next ? loser : next;
        label ^= (label ^ centres[i]) & -static_cast<int32_t>(square < least);
        least = square < least ? square : least;
      }
      return label;
    };
    const int32_t label =
        choose([&](const double* centre) { return quick_square(row, centre, d); });
    if (next > least * (1 + 0x1p-50 * static_cast<double>(d))) return label;
    return choose([&](const double* centre) {
      Doubles sum(0.0);
      for (size_t j = 0; j < d; ++j) {
        sum = distance::SquaredDifference::add(sum, Doubles(centre[j]), Doubles(row[j]));
      }
      return sum.first();
    });
  }

  // Measures all the rows of the tile against each centre that any of them may have.
  template <class T>
  void settle_together(const T* values, size_t first) {
    constexpr size_t kWidth = kPanelWidth<double>;
    const size_t d = rows_.points.columns;
    for (size_t i = 0; i < kTile; i += Doubles::size) {
      double* to = scratch_.exact + i / kWidth * kWidth * d + i % kWidth;
      for (size_t j = 0; j < d; j += Doubles::size) {
        Doubles square[Doubles::size];
        distance::read_columns(values, d, rows_.order + first + i, j, Doubles(0.0), square);
        CLASSICA_UNROLL
        for (size_t c = 0; c < Doubles::size; ++c) {
          if (j + c < d) square[c].store_aligned(to + (j + c) * kWidth);
        }
      }
    }
    // The next tile is likely to come here too.
    for (size_t at = first + kTile; at < first + 2 * kTile && at < rows_.points.rows; ++at) {
      fetch_row(at);
    }
    const int32_t anchor = rows_.held[first + kTile / 2];
    const int32_t n_near = list_near_the_tile(anchor < 0 ? labels_[0] : anchor);
    scratch_.near_rows[n_near] = scratch_.near_rows[n_near - 1];
    for (size_t at = 0; at < kTile; at += 4 * Doubles::size) {
      Doubles::register_type least[4], places[4];
      for (int v = 0; v < 4; ++v) {
        least[v] = Doubles(kInfinity);
        places[v] = Doubles(0.0);
      }
      for (int32_t place = 0; place < n_near; place += 2) {
        const auto keep_least = [&](int row, const Doubles* squares) {
          CLASSICA_UNROLL
          for (int v = 0; v < 4; ++v) {
            const auto wins = squares[v] < Doubles(least[v]);
            places[v] = xsimd::select(wins, Doubles(place + row), Doubles(places[v]));
            least[v] = xsimd::min(Doubles(least[v]), squares[v]);
          }
        };
        distance::tile<distance::SquaredDifference, 2, 4>(
            scratch_.near_rows + place, PanelView<double>{scratch_.exact, d}, at, keep_least);
      }
      alignas(64) double won[4 * Doubles::size];
      for (int v = 0; v < 4; ++v) Doubles(places[v]).store_aligned(won + v * Doubles::size);
      for (size_t i = 0; i < 4 * Doubles::size; ++i) {
        labels_[at + i] = scratch_.near[static_cast<int32_t>(won[i])];
      }
    }
  }

  // The centres that neither the grid rules out, nor the triangle inequality about any one
  // centre (Phillips 2002), which does best if the tile lies close to it.
  int32_t list_near_the_tile(int32_t anchor) const {
    const size_t d = rows_.points.columns;
    const double* hub = centres_.values + anchor * d;
    Doubles farthest(0.0);
    for (size_t at = 0; at < kTile; at += 4 * Doubles::size) {
      distance::tile<distance::SquaredDifference, 1, 4>(
          &hub, PanelView<double>{scratch_.exact, d}, at, [&](int, const Doubles* squares) {
            for (int v = 0; v < 4; ++v) farthest = xsimd::max(farthest, squares[v]);
          });
    }
    const double reach = 4.001 * xsimd::reduce_max(farthest) + 0x1p-1000;
    int32_t n_near = 0;
    for (size_t place = 0; place < n_listed_; ++place) {
      Ints excess(1);
      for (int v = 0; v < kTileVectors; ++v) {
        excess = xsimd::min(excess, score(place, v) - Ints::load_aligned(limits_ + v * kLanes));
      }
      const double* centre = centres_.values + scratch_.listed[place] * d;
      scratch_.near[n_near] = scratch_.listed[place];
      scratch_.near_rows[n_near] = centre;
      n_near += xsimd::any(excess <= Ints(0)) && quick_square(centre, hub, d) <= reach;
    }
    return n_near;
  }

  CLASSICA_INLINE void hand_over(size_t first) const {
    uint64_t changed = 0;
    for (size_t at = 0; at < kTile; at += kLanes) {
      const Ints labels = Ints::load_aligned(labels_ + at);
      changed |= (labels != Ints::load_aligned(rows_.held + first + at)).mask() << at;
      labels.store_aligned(rows_.held + first + at);
    }
    for (; changed; changed &= changed - 1) {
      const int lane = lowest_bit(changed);
      rows_.labels[rows_.order[first + lane]] = labels_[lane];
    }
  }

  const PlacedCentres centres_;
  const PlacedRows rows_;
  const CentreScratch scratch_;
  size_t n_listed_ = 0, n_far_ = 0;  // the far ones were pulled into the grid's ball
  size_t n_queued_ = 0;
  Floats radii_{0.0F}, doubts_{0.0F};
  alignas(64) int32_t labels_[kTile], limits_[kTile];
};

void label(const PlacedCentres& centres, const PlacedRows& rows, size_t begin, size_t end,
           size_t block, float* bounds, const CentreScratch& scratch) {
  constexpr size_t kWidth = kPanelWidth<Pair>;
  Labeller labeller(centres, rows, scratch);
  for (; begin < end; begin += block) {
    labeller.label_block(begin, begin + block < end ? begin + block : end, bounds);
    if (bounds) bounds += (centres.k + kWidth - 1) / kWidth * kWidth;
  }
  labeller.settle_queue();
}

}  // namespace
}  // namespace classica::cluster

CLASSICA_KERNELS(classica::cluster::NearestCentreKernels, .label = classica::cluster::label)
