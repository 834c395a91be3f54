"""Who trains and who is evaluated, what is one recording, and which trials there are."""
