"""The sections that pages are filled with: the figures, the tables and the data of each."""
