# What `annmark run` does when given no dataset: one modest build of each algorithm, briefly timed.
datasets: [demo]
rounds: 5
round_seconds: 0.02
levels: [0.9, 0.95, 0.99]
algorithms:
  exact:
  hnswlib:
    build: {M: 16, ef_construction: 100}
  faiss-hnsw:
    build: {M: 16, ef_construction: 100}
  faiss-ivf:
    build: {nlist: 256}
  faiss-ivfpq:
    build: {nlist: 128, dims_per_block: 2}
  scann:
    build: {num_leaves: 200, dims_per_block: 2}
  diskann:
    build: {graph_degree: 32, complexity: 100}
