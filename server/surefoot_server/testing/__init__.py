"""Flow tests: the real engine and store, with mocked actions and a virtual clock."""
