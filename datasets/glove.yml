description: GloVe word vectors, trained on Twitter.
terms: Public domain (PDDL 1.0)
metric: cosine
rows: 1_183_514
file: https://ann-benchmarks.com/{name}.hdf5
sets:
  glove-25-angular: {dimension: 25}
  glove-50-angular: {dimension: 50}
  glove-100-angular: {dimension: 100}
  glove-200-angular: {dimension: 200}
