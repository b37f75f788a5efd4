"""Figures of a fit. Each is built as a `FigureSpec` of tables, which matplotlib or ggplot2 draws."""
