#include "core/tree/forest.h"

#include <cmath>
#include <numeric>

#include "core/runtime/errors.h"
#include "core/runtime/parallel.h"
#include "core/tree/grow/bootstrap.h"
#include "core/tree/grow/grower.h"
#include "core/tree/grow/pruning.h"

namespace classica::tree {
namespace {

// What all trees of one fit share.
struct Nursery {
  Nursery(const Context& context, const Features& table, const Targets& given,
          const TreeOptions& options, const ForestOptions& forest)
      : context(context),
        features(context, table),
        targets(given),
        options(options),
        forest(forest),
        bootstrap(given, table.n_rows, forest.n_draws, forest.seed),
        row_order(table.n_rows) {
    if (forest.n_draws > 0) targets.factors = nullptr;  // the draws have used them up
    if (!targets.by_class()) {
      std::iota(row_order.begin(), row_order.end(), 0);
      return;
    }
    std::vector<uint32_t> starts(targets.width);
    for (size_t row = 0; row < table.n_rows; ++row) {
      require(static_cast<size_t>(targets.labels[row]) < targets.width, "a label is out of range");
      ++starts[targets.labels[row]];
    }
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (uint32_t row = 0; row < table.n_rows; ++row)
      row_order[starts[targets.labels[row]]++] = row;
  }

  const Context& context;
  RankedFeatures features;
  Targets targets;
  const TreeOptions& options;
  const ForestOptions& forest;
  Bootstrap bootstrap;
  Buffer<uint32_t> row_order;  // by class
};

// One tree at a time, reusing its memory.
struct alignas(64) Planter {
  Buffer<Sample> samples;
  double weight = 0;
  Draft draft;
  Targets targets;
  Buffer<double> factors;  // by row, where they differ from tree to tree

  void balance_classes(size_t n_rows) {
    std::vector<double> totals(targets.width);
    for (const Sample& sample : samples) totals[targets.labels[sample.row]] += sample.draws;
    const auto n_present = std::ranges::count_if(totals, [](double total) { return total > 0; });
    const double share = std::reduce(totals.begin(), totals.end()) / static_cast<double>(n_present);
    factors.resize(n_rows);
    for (const Sample& sample : samples) {
      factors[sample.row] = share / totals[targets.labels[sample.row]];
    }
    targets.factors = factors.data();
  }

  void draw_samples(const Nursery& nursery, size_t number) {
    targets = nursery.targets;
    Buffer<uint32_t> draws;
    nursery.bootstrap.draw(number, draws);
    samples.resize(draws.size() + 1);
    size_t n = 0;
    for (const uint32_t row : nursery.row_order) {
      samples[n] = {
          row, draws[row],
          targets.by_class() ? targets.labels[row] : targets.responses[row * targets.width]};
      n += draws[row] > 0;
    }
    samples.resize(n);
    if (nursery.forest.balance_samples && targets.by_class()) balance_classes(draws.size());
  }

  void grow(const Nursery& nursery, size_t number, bool in_parallel) {
    draw_samples(nursery, number);
    weight = 0;
    for (const Sample& sample : samples) weight += targets.weight(sample);
    require(weight > 0 && std::isfinite(weight), "the weights must have a positive, finite sum");
    grow_draft(nursery.context, nursery.features, targets, nursery.options, samples, weight,
               Random(nursery.forest.seed, number).bits(), in_parallel, draft);
  }

  Tree finish(const Nursery& nursery, size_t number) {
    return finish_tree(draft, samples, nursery.features, targets, nursery.options,
                       Random(nursery.forest.seed + 1, number));
  }
};

void check_sizes(const Features& features, const Targets& targets) {
  require(features.n_rows > 0 && features.n_rows < 1U << 29, "a tree takes from 1 to 2^29 rows");
  require(features.n_columns() > 0 && features.n_columns() <= Node::kMostFeatures,
          "a tree takes from 1 to 2^28 columns");
  require(targets.width > 0, "the target has no classes or outputs");
}

}  // namespace

std::vector<Tree> grow_forest(const Context& context, const Features& features,
                              const Targets& targets, const TreeOptions& options,
                              const ForestOptions& forest) {
  check_sizes(features, targets);
  const Nursery nursery(context, features, targets, options, forest);
  std::vector<Tree> trees(forest.n_trees);
  std::vector<Planter> planters(context.threads());
  parallel_for(context, trees.size(), [&](size_t k, int worker) {
    Planter& planter = planters[worker];
    planter.grow(nursery, forest.first_tree + k, trees.size() == 1);
    if (options.pruning_alpha > 0) prune(planter.draft, planter.weight, options.pruning_alpha);
    trees[k] = planter.finish(nursery, forest.first_tree + k);
    context.advance();
  });
  return trees;
}

PruningPath pruning_path(const Context& context, const Features& features, const Targets& targets,
                         const TreeOptions& options, uint64_t seed) {
  check_sizes(features, targets);
  const ForestOptions forest{.seed = seed};
  const Nursery nursery(context, features, targets, options, forest);
  Planter planter;
  planter.grow(nursery, 0, true);
  const std::vector<Link> links = weakest_links(planter.draft, planter.weight);
  double loss = planter.finish(nursery, 0).loss;
  for (const Link& link : links) loss -= link.gain;
  loss = std::max(loss, 0.0);
  PruningPath path{{0}, {loss / planter.weight}};
  for (const Link& link : links) {
    path.alphas.push_back(link.alpha);
    path.impurities.push_back((loss += link.gain) / planter.weight);
  }
  return path;
}

}  // namespace classica::tree
