metrics: [euclidean, cosine, ip, hamming]
environment: {library: faiss}
shared: [faiss_index.py, geometry.py]
filters: = 'rows' if metric != 'hamming' else None
build:
  # faiss wants 39 training rows per list.
  nlist: {default: = power_of_two(2 * sqrt(rows)), low: 1, high: = power_of_two(rows / 40)}
  storage: Flat
  seed: 1234
search:
  nprobe: {default: = sqrt(nlist), low: 1, high: = nlist}
