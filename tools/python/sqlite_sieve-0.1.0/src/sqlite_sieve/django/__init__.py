"""A Django database backend: "ENGINE": "sqlite_sieve.django"."""
