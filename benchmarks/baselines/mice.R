# Time multiple imputation, Cox fits and pooling by mice, with the outcome as White and Royston
# (2009) advise: the event and the Nelson-Aalen hazard predict the gaps.
# Usage: Rscript mice.R data.csv imputations result.csv
suppressPackageStartupMessages({library(survival); library(mice)})
args <- commandArgs(trailingOnly = TRUE)
data <- read.csv(args[1])
terms <- sub("^stratum$", "strata(stratum)", setdiff(names(data), c("time", "event")))
model <- reformulate(terms, "Surv(time, event)")
if (is.null(data$stratum)) {
  data$hazard <- nelsonaalen(data, time, event)
} else {
  data$stratum <- factor(data$stratum)
  data$hazard <- predict(coxph(Surv(time, event) ~ strata(stratum), data), type = "expected")
}
predictors <- make.predictorMatrix(data)
predictors[, "time"] <- 0

analyse <- function(imputations) {
  # "norm" is Bayesian linear regression: mice's quickest proper method, and the same model as ours.
  imputed <- mice(data, m = imputations, method = "norm", predictorMatrix = predictors, maxit = 5,
                  printFlag = FALSE, seed = 1)
  pool(lapply(complete(imputed, "all"), function(each) coxph(model, each)))$pooled
}
invisible(analyse(2))  # loads the packages that pooling needs
cpu <- system.time(pooled <- analyse(as.integer(args[2])))
write.csv(pooled[c("term", "estimate", "t")], args[3], row.names = FALSE)
cat(sprintf("CPU seconds: %.3f\n", sum(cpu[1:2])))
