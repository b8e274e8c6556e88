# Chains of two chunks at most.
chain_length: 2
