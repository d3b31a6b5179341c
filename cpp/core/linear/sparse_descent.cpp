#include "core/linear/sparse_descent.h"

#include <numeric>
#include <utility>

#include "core/linear/gram_descent.h"

namespace classica::linear {
namespace {

// Some columns' coefficients, and the residual that goes with them.
class Descent {
 public:
  Descent(SparseView<double> columns, const double* means, const double* y, double* coefs)
      : x_(columns), means_(means), coefs_(coefs), residual_(y, y + columns.columns) {
    total_ = residual_square();
    for (size_t j = 0; j < x_.rows; ++j) {
      const double* values = x_.values + x_.starts[j];
      const double raw = kernels_.dot(values, values, x_.starts[j + 1] - x_.starts[j]);
      squares_.push_back(std::max(raw - means[j] * means[j], 0.0));
      set(j, std::exchange(coefs[j], 0.0));
    }
  }

  void sweep(const std::vector<size_t>& columns, const ElasticNetOptions& options) {
    for (const size_t j : columns)
      set(j, coordinate_minimum(coefs_[j], gradient(j), squares_[j], options));
  }

  // Judges the problem that has only these columns. `wanted` gets those that are or should be set.
  Outcome judged(const std::vector<size_t>& columns, const ElasticNetOptions& options,
                 std::vector<size_t>* wanted = nullptr) const {
    std::vector<double> coefs, gradients, squares;
    for (const size_t j : columns) {
      const double pull = gradient(j);
      if (coefs_[j] == 0 && coordinate_minimum(0, pull, squares_[j], options) == 0) continue;
      coefs.push_back(coefs_[j]);
      gradients.push_back(pull);
      squares.push_back(squares_[j]);
      if (wanted) wanted->push_back(j);
    }
    return judge(coefs, gradients.data(), squares.data(), residual_square(), total_, options);
  }

  // Anderson extrapolation from successive iterates, kept if it helps (Bertrand and Massias 2021).
  void extrapolate(const Context& context, const std::vector<size_t>& columns,
                   const std::vector<std::vector<double>>& iterates,
                   const ElasticNetOptions& options) {
    const size_t count = iterates.size() - 1, size = columns.size();
    std::vector<std::vector<double>> gram(count, std::vector<double>(count));
    std::vector<double> change(count);
    for (size_t i = 0; i < size; ++i) {
      for (size_t a = 0; a < count; ++a) change[a] = iterates[a + 1][i] - iterates[a][i];
      for (size_t a = 0; a < count; ++a) {
        for (size_t b = 0; b < count; ++b)
          gram[a][b] += squares_[columns[i]] * change[a] * change[b];
      }
    }
    std::vector<const double*> rows;
    std::vector<size_t> newest_first;
    for (size_t a = 0; a < count; ++a)
      rows.push_back(gram[a].data()), newest_first.push_back(count - 1 - a);
    Cholesky factor;
    factor.append(context, {rows.data()}, newest_first);
    std::vector<double> shares(factor.members().size(), 1.0);
    factor.solve(shares.data());
    const double sum = std::reduce(shares.begin(), shares.end()),
                 before = objective(columns, options);
    if (!(sum > 0)) return;
    for (size_t i = 0; i < size; ++i) {
      double value = 0;
      for (size_t k = 0; k < shares.size(); ++k)
        value += shares[k] * iterates[factor.members()[k] + 1][i];
      set(columns[i], value * iterates.back()[i] > 0 ? value / sum : 0);
    }
    if (objective(columns, options) < before) return;
    for (size_t i = 0; i < size; ++i) set(columns[i], iterates.back()[i]);
  }

  // Solves the problem that has only these columns, through their Gram matrix.
  void solve_by_gram(const Context& context, const std::vector<size_t>& columns,
                     const ElasticNetOptions& options) {
    const size_t size = columns.size();
    std::vector<double> start(size), moments(size), gram(size * size), column(residual_.size());
    for (size_t a = 0; a < size; ++a) {
      start[a] = coefs_[columns[a]];
      set(columns[a], 0);
    }
    for (size_t a = 0; a < size; ++a) {
      context.checkpoint();
      const size_t j = columns[a];
      moments[a] = gradient(j);
      for (int64_t e = x_.starts[j]; e < x_.starts[j + 1]; ++e)
        column[x_.indices[e]] = x_.values[e];
      for (size_t b = 0; b <= a; ++b) {
        gram[a * size + b] = gram[b * size + a] = centred_dot(columns[b], column.data(), means_[j]);
      }
      for (int64_t e = x_.starts[j]; e < x_.starts[j + 1]; ++e) column[x_.indices[e]] = 0;
    }
    GramDescent solver(residual_square());
    solver.add_columns(gram.data(), moments);
    solver.start_from(start.data());
    solver.solve(context, options);
    for (size_t a = 0; a < size; ++a) set(columns[a], solver.coefs()[a]);
  }

