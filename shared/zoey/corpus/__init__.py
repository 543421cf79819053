"""Work on a whole corpus: scoring, classifying and filtering it, and finding its percentiles."""
