"""Analysis of events: their rates, speakers, contexts and formants."""