 private:
  double gradient(size_t j) const { return centred_dot(j, residual_.data(), level_); }

  // `level` is the vector's part along the constant column.
  double centred_dot(size_t j, const double* vector, double level) const {
    double sums[2] = {-means_[j] * level, 0};
    int64_t e = x_.starts[j];
    for (; e + 1 < x_.starts[j + 1]; e += 2) {
      for (int k = 0; k < 2; ++k) sums[k] += x_.values[e + k] * vector[x_.indices[e + k]];
    }
    if (e < x_.starts[j + 1]) sums[0] += x_.values[e] * vector[x_.indices[e]];
    return sums[0] + sums[1];
  }

  void set(size_t j, double value) {
    const double change = value - std::exchange(coefs_[j], value);
    if (change == 0) return;
    level_ -= change * means_[j];
    for (int64_t e = x_.starts[j]; e < x_.starts[j + 1]; ++e) {
      residual_[x_.indices[e]] -= change * x_.values[e];
    }
  }

  double residual_square() const {
    return kernels_.dot(residual_.data(), residual_.data(), residual_.size()) - level_ * level_;
  }

  double objective(const std::vector<size_t>& columns, const ElasticNetOptions& options) const {
    double value = residual_square() / 2;
    for (const size_t j : columns)
      value += (options.l1 + options.l2 / 2 * std::abs(coefs_[j])) * std::abs(coefs_[j]);
    return value;
  }

  const VectorKernels& kernels_ = simd::kernels<VectorKernels>();
  SparseView<double> x_;
  const double* means_;
  double* coefs_;
  std::vector<double> residual_;  // not centred
  double level_ = 0;              // its part along the constant column
  double total_;
  std::vector<double> squares_;
};

}  // namespace

Outcome descend_sparse(const Context& context, SparseView<double> columns, const double* means,
                       const double* y, const ElasticNetOptions& options, double* coefs) {
  constexpr size_t kSweepsPerLeap = 6, kMostGramColumns = 2000;
  Descent descent(columns, means, y, coefs);
  std::vector<size_t> all(columns.rows);
  std::iota(all.begin(), all.end(), 0);
  for (int64_t rounds = 0;;) {
    std::vector<size_t> working;
    Outcome outcome = descent.judged(all, options, &working);
    outcome.sweeps = std::max<int64_t>(rounds, 1);
    if (outcome.converged || rounds >= options.max_sweeps) return outcome;
    // Correlated columns make for slow sweeps. By now, their Gram matrix would have cost less.
    if (working.size() < std::min<size_t>(kMostGramColumns, 2 * kSweepsPerLeap * rounds)) {
      descent.solve_by_gram(context, working, options);
      ++rounds;
      continue;
    }
    const int64_t limit = std::min(options.max_sweeps, 2 * rounds + 4);
    // The working set may be wrong, so its problem is only solved a good deal better than the
    // whole.
    for (Outcome part = outcome; !part.converged && part.gap > outcome.gap / 100 && rounds < limit;
         ++rounds) {
      std::vector<std::vector<double>> iterates(kSweepsPerLeap);
      for (auto& iterate : iterates) {
        context.checkpoint();
        descent.sweep(working, options);
        for (const size_t j : working) iterate.push_back(coefs[j]);
        // The first sweep shows which columns only looked useful.
        if (&iterate != iterates.data()) continue;
        std::erase_if(working, [&](size_t j) { return coefs[j] == 0; });
        std::erase(iterate, 0.0);
      }
      descent.extrapolate(context, working, iterates, options);
      descent.sweep(working, options);
      part = descent.judged(working, options);
    }
  }
}

}  // namespace classica::linear
