#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/runtime/buffer.h"
#include "core/svm/kernel/tiles.h"

namespace classica::svm {

// Kernel rows over the active points, in bounded memory. The least recently used row makes room.
template <class T>
class RowCache {
 public:
  RowCache(size_t points, size_t bytes)
      : values_(std::min(bytes / sizeof(T), points * round_up(points, kTileTargets<T>))),
        slot_of_(points, kNone) {}

  size_t capacity() const { return capacity_; }

  // Forgets every row. New ones hold `length` values, and padding.
  void reset(size_t length) {
    for (const Slot& slot : slots_) slot_of_[slot.point] = kNone;
    slots_.clear();
    set_length(length);
  }

  // Keeps the values at positions `kept`, of the rows of `points`. Both lists ascend.
  void narrow(std::span<const int32_t> kept, std::span<const int32_t> points) {
    const std::vector<Slot> old = slots_;
    const size_t old_stride = stride_;
    reset(kept.size());
    for (size_t from = 0; from < old.size(); ++from) {
      if (!std::binary_search(points.begin(), points.end(), old[from].point)) continue;
      const T* source = values_.data() + from * old_stride;
      T* target = row(slots_.size());
      for (size_t k = 0; k < kept.size(); ++k) target[k] = source[kept[k]];
      slot_of_[old[from].point] = static_cast<int32_t>(slots_.size());
      slots_.push_back(old[from]);
    }
  }

  // The row of a point, or null.
  const T* find(int32_t point) { return slot_of_[point] == kNone ? nullptr : row(slot_of_[point]); }

  struct Lease {
    std::vector<T*> rows;          // of all the points asked for
    std::vector<int32_t> missing;  // the points whose rows the caller must write
    std::vector<T*> missing_rows;
  };

  // Makes room for the rows of at most capacity() points.
  Lease lease(std::span<const int32_t> points) {
    Lease lease;
    ++clock_;
    for (const int32_t point : points) {
      if (slot_of_[point] == kNone) {
        lease.missing.push_back(point);
      } else {
        slots_[slot_of_[point]].used = clock_;
      }
    }
    const std::vector<int32_t> vacant = vacate(lease.missing.size());
    for (size_t k = 0; k < vacant.size(); ++k) {
      slots_[vacant[k]] = {lease.missing[k], clock_};
      slot_of_[lease.missing[k]] = vacant[k];
      lease.missing_rows.push_back(row(vacant[k]));
    }
    for (const int32_t point : points) lease.rows.push_back(row(slot_of_[point]));
    return lease;
  }

 private:
  static constexpr int32_t kNone = -1;

  struct Slot {
    int32_t point;
    int64_t used;
  };

  T* row(size_t slot) { return values_.data() + slot * stride_; }

  void set_length(size_t length) {
    stride_ = round_up(length, kTileTargets<T>);
    capacity_ = values_.size() / stride_;
  }

  std::vector<int32_t> vacate(size_t n) {
    const size_t fresh = std::min(n, capacity_ - slots_.size());
    std::vector<int32_t> vacant;
    if (fresh < n) {
      for (size_t slot = 0; slot < slots_.size(); ++slot) vacant.push_back(slot);
      std::nth_element(vacant.begin(), vacant.begin() + (n - fresh), vacant.end(),
                       [&](int32_t a, int32_t b) { return slots_[a].used < slots_[b].used; });
      vacant.resize(n - fresh);
      for (const int32_t slot : vacant) slot_of_[slots_[slot].point] = kNone;
    }
    for (size_t k = 0; k < fresh; ++k) vacant.push_back(slots_.size() + k);
    slots_.resize(slots_.size() + fresh);
    return vacant;
  }

  Buffer<T> values_;
  std::vector<int32_t> slot_of_;
  std::vector<Slot> slots_;
  size_t stride_ = 0, capacity_ = 0;
  int64_t clock_ = 0;
};

}  // namespace classica::svm
