# Fit both cause-specific Cox models and predict every patient's risk, with riskRegression.
#   Rscript competing.R data.csv time result.csv
suppressPackageStartupMessages({library(survival); library(prodlim); library(riskRegression)})
arguments <- commandArgs(TRUE)
d <- read.csv(arguments[1])
formula <- reformulate(setdiff(names(d), c("time", "status")), "Hist(time, status)")
job <- function() {
  predictRisk(CSC(formula, d), d, times = as.numeric(arguments[2]), cause = 1)
}
seconds <- c()
while (sum(seconds) < 2 || length(seconds) < 2) {
  seconds <- c(seconds, sum(system.time(risk <- job(), gcFirst = FALSE)[1:2]))
}
write.csv(data.frame(risk = c(risk)), arguments[3], row.names = FALSE)
cat("seconds:", min(seconds), "\n")
