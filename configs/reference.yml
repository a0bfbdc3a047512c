# The reference report: one default build of each library. Give a million rows with --dataset.
queries: 2000
rounds: 30
algorithms:
  hnswlib:
    build: {M: 16, ef_construction: 100}
  faiss-ivfpq:
    build: {nlist: 1024, dims_per_block: 2}
  scann:
    build: {num_leaves: 1500, dims_per_block: 2}
  diskann:
    build: {graph_degree: 32, complexity: 100}
