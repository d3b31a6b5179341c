#include "core/boosting/boost.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>

#include "core/boosting/checks.h"
#include "core/boosting/grower.h"
#include "core/boosting/leaves.h"
#include "core/runtime/parallel.h"
#include "core/runtime/random.h"

namespace classica::boosting {
namespace {

// Up to this size each thread grows another class's tree. Beyond it that costs too much memory.
constexpr size_t kMostRowsByClass = 1 << 18, kMostEntriesByClass = 1 << 16;

BinnedRows bin_training(const Context& context, const Examples& training, const Options& options,
                        std::vector<Feature>& features) {
  std::optional<SparseColumns> columns;
  if (training.features->is_sparse()) columns.emplace(*training.features);
  const SparseColumns* sparse = columns ? &*columns : nullptr;
  features = learn_bins(context, training, sparse, options);
  return {context, training, sparse, features, true};
}

BinnedRows bin_validation(const Context& context, const Examples& validation,
                          std::span<const Feature> features) {
  if (!validation.features->is_sparse()) return {context, validation, nullptr, features, false};
  const SparseColumns columns(*validation.features);
  return {context, validation, &columns, features, false};
}

void add_leaf_values(const Draft& draft, const RowLists& lists, size_t block, double* scores) {
  scores += lists.blocks().begin(block);
  for (const uint32_t leaf : draft.leaves) {
    const double value = draft.nodes[leaf].value;
    for (const uint16_t place : lists.rows(block, leaf)) scores[place] += value;
  }
}

struct Validation {
  Validation(const Context& context, const Examples& examples, std::span<const Feature> features,
             const Options& options, const Scale& scale)
      : binned(bin_validation(context, examples, features)),
        objective(examples, options, scale),
        blocks(examples.size(), context.threads()) {}

  BinnedRows binned;
  Objective objective;
  Blocks blocks;
  PackedGradients scratch;
};

// What it takes to grow one tree at a time, on some number of threads.
struct Crew {
  Blocks blocks;
  Grower grower;
  RowLists lists;
  std::optional<RowLists> unsampled, validation_lists;
  PackedGradients gradients;
};

class Booster {
 public:
  Booster(const Context& context, const Examples& training, const Examples* validation,
          const Options& options)
      : context_(context),
        options_(options),
        n_columns_(training.features->n_columns()),
        scale_(training, options),
        binned_(bin_training(context, training, options, features_)),
        slabs_(context, binned_, features_, options.peers),
        objective_(training, options, scale_),
        packings_(options.n_outputs) {
    if (validation) validation_.emplace(context, *validation, features_, options, scale_);
    const size_t threads = context.threads();
    if (threads > 1 && !options.peers && binned_.size() <= kMostRowsByClass &&
        slabs_.n_entries <= kMostEntriesByClass) {
      n_grown_alone_ = options.n_outputs / threads * threads;
    }
    crews_.push_back(make_crew(context.threads()));
    for (size_t k = 0; n_grown_alone_ > 0 && k < threads; ++k) crews_.push_back(make_crew(1));
  }

  Boosted run() {
    Boosted result{scale_.start, {}, {}, {}};
    Crew& all = *crews_[0];
    const auto validate = [&] {
      auto& [binned, objective, blocks, scratch] = *validation_;
      result.validation_loss.push_back(objective.current_loss(context_, blocks, scratch));
      return result.validation_loss.back();
    };
    double best_loss = validation_ ? validate() : 0;
    size_t best_round = 0;
    const size_t n_outputs = options_.n_outputs;
    std::vector<double> losses(n_outputs);
    for (size_t round = 0; round < options_.n_rounds; ++round) {
      objective_.start_round(context_, all.blocks);
      result.trees.resize((round + 1) * n_outputs);
      const auto grow = [&](Crew& crew, size_t k) {
        result.trees[round * n_outputs + k] = add_tree(crew, round, k, losses[k]);
      };
      parallel_for(context_, n_grown_alone_, [&](size_t k, int w) { grow(*crews_[1 + w], k); });
      for (size_t k = n_grown_alone_; k < n_outputs; ++k) grow(all, k);
      result.training_loss.push_back(
          objective_.reported_loss(std::accumulate(losses.begin(), losses.end(), 0.0)));
      context_.advance();

      if (!validation_) continue;
      if (const double loss = validate();
          loss < best_loss * (1 - options_.tolerance) || round == 0) {
        best_loss = loss;
        best_round = round;
      }
      if (options_.patience > 0 && round - best_round >= options_.patience) break;
    }
    result.training_loss.push_back(objective_.current_loss(context_, all.blocks, all.gradients));
    if (validation_ && options_.patience > 0) result.trees.resize((best_round + 1) * n_outputs);
    return result;
  }

