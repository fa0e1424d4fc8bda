"""File suffixes of tables and graphs. Importing them does not load Arrow."""

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".xlsm", ".parquet", ".pq")
EDGE_LIST_SUFFIXES = (".edgelist", ".edges", ".el")
GRAPH_SUFFIXES = (".graphml", ".mtx", *EDGE_LIST_SUFFIXES)
