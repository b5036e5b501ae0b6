# Reference values with a competing event. From the repository's root:
#   Rscript tests/reference/competing.R
# The patients are simulated here with heavily tied times, and saved with the results.
suppressPackageStartupMessages({
  library(survival); library(riskRegression); library(prodlim); library(rms); library(jsonlite)
})
set.seed(2)
n <- 300
d <- data.frame(id = 1:n, x = round(rnorm(n), 3), age = round(rnorm(n), 3),
                stratum = sample(c("a", "b"), n, TRUE))
onset <- rexp(n, 0.05 * exp(0.8 * d$x + 0.5 * (d$stratum == "b")))
other <- rexp(n, 0.04 * exp(d$age + 0.3 * d$x))
lost <- ceiling(runif(n, 0, 35))
d$time <- pmin(ceiling(pmin(onset, other)), lost)
d$status <- ifelse(pmin(onset, other) > lost, 0, ifelse(onset < other, 1, 2))
d$risk <- round(plogis(-0.7 + d$x - 0.4 * d$age), 6)
d$rival <- round(plogis(-0.7 + 0.6 * d$x + rnorm(n, 0, 0.5)), 1)
d$state <- factor(d$status, 0:2)
at <- 10.5
times <- c(1, 4, at, 20)

incidence <- function(rows, times = at) {
  fit <- summary(survfit(Surv(time, state) ~ 1, d[rows, ]), times = times)
  list(risk = fit$pstate[, 2], se = fit$std.err[, 2])
}

scores <- function(data) {
  scored <- Score(list(rival = d$rival, risk = d$risk), Hist(time, status) ~ 1, data, times = at,
                  cause = 1, summary = "ipa", cens.model = "km")
  own <- function(table) as.list(table[table$model == "risk", -(1:2)])
  pair <- function(table) as.list(table[table$model == "risk" & table$reference == "rival", -(1:3)])
  list(auc = own(scored$AUC$score), brier = own(scored$Brier$score),
       auc_gain = pair(scored$AUC$contrasts), brier_difference = pair(scored$Brier$contrasts))
}

harrell <- concordance(Surv(ifelse(status == 2, 1e6, time), status == 1) ~ risk, d, reverse = TRUE)
censoring <- survfit(Surv(time - 0.1 * (status > 0), status == 0) ~ 1, d)  # events come first
followed <- stepfun(censoring$time, c(1, censoring$surv))(d$time - 0.5)
uno <- rowSums(sapply(which(d$status == 1 & d$time <= at), function(i) {
  later <- d$time > d$time[i] | (d$time == d$time[i] & d$status != 1)
  weight <- ifelse(later, 1 / followed[i], (d$status == 2) / followed) / followed[i]
  c(sum(weight * ((d$risk[i] > d$risk) + (d$risk[i] == d$risk) / 2)), sum(weight))
}))

stopped <- transform(d, time = pmin(time, at), state = factor(status * (time <= at), 0:2),
                     cll = log(-log(1 - risk)))
knots <- quantile(stopped$cll, c(0.1, 0.5, 0.9))
long <- finegray(Surv(time, state) ~ cll, stopped, etype = "1")
smooth <- coxph(Surv(fgstart, fgstop, fgstatus) ~ rcs(cll, knots), long, weights = fgwt)
distance <- abs(1 - c(summary(survfit(smooth, stopped), times = at)$surv) - d$risk)

thresholds <- c(0.2, 0.4, 0.6)
benefit <- function(p) mean(d$risk > p) * (incidence(d$risk > p)$risk - p) / (1 - p)

# Each of the first patients' chances of neither event, the event and the competing event.
multi_state <- function(fit, i) {
  curves <- summary(survfit(fit, d[i, c("x", "age")]), times = times)
  own <- if (is.null(curves$strata)) TRUE else endsWith(as.character(curves$strata), d$stratum[i])
  curves$pstate[own, 1, ]
}
# A multi-state coxph takes Breslow's rule by default. Under Efron's, survival 3.8-12 divides tied
# events by more than the whole risk set, so there the hazards come from a model of each cause.
by_cause <- function(fits, i) {
  hazard <- sapply(fits, function(fit) summary(survfit(fit, d[i, ]), times = 1:20)$cumhaz)
  step <- function(p, h) as.vector(p %*% as.matrix(Matrix::expm(rbind(c(-sum(h), h), 0, 0))))
  path <- Reduce(step, asplit(diff(rbind(0, hazard)), 1), c(1, 0, 0), accumulate = TRUE)
  do.call(rbind, path[1 + floor(times)])
}
models <- list()
for (within in c("", " + strata(stratum)")) {
  formula <- function(state) as.formula(sprintf("Surv(time, %s) ~ x + age%s", state, within))
  fit <- coxph(formula("state"), d, id = id)
  fits <- lapply(c("status == 1", "status == 2"), function(s) coxph(formula(s), d, model = TRUE))
  models <- c(models, list(
    list(ties = "breslow", stratified = nzchar(within), coef = unname(coef(fit))[3:4],
         chances = lapply(1:8, multi_state, fit = fit)),
    list(ties = "efron", stratified = nzchar(within), coef = unname(coef(fits[[2]])),
         chances = lapply(1:8, by_cause, fits = fits))
  ))
}

write_json(list(
  patients = as.list(d[names(d) != "state"]), at = at, times = times,
  incidence = incidence(TRUE, times),
  scores = list(competing = scores(d), censored = scores(transform(d, status = status %% 2))),
  harrell = list(value = unname(harrell$concordance), se = sqrt(c(harrell$var))),
  uno = uno[1] / uno[2],
  calibration = c(mean(distance), quantile(distance, c(0.5, 0.9), names = FALSE)),
  net_benefit = list(thresholds = thresholds, model = sapply(thresholds, benefit)),
  models = models
), "tests/reference/competing.json", digits = 12, auto_unbox = TRUE)
