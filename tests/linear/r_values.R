# Writes r_values.json: a small table, and what R makes of it. Run it in this folder.
library(sandwich)
library(glmnet)
library(splines)

set.seed(1)
n <- 120
d <- data.frame(
  age = round(runif(n, 20, 70)), income = round(rlnorm(n, 10.5, 0.5)),
  region = sample(c("east", "north", "west"), n, TRUE), member = rbinom(n, 1, 0.4),
  shop = rep(1:20, each = 6), w = round(runif(n, 0.5, 3), 2)
)
eta <- 0.04 * (d$age - 45) + 2e-5 * (d$income - 4e4) + (d$region == "north") - 0.7 * d$member
d$spend <- round(10 + eta + rnorm(20)[d$shop] / 2 + rnorm(n) * d$age / 40, 3)
d$buys <- rbinom(n, 1, plogis(eta))
d$plan <- c("a", "b", "c")[max.col(cbind(0, eta, -eta / 2) - log(-log(matrix(runif(3 * n), n))))]

source("json.R")
errors <- function(v) sqrt(diag(v))
coefficients_of <- function(fit) {
  table <- coef(summary(fit))
  list(estimate = table[, 1], std_error = table[, 2], statistic = table[, 3], p_value = table[, 4],
       log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit),
       deviance = deviance(fit))
}
linear <- function(fit) {
  s <- summary(fit)
  c(coefficients_of(fit), list(
    ci_low = confint(fit)[, 1], ci_high = confint(fit)[, 2], r2 = s$r.squared,
    adjusted_r2 = s$adj.r.squared, sigma = s$sigma, f_statistic = s$fstatistic[[1]]
  ))
}
robust <- function(fit) {
  kinds <- c(HC0 = "HC0", HC1 = "HC1", HC2 = "HC2", HC3 = "HC3")
  c(lapply(kinds, function(kind) errors(vcovHC(fit, kind))),
    list(cluster = errors(vcovCL(fit, d$shop))))
}

ols <- lm(spend ~ age + income + region + member, d)
wls <- update(ols, weights = w)
logit <- glm(buys ~ age + income + region + member, binomial, d, epsilon = 1e-15)
logit <- update(logit, start = coef(logit))
link <- predict(logit, d[1:3, ], se.fit = TRUE)
X <- model.matrix(ols)[, -1]
net <- function(y, ...) {
  fit <- glmnet(X, y, standardize = FALSE, thresh = 1e-22, maxit = 1e8, ...)
  as.numeric(if (is.list(coef(fit))) sapply(coef(fit), function(b) b[-1, 1]) else coef(fit))
}
unit_spend <- d$spend / sqrt(mean((d$spend - mean(d$spend))^2))  # glmnet scales y itself
fitted_by <- function(formula) {
  list(fitted = fitted(lm(formula, d))[1:8], aic = AIC(lm(formula, d)))
}
from_west <- relevel(factor(d$region), "west")

writeLines(json(list(
  data = as.list(d),
  ols = linear(ols), wls = linear(wls), no_intercept = linear(update(ols, . ~ . - 1)),
  logit = c(coefficients_of(logit), list(null_deviance = logit$null.deviance)),
  ols_errors = robust(ols), wls_errors = robust(wls), logit_errors = robust(logit),
  region_test = unlist(drop1(ols, test = "F")["region", 5:6]),
  confidence = t(predict(ols, d[1:3, ], interval = "confidence", level = 0.9)[, 2:3]),
  prediction = t(predict(ols, d[1:3, ], interval = "prediction")[, 2:3]),
  probability = plogis(t(link$fit + outer(link$se.fit, qnorm(c(0.025, 0.975))))),
  interaction = linear(lm(log(spend) ~ log(income) + I(age^2) + age * from_west, d)),
  bs = fitted_by(spend ~ bs(age, df = 5)), ns = fitted_by(spend ~ ns(age, df = 4)),
  poly = fitted_by(spend ~ poly(age, 3) * region),
  cells = fitted_by(spend ~ region * factor(member)),
  nested = fitted_by(spend ~ region + region:age),
  lasso = net(d$spend, lambda = 0.08), weighted_lasso = net(d$spend, lambda = 0.08, weights = d$w),
  elastic_net = net(unit_spend, lambda = 0.1, alpha = 0.4),
  logit_lasso = net(d$buys, lambda = 0.03, family = "binomial"),
  logit_net = net(d$buys, lambda = 0.03, alpha = 0.5, family = "binomial"),
  multinomial_net = net(d$plan, lambda = 0.03, alpha = 0.5, family = "multinomial")
)), "r_values.json")
