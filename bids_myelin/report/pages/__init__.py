"""The pages of each level, which put their sections together."""
