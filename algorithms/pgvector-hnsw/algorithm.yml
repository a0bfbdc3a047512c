metrics: [euclidean, cosine, ip, hamming]
environment:
  library: pgvector
  platforms: [linux-x86_64, linux-aarch64]
  programs: [postgres, initdb]
  plugins: [vector.so, pg_prewarm.so]
  conda_packages: [postgresql=18.6, pgvector=0.8.1]
  ordinary_user: true
shared: [pgvector_index.py, postgres_server.py, postgres_clauses.py, keeper.py]
by_default: false
filters: clauses
caveat: times include the client's round trip to PostgreSQL, and evaluating a native filter's predicate
build:
  m: {default: 16, low: 4, high: 96}
  ef_construction: {default: "= max(100, 2 * m)", low: "= max(100, 2 * m)", high: 800}
search:
  ef_search: {default: "= min(1000, max(k, 64))", low: = k, high: 1000}
  iterative_scan: relaxed_order
  max_scan_tuples: null  # grows with ef_search
