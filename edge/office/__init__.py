"""Head office: it gathers what the terminals sign into one database, and shows it."""
