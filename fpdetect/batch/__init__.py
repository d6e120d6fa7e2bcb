"""Many recordings: finding them, sharing them among workers, and keeping what is done."""
