# Regions are not fused into nodes: they give no seeds, no grounding edges and no part of a prototype.
photo_regions: 0
grounding_edges: 0
