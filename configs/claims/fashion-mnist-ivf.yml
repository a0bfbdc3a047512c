statement: faiss IVF-Flat reaches these recalls on Fashion-MNIST.
source:
  by: The Hora project
  where: its 2021 run of ann-benchmarks, https://github.com/hora-search/ann-benchmarks
dataset: fashion-mnist-784-euclidean
rows: 60000
metric: euclidean
k: 10
recall_definition: ann-benchmarks
builds: 1  # the clustering is seeded
differences:
  - faiss is the release pinned in install/faiss.txt, not that of 2021
assertions:
  - {of: faiss-ivf nlist=256 nprobe=1, recall: 0.62754}
  - {of: faiss-ivf nlist=256 nprobe=5, recall: 0.96836}
  - {of: faiss-ivf nlist=256 nprobe=10, recall: 0.99489}
  - {of: faiss-ivf nlist=256 nprobe=50, recall: 0.99999}
  - {of: faiss-ivf nlist=64 nprobe=1, recall: 0.74981}
  - {of: faiss-ivf nlist=64 nprobe=50, recall: 1.0}
