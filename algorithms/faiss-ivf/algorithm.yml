metrics: [euclidean, cosine, ip, hamming]
environment: {library: faiss}
shared: [faiss_index.py, geometry.py]
filters: = 'rows' if metric != 'hamming' else None
build:
  nlist:
    default: = power_of_two(2 * sqrt(rows))
    low: 1
    high: = power_of_two(rows / 40)  # faiss wants 39 training rows per list
    # A search reads every centroid and then some rows: shrink whichever is more.
    raise_if: = nprobe * rows / nlist > nlist / 2
    lower_if: = nprobe * rows / nlist < nlist
  storage: Flat
  seed: 1234
search:
  nprobe: {default: = sqrt(nlist), low: 1, high: = nlist}
