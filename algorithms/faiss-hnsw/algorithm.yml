metrics: [euclidean, cosine, ip, hamming]
environment: {library: faiss}
shared: [faiss_index.py, geometry.py]
filters: rows
build:
  M: {default: 16, low: 4, high: 96}
  ef_construction: {default: 100, low: 100, high: 900, factor: 3}
  storage: Flat
search:
  ef: {default: "= max(k, 64)", low: = k, high: "= max(k, min(rows, 8192))"}
