"""Datasets: from files to checked vectors."""
