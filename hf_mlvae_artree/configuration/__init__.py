"""The configs of both families, and the names that a user can choose. Only the configs import transformers."""
