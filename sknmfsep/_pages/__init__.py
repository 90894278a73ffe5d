"""Self-contained HTML pages: the evaluation report and the listening test."""
