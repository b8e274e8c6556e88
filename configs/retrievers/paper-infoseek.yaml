# The settings that the MG²-RAG authors published for InfoSeek.
method: paper
damping: 0.15
chunk_weight: 1.2
image_weight: 0.5
text_weight: 0.1
photo_weight: 1
text_k: [200, 3, 2, 3]  # chunks, sentences, images, regions
photo_k: [200, 60, 1, 5]
