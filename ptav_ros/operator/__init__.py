"""The operator's page: what a browser is sent, and what it may ask of the nodes."""
