"""Figures, text tables, the terminal and the page, all drawn from DataFrames."""
