"""Pictures of the cortex and of scans."""
