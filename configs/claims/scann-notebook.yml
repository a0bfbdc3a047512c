statement: ScaNN with 2,000 leaves reaches these recalls on glove-100-angular.
source:
  by: Google Research
  where: scann/docs/example.ipynb in https://github.com/google-research/google-research
dataset: glove-100-angular
rows: 1183514
metric: cosine
k: 10
recall_definition: ids
differences:
  - the partitions are spherical and their centroids quantised, as in ScaNN's entry to
    ann-benchmarks; the notebook asks for neither
  - ScaNN is the release pinned in install/scann.txt
# The adapter's defaults are the notebook's: 2 dimensions a block, an anisotropic threshold of 0.2,
# and a training sample of 250,000.
assertions:
  - {of: scann num_leaves=2000 leaves=100 reorder=100, recall: 0.8999}
  - {of: scann num_leaves=2000 leaves=150 reorder=100, recall: 0.92327}
  - {of: scann num_leaves=2000 leaves=150 reorder=250, recall: 0.93098}
