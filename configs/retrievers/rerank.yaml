# A cross-encoder over the best chunks of `hybrid`.
method: rerank
