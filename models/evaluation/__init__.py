"""Error rates on a set of signatures: data sets, seeded draws, scoring, rates and reports."""