 private:
  std::unique_ptr<Crew> make_crew(int threads) const {
    const Blocks blocks(binned_.size(), threads);
    std::unique_ptr<Crew> crew(new Crew{blocks,
                                        Grower(features_, slabs_, options_, n_columns_, threads),
                                        RowLists(binned_, blocks),
                                        {},
                                        {},
                                        {}});
    if (options_.row_share < 1) crew->unsampled.emplace(binned_, blocks);
    if (validation_) crew->validation_lists.emplace(validation_->binned, validation_->blocks);
    return crew;
  }

  SplitRules rules_for(const GradientStats& stats, const Packing& packing) const {
    const double hessian = std::max(stats.hessian_sum * packing.hessian_scale, 1.0);
    const double squares = stats.gradient_squares * packing.gradient_scale * packing.gradient_scale;
    return {std::min(options_.l2 * packing.hessian_scale, 1e100),
            static_cast<int64_t>(options_.min_rows_leaf),
            packing.hessian_shift,
            packing.hessian_shift > 0 ? (int64_t{1} << packing.hessian_shift) - 1 : INT64_MAX,
            squares / hessian,
            hessian / static_cast<double>(objective_.n_rows())};
  }

  // Grows one output's tree and adds it to the scores. `loss` is the output's before that.
  tree::Tree add_tree(Crew& crew, size_t round, size_t output, double& loss) {
    Random random(options_.seed, options_.first_round + round);
    const uint64_t row_seed = random.bits(), tree_seed = mix_bits(random.bits() + output);
    crew.gradients.packing = packings_[output];
    const GradientStats stats = objective_.derive(context_, crew.blocks, output, crew.gradients);
    const Packing& packing = packings_[output] = crew.gradients.packing;
    loss = stats.loss;

    parallel_for(context_, crew.blocks.count, [&](size_t block, int) {
      crew.unsampled ? crew.lists.start(block, options_.row_share, row_seed, *crew.unsampled)
                     : crew.lists.start(block);
    });
    Draft& draft = crew.grower.grow(context_, crew.gradients, rules_for(stats, packing), crew.lists,
                                    tree_seed);
    set_leaf_values(context_, draft, packing, objective_, crew.lists, features_, options_);

    // Rows that had no part in the growth go through the finished tree.
    std::vector<Division> divisions;
    if (crew.unsampled || validation_) {
      for (const uint32_t split : draft.splits) divisions.push_back(draft.division(split));
    }
    parallel_for(context_, crew.blocks.count, [&](size_t block, int) {
      add_leaf_values(draft, crew.lists, block, objective_.scores(output));
      if (!crew.unsampled) return;
      crew.unsampled->divide(block, divisions);
      add_leaf_values(draft, *crew.unsampled, block, objective_.scores(output));
    });
    parallel_for(context_, validation_ ? validation_->blocks.count : 0, [&](size_t block, int) {
      crew.validation_lists->start(block);
      crew.validation_lists->divide(block, divisions);
      add_leaf_values(draft, *crew.validation_lists, block, validation_->objective.scores(output));
    });
    return to_tree(draft, packing, features_, scale_);
  }

  const Context& context_;
  const Options& options_;
  size_t n_columns_;
  Scale scale_;
  std::vector<Feature> features_;
  BinnedRows binned_;
  Slabs slabs_;
  Objective objective_;
  std::optional<Validation> validation_;
  std::vector<Packing> packings_;             // each output's last, which is the guess for its next
  std::vector<std::unique_ptr<Crew>> crews_;  // one of all threads, and then any of one each
  size_t n_grown_alone_ = 0;
};

}  // namespace

Boosted boost(const Context& context, const Examples& training, const Examples* validation,
              const Options& options) {
  check_options(options, *training.features);
  check_examples(training, options);
  if (validation) {
    require(std::ranges::equal(validation->features->n_levels, training.features->n_levels),
            "the validation rows must have the columns of the training rows");
    check_examples(*validation, options);
  }
  return Booster(context, training, validation, options).run();
}

}  // namespace classica::boosting
