"""The two-layer graph of pages and sessions (Doustdar et al.)."""
