#include "core/neural/contrast.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "core/runtime/buffer.h"
#include "core/runtime/parallel.h"
#include "core/runtime/random.h"
#include "core/simd/dispatch.h"

namespace classica::neural {
namespace {

using product::kStrip;
using product::Term;
using product::transposed;

// The step for the values from `first` on.
template <class T>
Step<T> step_from(Step<T> step, size_t first, T rate) {
  step.rate = rate;
  for (T** array : {&step.weights, &step.first_moments}) {
    if (*array) *array += first;
  }
  return step;
}

template <class T>
void subtract(const T* centre, size_t width, size_t rows, T* values) {
  for (size_t row = 0; row < rows; ++row, values += width) {
    std::transform(values, values + width, centre, values, std::minus{});
  }
}

// The visible units are cut into slabs. A slab's weights and values stay in one core's cache from
// step to step, and only the hidden layer passes between cores.
//
// In each array of rows, the batch comes first and the chains follow, so that one product serves
// both.
template <class T>
class Trainer {
 public:
  Trainer(const Context& context, const Machine<T>& machine, const Rows<T>& rows,
          const Course& course, size_t largest_batch)
      : context_(context), machine_(machine), rows_(rows), course_(course), seeds_(course.seed) {
    const size_t most_chains = std::max(largest_batch, machine.n_chains);
    const size_t height = largest_batch + most_chains, n_visible = rows.matrix.columns;
    const size_t worthwhile = std::min(n_visible / 192, height * n_visible * n_hidden_ >> 19);
    slabs_.resize(std::bit_floor(std::clamp<size_t>(worthwhile, 1, 16)));
    for (size_t s = 0, first = 0; s < slabs_.size(); first += slabs_[s++].width) {
      const size_t end = std::min(round_up(n_visible * (s + 1) / slabs_.size(), 16), n_visible);
      slabs_[s] = {first, end - first, Buffer<T>(height * (end - first)),
                   Buffer<T>(height * n_hidden_)};
    }
    means_.resize(height * n_hidden_);
    draws_.assign(most_chains * n_hidden_, 0);
    shares_.resize(height);
    std::copy_n(machine.chains, machine.n_chains * n_hidden_, draws_.data());
    subtract(machine.hidden_centre, n_hidden_, most_chains, draws_.data());
  }

  void train() {
    for (size_t i = 0; i < course_.rates.size(); ++i) {
      step(course_.borders[i], course_.borders[i + 1], static_cast<T>(course_.rates[i]));
    }
    for (size_t i = 0; i < machine_.n_chains * n_hidden_; ++i) {
      machine_.chains[i] = draws_[i] + machine_.hidden_centre[i % n_hidden_] > T(0.5);
    }
  }

 private:
  struct Slab {
    size_t first, width;
    Buffer<T> values;  // of its visible units
    Buffer<T> inputs;  // what they add to each hidden unit
  };

  void step(size_t first_row, size_t end_row, T rate) {
    n_data_ = end_row - first_row;
    n_chains_ = course_.persistent ? machine_.n_chains : n_data_;
    const size_t height = n_data_ + n_chains_;
    for_each_slab([&](const Context& context, Slab& slab) {
      row_kernels_.gather(
          rows_, {first_row, n_data_, slab.first, slab.width, slab.values.data(), slab.width});
      centre(slab, 0, n_data_);
      if (!course_.persistent) send_up(context, slab, 0, n_data_);
    });
    if (!course_.persistent) activate_hidden(0, n_data_, true);
    for (size_t k = 0; k < course_.n_gibbs_steps; ++k) {
      const size_t begin = course_.persistent && k == 0 ? 0 : n_data_;
      const uint64_t seed = seeds_.bits();
      for_each_slab([&](const Context& context, Slab& slab) {
        draw_visible(context, slab, seed + slab.first);
        centre(slab, n_data_, height);
        send_up(context, slab, begin, height);
      });
      activate_hidden(begin, height, false);
    }
    std::fill_n(shares_.data(), n_data_, T(-1) / T(n_data_));
    std::fill_n(shares_.data() + n_data_, n_chains_, T(1) / T(n_chains_));
    for_each_slab([&](const Context& context, Slab& slab) { update(context, slab, rate); });
  }

  // With one slab, its products may use the threads.
  template <class Action>
  void for_each_slab(const Action& action) {
    if (slabs_.size() == 1) return action(context_, slabs_[0]);
    parallel_for(context_, slabs_.size(), [&](size_t s, int) { action(serial_, slabs_[s]); });
  }

  static MatrixView<T> view(const T* data, size_t rows, size_t columns) {
    return {data, rows, columns, static_cast<ptrdiff_t>(columns)};
  }

  MatrixView<T> weights_of(const Slab& slab) const {
    return view(machine_.weights.weights + slab.first * n_hidden_, slab.width, n_hidden_);
  }

