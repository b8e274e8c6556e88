# Images count only as wholes: no regions, no names that lead a photo to them, and no grounding edges.
regions: false
grounding_edges: 0
