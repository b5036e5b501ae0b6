# Reference values for the Cox engine, from survival and MASS. cox_cases.py runs this.
suppressPackageStartupMessages({library(survival); library(MASS); library(jsonlite)})
args <- commandArgs(TRUE)
tight <- coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 100)
shown <- 1:6  # patients whose residuals and survival are kept
times <- c(1, 2.5, 5)

model <- function(terms) reformulate(c(sprintf("`%s`", terms), "strata(stratum)"), "Surv(time, event)")

describe <- function(data, terms, ties) {
  fit <- coxph(model(terms), data, ties = ties, control = tight, model = TRUE)
  survival <- sapply(times, function(t)
    predict(fit, replace(data[shown, ], "time", t), type = "survival"))
  # fit$wald.test drops a badly scaled column, so the statistic is taken from z and its correlations.
  z <- coef(fit) / sqrt(diag(vcov(fit)))
  list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), loglik = fit$loglik,
       wald = drop(z %*% solve(cov2cor(vcov(fit)), z)), interval = unname(summary(fit)$conf.int[, 3:4]),
       r2 = unname(summary(fit)$rsq[1] / summary(fit)$rsq[2]), survival = survival,
       zph = tryCatch(unname(cox.zph(fit)$table), error = function(e) "singular"),
       martingale = unname(residuals(fit)[shown]), deviance = unname(residuals(fit, "deviance")[shown]))
}

# The mean over events of the cumulative/dynamic AUC, pair by pair.
mean_auc <- function(score, data, credit) {
  mean(sapply(which(data$event == 1), function(i) {
    same <- data$stratum == data$stratum[i]
    gap <- outer(score[same & data$event == 1 & data$time <= data$time[i]], score[same & data$time > data$time[i]], "-")
    mean((gap > 0) + credit * (gap == 0))
  }), na.rm = TRUE)
}

# One inner fold of Parisi's procedure, refitting every candidate.
best_reduced <- function(train, test, terms) {
  best <- list(score = -1)
  while (length(terms) > 1) {
    fits <- lapply(seq_along(terms), function(j) coxph(model(terms[-j]), train, control = tight, model = TRUE))
    j <- which.max(sapply(fits, function(fit) fit$loglik[2]))
    terms <- terms[-j]
    score <- mean_auc(round(predict(fits[[j]], test, reference = "zero"), 9), test, 0.5)
    if (score >= best$score - 1e-12) best <- list(score = score, terms = I(terms))
  }
  best
}

reference <- function(name) {
  data <- read.csv(file.path(args[1], paste0(name, ".csv")), check.names = FALSE, stringsAsFactors = TRUE)
  terms <- setdiff(names(data), c("time", "event", "stratum"))
  forced <- if (name == "genes") terms[1:2] else terms[1]
  full <- do.call(coxph, list(model(terms), data))
  step <- stepAIC(full, scope = list(lower = model(forced)), direction = "backward", trace = 0)
  numeric <- setdiff(terms, c(forced, "size_class"))
  alone <- sapply(numeric, function(term) with(summary(coxph(model(term), data, control = tight)),
                                               c(coefficients[c(1, 3)], unname(logtest[3]))))
  out <- list(efron = describe(data, terms, "efron"), breslow = describe(data, terms, "breslow"),
              stepwise = I(setdiff(gsub("`", "", labels(terms(step))), "strata(stratum)")),
              screen = list(marker = numeric, coef = alone[1, ], se = alone[2, ], p = alone[3, ], q = p.adjust(alone[3, ], "BH")))
  if (name %in% c("gbsg", "genes")) {
    fold <- (seq_len(nrow(data)) - 1) %% 4
    out$inner <- lapply(0:3, function(k) best_reduced(data[fold != k, ], data[fold == k, ], terms))
  }
  if (name == "gbsg") {
    fit <- coxph(Surv(time, event) ~ age + ridge(nodes, er, pr, theta = 50), data, control = tight)
    out$ridge <- list(coef = unname(coef(fit)), se = unname(sqrt(diag(fit$var))), loglik = fit$loglik[2])
  }
  if (name == "stratified") out$auc <- list(half = mean_auc(data$nodes, data, 0.5), staircase = mean_auc(data$nodes, data, 0))
  out
}

names <- c("gbsg", "tied", "stratified", "scaled", "genes")
write_json(setNames(lapply(names, reference), names), args[2], digits = I(13), auto_unbox = TRUE, pretty = TRUE)
