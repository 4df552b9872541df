# Test predictions of an untuned peer for benchmarks/small.py: Rscript small.R PEER KIND TABLE FOLDS OUT
suppressMessages({library(survival); library(rpart); library(partykit)})
given <- commandArgs(trailingOnly = TRUE)
table <- read.csv(given[3], stringsAsFactors = TRUE, na.strings = "")
folds <- read.csv(given[4])
is_survival <- given[2] == "survival"
# Two classes are given as 0 and 1, so that both peers split for risks and not only for the likelier class.
formula <- if (is_survival) Surv(y, event) ~ . else y ~ .
set.seed(0)  # ctree sends a row at random where no split can place it.
answers <- lapply(seq_along(folds), function(fold) {
  train <- table[folds[[fold]] == 0, ]
  test <- table[folds[[fold]] == 1, ]
  if (given[1] == "rpart") {
    tree <- rpart(formula, train, xval = 0)
    return(data.frame(fold, said = predict(tree, test), leaves = sum(tree$frame$var == "<leaf>")))
  }
  tree <- ctree(formula, train)
  # ctree gives curves, so a leaf's risk is its events over those that the pooled hazard expects.
  total <- if (is_survival) train$event else train$y
  size <- if (is_survival) train$event - residuals(coxph(Surv(y, event) ~ 1, train)) else rep(1, nrow(train))
  leaf <- predict(tree, type = "node")
  value <- tapply(total, leaf, sum) / tapply(size, leaf, sum)
  data.frame(fold, said = as.vector(value[as.character(predict(tree, test, type = "node"))]), leaves = width(tree))
})
write.csv(do.call(rbind, answers), given[5], row.names = FALSE)
