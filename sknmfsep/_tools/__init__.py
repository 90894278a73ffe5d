"""What uses fitted estimators: scorers, model files, files, streams and pages."""
