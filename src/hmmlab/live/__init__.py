"""Answers from the past alone: streams, forecasts and residuals."""
