"""The group level: builds the cohort, schedules the work and writes the results."""
