SELECT max(end_us) AS duration_us FROM chains
