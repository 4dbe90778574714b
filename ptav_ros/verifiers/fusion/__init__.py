"""The default verifier."""
