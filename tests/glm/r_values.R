# Writes r_values.json: a small table, and what R's glm, glm.nb and mgcv make of it.
# Run it in this folder.
library(MASS)
library(mgcv)
library(sandwich)
source("../linear/json.R")

set.seed(2)
n <- 300
d <- data.frame(
  x = round(runif(n), 3), u = round(runif(n), 3), v = round(runif(n), 3),
  angle = round(runif(n, 0, 6.283), 2), group = factor(sample(c("a", "b", "c"), n, TRUE)),
  shop = rep(1:20, each = 15), years = round(runif(n, 0.5, 3), 1), w = round(runif(n, 0.5, 3), 2),
  trials = sample(5:20, n, TRUE)
)
eta <- with(d, 0.8 * sin(6 * x) + u - 0.5 + 0.5 * (group == "b"))
d$count <- rpois(n, d$years * exp(1 + eta))
d$visits <- rnbinom(n, size = 2, mu = exp(1.5 + eta))
d$cost <- round(rgamma(n, 4, 4 / exp(1 + eta)), 3)
d$claim <- d$cost * rbinom(n, 1, 0.6)
d$buys <- rbinom(n, 1, plogis(2 * eta))
d$wins <- rbinom(n, d$trials, plogis(eta))
d$y <- round(eta + cos(d$angle) + 4 * (d$u - 0.5) * sin(3 * d$v) + (d$group == "c") * 2 * d$x^2 +
               rnorm(20)[d$shop] / 2 + rnorm(n) / 2, 3)

tweedie <- function(power) {
  family <- quasi(link = "log", variance = "mu")
  family$variance <- function(mu) mu^power
  family$dev.resids <- function(y, mu, wt) {
    2 * wt * (y^(2 - power) / ((1 - power) * (2 - power)) - y * mu^(1 - power) / (1 - power) +
                mu^(2 - power) / (2 - power))
  }
  family
}
strict <- glm.control(1e-15, 200)
# R's errors use the weights of the step before the last, so each fit is run again from its end.
fit <- function(response, family, start = NULL, ...) {
  arguments <- list(as.formula(paste(response, "~ x + u + group")), family, d, ...)
  for (i in 1:300) {
    model <- do.call(glm, c(arguments, list(start = start)))
    start <- coef(model)
  }
  model
}
described <- function(model, ...) {
  s <- summary(model, ...)
  values <- list(estimate = coef(s)[, 1], std_error = coef(s)[, 2], p_value = coef(s)[, 4],
                 deviance = deviance(model), null_deviance = model$null.deviance,
                 dispersion = s$dispersion)
  if (!is.na(model$aic) && ...length() == 0) values$aic <- model$aic
  values
}
counts <- fit("count", poisson, offset = log(d$years))
costs <- fit("cost", Gamma("log"))
nb <- glm.nb(visits ~ x + u + group, d, control = glm.control(1e-12, 200))
glms <- list(
  gaussian = fit("cost", gaussian), gaussian_log = fit("cost", gaussian("log")),
  gaussian_inverse = fit("cost", gaussian("inverse")),
  gaussian_weighted = fit("cost", gaussian, weights = d$w),
  logit = fit("buys", binomial), probit = fit("buys", binomial("probit")),
  cloglog = fit("buys", binomial("cloglog")), trials = fit("cbind(wins, trials - wins)", binomial),
  quasi_binomial = fit("cbind(wins, trials - wins)", quasibinomial),
  poisson = counts, poisson_sqrt = fit("count", poisson("sqrt"), start = c(2, 0, 0, 0, 0)),
  quasi_poisson = fit("visits", quasipoisson), gamma = costs, gamma_inverse = fit("cost", Gamma, start = c(0.3, 0, 0, 0, 0)),
  gamma_weighted = fit("cost", Gamma("log"), weights = d$w),
  gamma_identity = fit("cost", Gamma("identity"), start = c(3, 0, 0, 0, 0)),
  inverse_gaussian = fit("cost", inverse.gaussian("log")),
  inverse_gaussian_canonical = fit("cost", inverse.gaussian, start = c(0.1, 0, 0, 0, 0)),
  tweedie = fit("claim", tweedie(1.4)), negative_binomial = nb
)
glms <- lapply(glms, described)
glms$exponential <- described(costs, dispersion = 1)
glms$negative_binomial[c("theta", "theta_std_error")] <- c(nb$theta, nb$SE.theta)

link <- lapply(predict(counts, se.fit = TRUE), head, 5)
kinds <- c(deviance = "deviance", pearson = "pearson", response = "response", working = "working")

d$shop_level <- factor(d$shop)
smooth <- function(formula, family = gaussian, method = "REML") {
  model <- gam(formula, family, d, method = method)
  link <- predict(model, d[1:40, ], se.fit = TRUE)
  table <- summary(model)$s.table
  list(link = signif(link$fit, 6), std_error = signif(link$se.fit, 4), edf = table[, 1],
       p_value = table[, 4], model = model)
}
two <- function(response) as.formula(paste(response, "~ s(x, bs='cr') + s(u, bs='cr') + s(v, bs='cr') + group"))
gams <- list(
  gaussian = smooth(two("y")), gcv = smooth(two("y"), method = "GCV.Cp"),
  poisson = smooth(update(two("count"), . ~ . + offset(log(years))), poisson),
  binomial = smooth(two("buys"), binomial), gamma = smooth(two("cost"), Gamma("log")),
  negative_binomial = smooth(two("visits"), mgcv::nb()),
  everything = smooth(y ~ s(angle, bs = "cc") + te(u, v) + s(x, by = group, bs = "cr") + group +
                        s(shop_level, bs = "re")),
  varying = smooth(y ~ s(x, bs = "cr", k = 15) + s(v, by = u, bs = "cr"))
)
gams$negative_binomial$theta <- gams$negative_binomial$model$family$getTheta(TRUE)
grid <- data.frame(x = seq(min(d$x), max(d$x), length = 12), u = 0.5, v = 0.5, group = "a")
curve <- predict(gams$gaussian$model, grid, type = "terms", se.fit = TRUE)
beyond <- predict(gams$gaussian$model, transform(grid[1:4, ], x = c(-1, -0.2, 1.2, 3)))

d$group <- as.character(d$group)
writeLines(json(list(
  data = as.list(d[names(d) != "shop_level"]), glm = glms,
  gam = lapply(gams, function(values) values[names(values) != "model"]),
  curve = list(effect = curve$fit[, "s(x)"], std_error = curve$se.fit[, "s(x)"], beyond = beyond),
  residuals = lapply(kinds, function(kind) residuals(counts, kind)[1:5]),
  interval = exp(c(link$fit - qnorm(0.975) * link$se.fit, link$fit + qnorm(0.975) * link$se.fit)),
  robust = sqrt(diag(vcovHC(counts, "HC3"))),
  ratio_tests = list(
    poisson = anova(glm(count ~ x + u, poisson, d, offset = log(years)), counts, test = "Chisq")[2, 5],
    gamma = anova(glm(cost ~ x + u, Gamma("log"), d, control = strict), costs, test = "F")[2, 6]
  )
)), "r_values.json")
