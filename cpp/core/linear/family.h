#pragma once

// The response's distribution and link, and the statistics of one IRLS pass.

#include <cstddef>

namespace classica {
class Context;
}

namespace classica::linear {

class Design;
struct Sums;

enum class Distribution {
  kGaussian,
  kBinomial,
  kMultinomial,
  kPoisson,
  kNegativeBinomial,
  kGamma,
  kInverseGaussian,
  kTweedie
};
enum class Link { kIdentity, kLogit, kLog, kProbit, kCloglog, kInverse, kInverseSquared, kSqrt };
// In the same orders.
constexpr const char* kDistributionNames[] = {
    "gaussian",          "binomial", "multinomial",      "poisson",
    "negative_binomial", "gamma",    "inverse_gaussian", "tweedie"};
constexpr const char* kLinkNames[] = {"identity", "logit",           "log", "probit", "cloglog",
                                      "inverse",  "inverse_squared", "sqrt"};

// A mean that the distribution cannot have gives a deviance of NaN.
struct Family {
  Distribution distribution;
  Link link;
  double parameter;  // the negative binomial's shape, or the Tweedie power (over 1, and not 2)
  // The observed information in place of Fisher's.
  bool observed;
};

// What is observed in each row. Null weights are ones, and a null offset is zeros.
struct Observed {
  const double* y;  // outputs x rows; for the multinomial, each row's class
  const double* weights;
  const double* offset;
};

// At `coefs` (outputs x width), the sums over rows of:
//   totals    the deviance of each output, and then the Pearson statistic of each
//   products  each output's score, which is minus half the deviance's gradient
//   grams     if asked, the first output's Fisher information
// The multinomial has an output for each class, and its totals are in the first. Its Gram matrices
// have weights p[k] p[l], for each k and each l < k.
Sums measure(const Context& context, const Design& design, const Family& family,
             const Observed& observed, const double* coefs, size_t outputs, bool with_information);

// Fills arrays of n values: the mean, its derivative, the variance, the unit deviance and the
// information.
constexpr size_t kDescribed = 5;
void describe(const Family& family, const double* y, const double* eta, size_t n, double* out);

// Arrays of n values, where n is a multiple of 8.
struct FamilyKernels {
  // Fills the score and the working weights; adds to *deviance and *pearson.
  void (*work)(const Family& family, const double* y, const double* eta, const double* prior,
               size_t n, double* score, double* weights, double* deviance, double* pearson);
  // The arrays of the classes are `stride` apart. Turns eta into probabilities.
  void (*softmax)(const double* y, double* eta, const double* prior, size_t n, size_t classes,
                  size_t stride, double* score, double* deviance);
  void (*describe)(const Family& family, const double* y, const double* eta, size_t n, double* out);
};

}  // namespace classica::linear
