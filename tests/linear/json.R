# Numbers, text and named lists of them, as JSON.
json <- function(x) {
  if (is.list(x)) {
    return(paste0("{\n", paste0('"', names(x), '": ', sapply(x, json), collapse = ",\n"), "\n}"))
  }
  items <- if (is.character(x)) paste0('"', x, '"') else sprintf("%.12g", x)
  if (length(x) == 1) items else paste0("[", paste(items, collapse = ","), "]")
}
