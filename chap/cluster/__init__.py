"""Searches on a Ray cluster. Nothing else imports Ray, and this only when it connects."""
