"""From a question in the caller's ids to an answer in them: filters, fallback and reasons around a model."""
