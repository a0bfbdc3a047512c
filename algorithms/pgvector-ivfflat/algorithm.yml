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
  # pgvector samples 50 rows per list.
  lists: {default: = power_of_two(sqrt(rows)), low: 1, high: "= min(32768, power_of_two(rows / 50))"}
search:
  probes: {default: = sqrt(lists), low: 1, high: = lists}
  iterative_scan: relaxed_order
  max_probes: = lists
