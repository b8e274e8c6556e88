# Flat retrieval: the default's match of the query with each chunk, and nothing else.
seed_sentences: 0
seed_names: 0
seed_images: 0
damping: 0
chain_length: 0
regions: false
