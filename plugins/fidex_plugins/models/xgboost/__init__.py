"""The adapter for XGBoost."""
