"""End-to-end tests of mode=park."""
