"""The HCP engine: running the structural pipelines, and reading what they leave."""
