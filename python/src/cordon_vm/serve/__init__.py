"""`cordon serve`: E2B's API, over the client. docs/serve.md is the manual."""
