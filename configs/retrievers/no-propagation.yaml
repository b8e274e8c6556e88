# Seeds stay where they fall, so only chunks that match the query directly are candidates.
damping: 0
