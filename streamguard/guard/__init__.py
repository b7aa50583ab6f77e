"""The synchronous guard, its policy and its bundle."""
