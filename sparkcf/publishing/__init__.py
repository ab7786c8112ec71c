"""Stage, check, then swap a date's tables into place. docs/publishing.md has the guarantees."""
