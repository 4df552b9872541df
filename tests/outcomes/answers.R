# Writes answers.json, which holds R's answers on the example tables. Run it from the project's root.
suppressMessages({library(survival); library(rpart); library(jsonlite)})
limits <- rpart.control(maxdepth = 3, minbucket = 20, minsplit = 40, cp = 0, xval = 0)
leaves <- function(tree) paste(letters[match(tree$where, unique(tree$where))], collapse = "")

claims <- read.csv("examples/claims.csv", stringsAsFactors = TRUE)
rates <- rpart(cbind(years, claims) ~ ., claims, method = "poisson", control = limits)

relapse <- read.csv("examples/relapse.csv", stringsAsFactors = TRUE)
hazards <- rpart(Surv(months, relapsed) ~ ., relapse, control = limits)
curves <- survfit(Surv(months, relapsed) ~ smoker, relapse)
at <- summary(curves, times = c(6, 12, 30.25, 60))
risk <- round(relapse$marker / 3)
harrell <- concordance(Surv(months, relapsed) ~ risk, relapse, reverse = TRUE)
uno <- concordance(Surv(months, relapsed) ~ risk, relapse, reverse = TRUE, timewt = "n/G2", ymax = 40)

# The same people with late entries, competing deaths and weights, as `as_registered` in tables.py has them.
row <- seq_len(nrow(relapse))
registry <- transform(relapse, entry = floor(months * (row %% 4) / 5), w = 1 + row %% 3,
  end = factor(ifelse(row %% 5 == 0, 2, relapsed), 0:2, c("censored", "relapse", "death")),
  quarters = ceiling(months / 3), risk = risk)
figures <- function(fit, column = NULL) {
  at <- summary(fit, times = c(12, 30.25))
  pick <- function(values) if (is.null(column)) values else values[, column]
  list(value = pick(if (is.null(column)) at$surv else at$pstate), low = pick(at$lower), high = pick(at$upper),
    at_risk = if (is.null(column)) at$n.risk else at$n.risk[, 1])
}
ratios <- function(fit) unname(exp(coef(fit)))
late <- concordance(Surv(entry, months, relapsed) ~ risk, registry, reverse = TRUE)
fine_gray <- finegray(Surv(months, end) ~ ., registry, etype = "relapse")

trial <- read.csv("examples/trial.csv")
welch <- t.test(pressure_after ~ arm, trial)

write_json(list(
  rate_leaves = leaves(rates),
  survival_leaves = leaves(hazards),
  medians = unname(summary(curves)$table[, c("median", "0.95LCL", "0.95UCL")]),
  survival = matrix(at$surv, 2, byrow = TRUE),
  at_risk = matrix(at$n.risk, 2, byrow = TRUE),
  harrell = c(harrell$concordance, sqrt(harrell$var)),
  uno = uno$concordance,
  plain = figures(curves),
  late = figures(survfit(Surv(entry, months, relapsed) ~ smoker, registry)),
  competing = figures(survfit(Surv(months, end) ~ smoker, registry), 2),
  late_competing = figures(survfit(Surv(entry, months, end) ~ smoker, registry, id = row), 2),
  weighted = figures(survfit(Surv(entry, months, end) ~ smoker, registry, id = row, weights = w), 2)$value,
  cox = list(
    tied = ratios(coxph(Surv(quarters, relapsed) ~ stage, registry)),
    late = ratios(coxph(Surv(entry, months, relapsed) ~ stage, registry)),
    weighted = ratios(coxph(Surv(quarters, relapsed) ~ stage, registry, weights = w)),
    competing = ratios(coxph(Surv(fgstart, fgstop, fgstatus) ~ stage, fine_gray, weights = fgwt))
  ),
  late_harrell = c(late$concordance, sqrt(late$var)),
  welch = as.numeric(welch$conf.int)
), "tests/outcomes/answers.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)
