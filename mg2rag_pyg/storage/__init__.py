"""An index on disk: its manifest and files, the journal, and what keeps them whole."""
