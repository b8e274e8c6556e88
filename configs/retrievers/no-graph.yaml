# Flat retrieval: the default's match of the query with each chunk, and nothing else.
seed_sentences: 0
seed_names: 0
seed_images: 0
damping: 0
chain_length: 0
photo_damping: 0
photo_regions: 0
photo_topic: 0
photo_opening: 0
photo_prototype: 0
photo_ease: 0
