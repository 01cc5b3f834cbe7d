"""Who looks like whom. Embeddings are biometric, so they never leave this package or the memory."""
