"""Ranking for a photo: the photo picks the document, and the question picks the passage.

PageRank adds up evidence, so one strong match suffices to reach a chunk. Telling near neighbours apart takes
agreement, so the chunks that it reaches are scored by a weighted mean of z-scores: of what their text says
that they look like, and of what their pictures show.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.utils import scatter

from ..graph.graph import ALIAS
from ..nn.vectors import VectorTable
from .ragged import take, totals
from .seeds import text_fit, z_scores
from .settings import MG2RAGSettings
from .space import SearchSpace

_VIEWS = 4  # images of a chunk, and regions of an image, that are compared with the photo one by one
_SAME_PICTURE = 0.97  # the cosine from which a view is taken for the photo itself
_DESCRIBED = 2  # the `text_fit` from which a chunk's text is taken to describe its pictures


class Appearance:
    """What each chunk looks like: the name of its topic, and a prototype of its images and regions."""

    def __init__(self, space: SearchSpace, settings: MG2RAGSettings) -> None:
        self.space, self.settings, graph = space, settings, space.graph
        chunk, entity = graph.context_index
        ranked = (graph.context_role.long() << 32 | entity).masked_fill(graph.context_role < ALIAS, -1)
        ranked = ranked.new_full((graph.num_chunks,), -1).scatter_reduce_(0, chunk, ranked, "amax")
        self.topic = torch.where(ranked < 0, -1, ranked & 0xFFFFFFFF)

        self.opening = space.chunk_sentences.ptr[
            torch.searchsorted(graph.chunk_document, graph.chunk_document)
        ]

        chunk, image = graph.placement_index
        self.count = torch.bincount(chunk, minlength=graph.num_chunks)
        self.row = ((self.count > 0).cumsum(0) - 1).masked_fill(self.count == 0, -1)
        self.described = torch.zeros(graph.num_chunks, device=graph.device)
        self.ease = torch.zeros_like(self.described)
        views = graph.images_joint.float()
        if len(graph.regions_joint):
            regions = scatter(graph.regions_joint.float(), graph.region_image, dim_size=len(views))
            views = views + settings.photo_regions * normalize(regions, dim=1)
        prototypes = normalize(scatter(views[image], self.row[chunk]), dim=1) if len(views) else views
        self.prototypes = VectorTable(prototypes.half(), graph.device)
        if len(prototypes):
            shown = self.count > 0
            self.described[shown] = fit = text_fit(space, graph.chunks_joint[shown], prototypes)
            self.ease[shown] = (fit - fit.median()).clamp(-2, 2)

    def score(self, photo: Tensor, chunk: Tensor) -> tuple[Tensor, Tensor]:
        """[B, K] each chunk's likeness to the photo, and that of its nearest picture alone."""
        s, space = self.settings, self.space

        def z(table: VectorTable, row: Tensor) -> Tensor:
            return z_scores(table, photo, table.score(photo, row))

        whole, topic = z(space.joint["chunks"], chunk), take(self.topic, chunk, -1)
        name = torch.where(topic < 0, whole, z(space.names, topic))
        opening = z(space.joint["sentences"], self.opening[chunk])
        text = (s.photo_topic * name + s.photo_opening * opening + whole) / (
            s.photo_topic + s.photo_opening + 1
        )
        if not len(self.prototypes):
            return text, torch.zeros_like(text)

        text = text - s.photo_ease * self.ease[chunk]
        # One picture says little about a kind of thing, and several say much.
        count = take(self.count, chunk).clamp_max(4)
        weight = s.photo_prototype * count**2
        agreed = (text + weight * z(self.prototypes, take(self.row, chunk, -1))) / (1 + weight)
        # Text such as "IMG 0042" says nothing of its picture, which must then speak alone.
        cosine = self._nearest_view(photo, chunk)
        alone = torch.sigmoid(6 * (_DESCRIBED - take(self.described, chunk))) * (count > 0)
        view = z_scores(space.joint["images"], photo, cosine)
        same = 100 * (cosine - _SAME_PICTURE).clamp_min(0)
        return agreed.lerp(view, alone) + same, view.clamp_min(0) * (count > 0) + 2 * same

    def _nearest_view(self, photo: Tensor, chunk: Tensor) -> Tensor:
        """[B, K] the photo's highest cosine with the chunk's images and their regions."""
        space = self.space
        image = space.chunk_images(chunk, _VIEWS)
        views = {"images": image}
        if self.settings.photo_regions:
            views["regions"] = space.image_regions.padded(image, _VIEWS).flatten(2)
        cosines = [
            space.joint[level].score(photo, row.flatten(1)).view_as(row).masked_fill(row < 0, 0)
            for level, row in views.items()
        ]
        return torch.cat(cosines, dim=2).amax(2)


def score_passages(
    document: Tensor, pagerank: Tensor, likeness: Tensor, passage: Tensor, weight: float
) -> Tensor:
    """[B, K] A document scores its best `likeness` plus `weight` × the log of the PageRank of its chunks.

    The chunk with its best `passage` score gets that. The others follow by how far theirs falls short.
    """
    strangers = document[:, :, None] != document[:, None]

    def highest(score: Tensor) -> Tensor:
        return score[:, None].masked_fill(strangers, -torch.inf).amax(2)

    own = highest(likeness) + weight * (totals(document, pagerank) + 1e-4).log()
    return 4 * own + (passage - highest(passage))
