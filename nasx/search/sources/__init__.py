"""What to try next. Each source turns a view of the study into a request."""
