"""Arguments into frozen, validated settings."""
