"""Our addition to the paper: closed surfaces that boosted trees move onto an edge."""
