# Fits the problems in a folder with glmnet; glmnet_peer.py writes them and reads the answers.
suppressMessages(library(glmnet))
folder <- commandArgs(trailingOnly = TRUE)[1]
jobs <- read.delim(file.path(folder, "jobs.tsv"))
for (family in rep(unique(jobs$family), 2)) {  # loads and compiles R's code
  cv.glmnet(matrix(rnorm(400), 100), rep(0:1, 50), family = family)
}
for (k in seq_len(nrow(jobs))) {
  job <- jobs[k, ]
  data <- matrix(readBin(file.path(folder, k), "double", job$n * (job$p + 3)), job$n, byrow = TRUE)
  y <- data[, 1]
  x <- data[, -(1:3), drop = FALSE]
  paper <- job$rule == "one_se"
  maxit <- if (job$thresh < 1e-7) 1e7 else 1e5  # the default, unless asked to converge further
  tune <- function() {
    cv.glmnet(x, y, foldid = data[, 2] + 1, weights = data[, 3], family = job$family,
              alpha = job$l1_ratio, thresh = job$thresh, maxit = maxit, grouped = !paper,
              type.measure = if (paper) "class" else "deviance")
  }
  time <- system.time(fit <- tune(), gcFirst = FALSE)
  path <- fit$glmnet.fit
  kept <- seq_along(fit$cvm)
  table <- cbind(fit$lambda, fit$cvm, path$a0[kept], t(as.matrix(path$beta))[kept, ])
  index <- fit$index[if (paper) 2 else 1] - 1
  writeBin(c(index, time[[1]] + time[[2]], t(table)), file.path(folder, paste0(k, ".fit")))
}
