"""Figures from arrays: hits, intervals, fronts."""
