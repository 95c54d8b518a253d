"""The `artree` and `mlvae` commands: arguments and printing. Each imports torch only once it runs."""
