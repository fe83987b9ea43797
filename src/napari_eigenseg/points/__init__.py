"""scikit-learn estimators for tables of points, on the engine that segments images."""
