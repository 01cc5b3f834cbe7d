"""How a network is built, trained and run. Importing any of these modules loads torch."""
