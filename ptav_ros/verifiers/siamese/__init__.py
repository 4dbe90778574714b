"""The paper's verifier, and its training."""
