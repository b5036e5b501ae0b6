# The marker and compare jobs as an analyst would write them, on survival, mice, glmnet and
# riskRegression. Nothing is drawn, and loading the packages is not timed.
# Usage: Rscript jobs.R marker|compare data.csv
# The CSV holds time, event, age, size, grade, then markers with gaps. Prints CPU seconds, an answer.
suppressPackageStartupMessages({
  library(survival); library(splines); library(mice); library(glmnet); library(riskRegression)
})
args <- commandArgs(trailingOnly = TRUE)
data <- read.csv(args[2])
markers <- grep("^M", names(data), value = TRUE)
clinical <- c("ns(age, 3)", "ns(size, 3)", "grade")
cox <- function(terms, rows, ...) coxph(reformulate(c("1", terms), "Surv(time, event)"), rows, ...)

# Held-out scores and five-year risks. Gaps are filled from the training rows, without the outcome.
fit_and_predict <- function(strategies, test) {
  variables <- data[-(1:2)]
  filled <- cbind(data[1:2], complete(mice(variables, m = 1, method = "norm.predict", maxit = 5,
                                           ignore = test, printFlag = FALSE)))
  x <- model.matrix(reformulate(c(clinical, markers)), filled)[, -1]
  y <- Surv(filled$time, filled$event)[!test]
  lapply(setNames(nm = strategies), function(strategy) {
    filled$score <- if (strategy %in% c("lasso", "ridge")) {
      fit <- cv.glmnet(x[!test, ], y, family = "cox", alpha = strategy == "lasso", nfolds = 5,
                       penalty.factor = colnames(x) %in% markers)
      drop(predict(fit, x, s = "lambda.min"))
    } else {
      predict(cox(c(clinical, if (strategy == "full") markers), filled[!test, ]), filled)
    }
    hazard <- basehaz(cox("score", filled[!test, ], init = 1, iter.max = 0), centered = FALSE)
    score <- filled$score[test]
    cbind(score, risk = 1 - exp(-max(0, hazard$hazard[hazard$time <= 5]) * exp(score)))
  })
}

compare <- function(strategies, repeats, bootstraps) {
  n <- nrow(data)
  fold <- replicate(repeats, replace(numeric(n), order(data$event, runif(n)), rep_len(1:5, n)))
  score <- risk <- array(0, c(n, repeats, length(strategies)), list(NULL, NULL, strategies))
  for (r in seq_len(repeats)) for (k in 1:5) {
    test <- fold[, r] == k
    found <- fit_and_predict(strategies, test)
    for (s in strategies) {
      score[test, r, s] <- found[[s]][, 1]
      risk[test, r, s] <- found[[s]][, 2]
    }
  }
  c_index <- function(rows) {
    y <- Surv(rep(data$time[rows], repeats), rep(data$event[rows], repeats))
    block <- as.integer(fold[rows, , drop = FALSE] + 5 * col(fold)[rows, , drop = FALSE])
    vapply(strategies, function(s) {
      concordancefit(y, c(score[rows, , s]), block, reverse = TRUE)$concordance
    }, 0)
  }
  held_out <- c_index(seq_len(n))
  replicate(bootstraps, {  # the winner on a bootstrap sample, scored on those that it left out
    drawn <- sample(n, replace = TRUE)
    c_index(setdiff(seq_len(n), drawn))[which.max(c_index(drawn))]
  })
  best <- names(which.max(held_out[-1]))
  for (r in seq_len(repeats)) {
    Score(list(risk[, r, "clinical"], risk[, r, best]), Surv(time, event) ~ 1, data, times = 5,
          metrics = "brier")
  }
  fit_and_predict(best, seq_len(n) == 1)
  complete_cases <- na.omit(data)
  anova(cox(clinical, complete_cases), cox(c(clinical, markers), complete_cases))
  held_out
}

marker <- function() {
  survfit(Surv(time, 1 - event) ~ 1, data)
  cor(data[-(1:2)], method = "spearman", use = "pairwise")
  data[markers] <- scale(data[markers])
  data$hazard <- nelsonaalen(data, time, event)
  predictors <- make.predictorMatrix(data)
  predictors[, "time"] <- 0
  copies <- complete(mice(data, m = 20, method = "norm", predictorMatrix = predictors,
                          printFlag = FALSE), "all")
  pooled <- function(terms) {
    table <- pool(lapply(copies, function(copy) cox(terms, copy)))$pooled
    table$estimate[nrow(table)]
  }
  pooled(c(clinical, markers))
  adjusted <- vapply(markers, function(name) {
    known <- data[!is.na(data[[name]]), ]
    straight <- cox(c(clinical, name), known)
    anova(cox(clinical, known), straight, cox(c(clinical, sprintf("ns(%s, 3)", name)), known))
    cox.zph(straight)
    anova(straight, cox(c(clinical, name, paste0(name, ":factor(grade)")), known))
    known$third <- cut(known[[name]], quantile(known[[name]], 0:3 / 3), include.lowest = TRUE)
    survdiff(Surv(time, event) ~ third, known)
    pooled(name)
    pooled(c(clinical, name))
  }, 0)
  compare(c("clinical", "ridge"), 2, 200)
  adjusted
}

set.seed(1)
cpu <- system.time(answer <- suppressWarnings(
  if (args[1] == "marker") marker() else compare(c("clinical", "full", "lasso", "ridge"), 5, 500)
))
cat(sum(cpu[1:2]), answer, "\n")
