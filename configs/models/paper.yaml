# The MG²-RAG authors' models and entities. Needs the `trf` extra, access to the gated SAM 3, a large GPU,
# and --trust-remote-code for EVA-CLIP.
parser:
  model: en_core_web_trf
  rules: paper
text: null
joint:
  model: BAAI/EVA-CLIP-8B
  backend: eva-clip
grounding:
  model: facebook/sam3
  backend: sam3
  threshold: 0.5
  max_regions: 100
photo_text: all
windows: false
