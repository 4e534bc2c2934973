# Prints one line for each data set that has a column by the rule in real.py: a name, then values.
qualifies <- function(name, x) {
  is.numeric(x) && is.null(dim(x)) && length(x) >= 100 && length(x) <= 10000 &&
    length(unique(x)) >= 30 && is.unsorted(x) && is.unsorted(rev(x)) &&
    !grepl("^(p?id|index|case|subject|patient|seqno|stratum|litter)$|[._]id$", name, ignore.case = TRUE)
}
for (package in c("datasets", "MASS", "boot", "survival", "mclust")) {
  for (item in sub(" .*", "", data(package = package)$results[, "Item"])) {
    set <- getExportedValue(package, item)
    if (is.matrix(set) && !is.table(set)) set <- as.data.frame(set)
    if (!is.data.frame(set)) set <- list(values = set)
    for (name in names(set)) {
      x <- set[[name]]
      if (is.numeric(x) && is.null(dim(x))) x <- as.numeric(x[is.finite(x)])
      if (qualifies(name, x)) {
        cat(make.names(paste(package, item, name, sep = "_")), as.character(x), sep = "\t")
        cat("\n")
        break
      }
    }
  }
}
