"""What the results of all modules share: tables of bounded size, and the check for misspelt names."""
