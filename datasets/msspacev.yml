description: Web documents and queries, embedded by Microsoft SpaceV.
terms: O-UDA
metric: euclidean
dimension: 100
dtype: int8
base: https://comp21storage.z5.web.core.windows.net/comp21/spacev1b/spacev1b_base.i8bin
queries: https://comp21storage.z5.web.core.windows.net/comp21/spacev1b/query.i8bin
sets:
  msspacev-1M:
    rows: 1_000_000
    truth: https://comp21storage.z5.web.core.windows.net/comp21/spacev1b/msspacev-gt-1M
  msspacev-10M:
    rows: 10_000_000
    truth: https://comp21storage.z5.web.core.windows.net/comp21/spacev1b/msspacev-gt-10M
  msspacev-100M:
    rows: 100_000_000
    truth: https://comp21storage.z5.web.core.windows.net/comp21/spacev1b/msspacev-gt-100M
  msspacev-1B:
    rows: 1_000_000_000
    truth: https://comp21storage.z5.web.core.windows.net/comp21/spacev1b/public_query_gt100.bin