  void draw_visible(const Context& context, Slab& slab, uint64_t seed) const {
    const Term<T> inputs{view(draws_.data(), n_chains_, n_hidden_), transposed(weights_of(slab))};
    propagate<T>(context, inputs,
                 {machine_.visible_bias.weights + slab.first, machine_.binary, nullptr,
                  slab.values.data() + n_data_ * slab.width, slab.width, seed});
  }

  void centre(Slab& slab, size_t begin, size_t end) const {
    subtract(machine_.visible_centre + slab.first, slab.width, end - begin,
             &slab.values[begin * slab.width]);
  }

  void send_up(const Context& context, Slab& slab, size_t begin, size_t end) const {
    const auto values = view(slab.values.data() + begin * slab.width, end - begin, slab.width);
    product::multiply<T>(context, {values, weights_of(slab)}, &slab.inputs[begin * n_hidden_]);
  }

  // Adds up the slabs' inputs for these rows, and finds the means. The chains are drawn anew from
  // their own rows, or else from the batch's.
  void activate_hidden(size_t begin, size_t end, bool starts_chains) {
    constexpr size_t kRows = 8;
    const uint64_t seed = seeds_.bits();
    const size_t data_tasks = begin == 0 ? ceil_div(n_data_, kRows) : 0;
    const size_t n_tasks = data_tasks + ceil_div(end - n_data_, kRows);
    const bool is_small = (end - begin) * n_hidden_ < (slabs_.size() > 1 ? 1 << 12 : 1 << 16);
    parallel_for(is_small ? serial_ : context_, n_tasks, [&](size_t task, int) {
      const bool is_data = task < data_tasks;
      const size_t base = is_data ? 0 : n_data_, row = (is_data ? task : task - data_tasks) * kRows;
      const size_t count = std::min(kRows, (is_data ? n_data_ : n_chains_) - row);
      T* draws = !is_data || starts_chains ? draws_.data() : nullptr;
      const Units<T> units{
          machine_.hidden_bias.weights, true, &means_[base * n_hidden_], draws, n_hidden_, seed};
      for (size_t column = 0; column < n_hidden_; column += kStrip<T>) {
        const size_t columns = std::min(kStrip<T>, n_hidden_ - column);
        alignas(64) T sums[kRows * kStrip<T>] = {};
        for (const Slab& slab : slabs_) {
          for (size_t r = 0; r < count; ++r) {
            const T* inputs = &slab.inputs[(base + row + r) * n_hidden_ + column];
            for (size_t j = 0; j < columns; ++j) sums[r * kStrip<T> + j] += inputs[j];
          }
        }
        layer_kernels_.activate({sums, row, count, column, columns}, units);
      }
      subtract(machine_.hidden_centre, n_hidden_, count, units.means + row * n_hidden_);
      if (draws) subtract(machine_.hidden_centre, n_hidden_, count, draws + row * n_hidden_);
    });
  }

  void update(const Context& context, const Slab& slab, T rate) const {
    const size_t height = n_data_ + n_chains_;
    const auto values = view(slab.values.data(), height, slab.width);
    const auto means = view(means_.data(), height, n_hidden_);
    const auto shares = view(shares_.data(), 1, height);
    descend<T>(context, {transposed(values), means, nullptr, shares.data},
               step_from(machine_.weights, slab.first * n_hidden_, rate));
    descend<T>(context, {shares, values}, step_from(machine_.visible_bias, slab.first, rate));
    if (slab.first + slab.width == rows_.matrix.columns) {
      descend<T>(context, {shares, means}, step_from(machine_.hidden_bias, 0, rate));
    }
  }

  const Context& context_;
  const Context serial_{1};
  const LayerKernels<T>& layer_kernels_ = simd::kernels<LayerKernels<T>>();
  const RowKernels<T>& row_kernels_ = simd::kernels<RowKernels<T>>();
  const Machine<T>& machine_;
  const Rows<T>& rows_;
  const Course& course_;
  Random seeds_;
  size_t n_hidden_ = machine_.weights.width, n_data_ = 0, n_chains_ = 0;
  std::vector<Slab> slabs_;
  Buffer<T> means_, draws_;  // of the hidden units; only the chains have draws
  Buffer<T> shares_;         // each row's signed share of the gradient
};

}  // namespace

template <class T>
void contrast(const Context& context, const Machine<T>& machine, const Rows<T>& rows,
              const Course& course) {
  size_t largest = 0;
  for (size_t i = 0; i < course.rates.size(); ++i) {
    largest = std::max<size_t>(largest, course.borders[i + 1] - course.borders[i]);
  }
  Trainer<T>(context, machine, rows, course, largest).train();
}

template void contrast(const Context&, const Machine<float>&, const Rows<float>&, const Course&);
template void contrast(const Context&, const Machine<double>&, const Rows<double>&, const Course&);

}  // namespace classica::neural
