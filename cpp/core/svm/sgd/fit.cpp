#include "core/svm/sgd/fit.h"

#include <list>

#include "core/runtime/parallel.h"
#include "core/runtime/random.h"
#include "core/svm/sgd/trainer.h"

namespace classica::svm {
namespace {

// The trainers take each slice of the rows in turn, while it is in the cache.
void run_epoch(const Rows& rows, std::list<Trainer>& trainers, std::span<const int32_t> order) {
  const size_t slice = round_up((1 << 14) / (rows.row_length() + 8) + 1, kMostSteps);
  for (size_t begin = 0; begin < order.size(); begin += slice) {
    for (Trainer& trainer : trainers)
      trainer.run(order, begin, std::min(begin + slice, order.size()));
  }
}

// Another thread shuffles the rows for the next epoch meanwhile, if one is free.
void run_and_shuffle(const Context& context, const Rows& rows, std::list<Trainer>& trainers,
                     std::vector<int32_t>& order, Random& random) {
  std::vector<int32_t> next;
  parallel_chunks(context, 2, order.size() < 2048 ? 2 : 1, [&](size_t begin, size_t end, int) {
    if (begin == 0) run_epoch(rows, trainers, order);
    if (end == 1) return;
    next = order;
    Random own = random;  // which shares no cache line with the other thread
    own.shuffle(std::span(next));
    random = own;
  });
  order = std::move(next);
}

}  // namespace

void fit_sgd(const Context& context, const Rows& rows, const SgdTargets& targets,
             const SgdScales& scales, const SgdOptions& options, SgdModels& models) {
  const size_t n_models = models.steps.size(), width = rows.columns + 1;
  const size_t sum_width = options.average_from < 0 ? 0 : width;
  require(
      models.coefs.size() == n_models * width && models.coef_sums.size() == n_models * sum_width,
      "the models and the rows have different numbers of columns");
  require(n_models > 0 && options.max_epochs > 0, "there must be a model and an epoch");
  const Plan plan(context, rows, scales, options);
  models.epochs.assign(n_models, 0);
  models.converged.assign(n_models, false);
  models.losses.assign(n_models, 0);

  std::vector<int32_t> training, held_out;
  training.reserve(rows.count);
  for (size_t i = 0; i < rows.count; ++i) {
    if (targets.weights && targets.weights[i] == 0) continue;
    (targets.held_out && targets.held_out[i] ? held_out : training)
        .push_back(static_cast<int32_t>(i));
  }
  if (training.empty()) return;

  // All models meet the rows in the same order, so their grouping changes no result. Sparse models
  // go alone, because their weights fill the cache.
  const size_t groups = rows.is_sparse() ? n_models : std::min<size_t>(n_models, context.threads());
  const uint64_t seed = options.seed + static_cast<uint64_t>(models.steps[0]);
  parallel_for(context, groups, [&](size_t group, int) {
    std::list<Trainer> trainers;
    for (size_t m = group; m < n_models; m += groups) {
      trainers.emplace_back(context, rows, targets, plan, options, models, m);
    }
    Random random(seed);
    std::vector<int32_t> order = training;
    if (options.shuffle) random.shuffle(std::span(order));
    for (int64_t epoch = 1; !trainers.empty(); ++epoch) {
      if (options.shuffle && epoch < options.max_epochs) {
        run_and_shuffle(context, rows, trainers, order, random);
      } else {
        run_epoch(rows, trainers, order);
      }
      trainers.remove_if(
          [&](Trainer& trainer) { return !trainer.finish_epoch(order.size(), held_out); });
    }
  });
}

}  // namespace classica::svm
