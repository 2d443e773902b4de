"""Files: models, and the data that they read and write."""
