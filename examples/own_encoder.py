"""Index with your own text encoder, or with vectors that you already have.

    python examples/own_encoder.py

Images work the same way: subclass `JointEncoder` and pass it as `joint=`. A `SentenceTransformer` or a
spaCy pipeline can be passed as it is.
"""

from tempfile import TemporaryDirectory

from sklearn.feature_extraction.text import HashingVectorizer

from mg2rag_pyg import Document, Index
from mg2rag_pyg.extraction import Precomputed, TextEncoder

documents = [
    Document("ship", "Endurance was a ship that sailed under Ernest Shackleton.", "Endurance"),
    Document("leader", "Ernest Shackleton was born in Kilkea.", "Ernest Shackleton"),
    Document("rival", "Roald Amundsen was born in Borge.", "Roald Amundsen"),
    Document("ice", "Sea ice can crush a wooden hull.", "Sea ice"),
]
question = "Where was the leader of Endurance born?"


class Trigrams(TextEncoder):
    name = "trigrams-v1"  # the index records it, and refuses an encoder of another name

    def encode(self, texts, query=False):
        """[texts, width], as an array or a tensor."""
        vectorizer = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 3), n_features=1024)
        return vectorizer.transform(texts).toarray()


with TemporaryDirectory() as folder:
    Index.build(documents, folder, text=Trigrams())
    index = Index.open(folder, text=Trigrams())  # an index holds no code, so pass the encoder again
    print("own encoder:", [hit.document_id for hit in index.search(question, k=2)])

# As if they were loaded from a file: a row for each document, and a vector for each question.
vectors = Trigrams().encode([document.text for document in documents])
queries = {question: Trigrams().encode([question])[0]}  # or a function from texts to vectors

with TemporaryDirectory() as folder:
    Index.build(documents, folder, text=Precomputed("my-model", documents, vectors))
    index = Index.open(folder, text=Precomputed("my-model", queries=queries))
    print("precomputed:", [hit.document_id for hit in index.search(question, k=2)])
