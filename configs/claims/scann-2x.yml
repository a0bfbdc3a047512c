statement: On glove-100-angular, ScaNN serves about twice the QPS of the next-fastest library at
  equal accuracy.
source:
  by: Google Research
  where: its blog, 28 July 2020
  second_hand: true
dataset: glove-100-angular
rows: 1183514
metric: cosine
k: 10
recall_definition: ann-benchmarks
mode: serial
hardware: {name: "none that we could confirm; ann-benchmarks ran on AWS c5.4xlarge in June 2020"}
differences:
  - the claim, as quoted, names no recall; it is tested at 0.9 and 0.95
  - the rivals are today's releases of hnswlib and faiss, not the libraries of 2020
  - ScaNN is tuned like its rivals, not given its published configuration
assertions:
  - {of: scann, ratio: 2, at_recall: 0.9, over: &rivals [hnswlib, faiss-hnsw, faiss-ivfpq]}
  - {of: scann, ratio: 2, at_recall: 0.95, over: *rivals}
