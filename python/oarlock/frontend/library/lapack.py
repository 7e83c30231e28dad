"""Linear algebra through LAPACK."""
