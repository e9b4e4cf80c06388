"""`report`: `figures` sums up the ledger, `wording` puts that in words, and `page` lays those out as HTML."""
