"""The rows behind a result: blocks, schemas, ordering, display and relabelling."""
