"""Users' tables and lists: one reader, one vocabulary, and the trial lists that are built on them."""

from spkbench.corpus.tables.table import Table, describe_columns, read_table
from spkbench.corpus.tables.text import read_lines
from spkbench.corpus.tables.vocabulary import column_key, find_columns
