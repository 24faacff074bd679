"""Results as people read them: in the terminal, and in the files of a report."""
