# paper-infoseek, without matching a photo with sentences. On a default index, a document's opening stands for
# those, which draws a question to that opening.
method: paper
damping: 0.15
chunk_weight: 1.2
image_weight: 0.5
text_weight: 0.1
photo_weight: 1
text_k: [200, 3, 2, 3]
photo_k: [200, 0, 1, 5]
