statement: On real data with natural labels, Filtered-DiskANN is ten times as efficient as the
  earlier state of the art, or more.
source:
  by: Gollapudi and others
  where: the abstract of Filtered-DiskANN, WWW 2023, DOI 10.1145/3543507.3583552
# No dataset: we could not confirm that the paper's are public. Give --dataset and --filters, with
# one natural label a query. DiskANN's own notes warn that random labels are no fair test.
k: 10
recall_definition: annmark
filtered: true
differences:
  - efficiency is read as serial QPS at recall@10 0.9, a recall that the abstract names for SSDs
  - the paper's baselines and its rule for ties are unconfirmed; the rivals here are a graph and
    an inverted file that filter afterwards, and an inverted file that filters as it scans
  - of the paper's two algorithms only Filtered-Vamana runs, in memory
assertions:
  - of: diskann strategy=native
    ratio: 10
    at_recall: 0.9
    over: [faiss-hnsw strategy=post, faiss-ivf strategy=post, faiss-ivf strategy=native]
