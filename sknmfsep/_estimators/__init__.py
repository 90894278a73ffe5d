"""The separators and the other scikit-learn estimators, with the models they store."""
