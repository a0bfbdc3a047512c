description: >-
  The 20,500 most frequent words of GloVe 6B, rounded to float16; a seeded sample of 500 are the
  queries. Attributes: word, and rank by frequency from 1.
terms: >-
  Public domain (PDDL 1.0). By Jeffrey Pennington, Richard Socher and Christopher D. Manning.
metric: cosine
rows: 20000
dimension: 100
dtype: float16
file: demo.hdf5
