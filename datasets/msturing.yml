description: Web search queries, embedded by Microsoft Turing.
terms: Non-commercial research only
metric: euclidean
dimension: 100
base: https://comp21storage.z5.web.core.windows.net/comp21/MSFT-TURING-ANNS/base1b.fbin
queries: https://comp21storage.z5.web.core.windows.net/comp21/MSFT-TURING-ANNS/query100K.fbin
sets:
  msturing-1M:
    rows: 1_000_000
    truth: https://comp21storage.z5.web.core.windows.net/comp21/MSFT-TURING-ANNS/msturing-gt-1M
  msturing-10M:
    rows: 10_000_000
    truth: https://comp21storage.z5.web.core.windows.net/comp21/MSFT-TURING-ANNS/msturing-gt-10M
  msturing-100M:
    rows: 100_000_000
    truth: https://comp21storage.z5.web.core.windows.net/comp21/MSFT-TURING-ANNS/msturing-gt-100M
  msturing-1B:
    rows: 1_000_000_000
    truth: https://comp21storage.z5.web.core.windows.net/comp21/MSFT-TURING-ANNS/query_gt100.bin
